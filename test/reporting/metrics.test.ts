import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { Fleet } from '../../src/reporting/index.ts';
import { Metrics } from '../../src/reporting/metrics.ts';
import { createMetricsRoutes, startServer } from '../../src/server/index.ts';
import { findOptionalProgram } from '../support/programs.ts';
import { buildSyncedStatus } from '../support/statuses.ts';

const EXAMPLES = fileURLToPath(new URL('../../examples/monitoring/', import.meta.url));
const promtool = findOptionalProgram('promtool');
const readExample = (name) => parse(readFileSync(EXAMPLES + name, 'utf8'));
const panelQueries = readExample('grafana.json').panels.flatMap(({ targets }) => targets.map(({ expr }) => expr));

async function startMetricsServer() {
  const fleet = new Fleet();
  const metrics = new Metrics(fleet);
  const { url, close } = await startServer({ host: '127.0.0.1', port: 0 }, createMetricsRoutes(metrics.registry));
  onTestFinished(close);
  const newest = { version: '1.3.0', behind: 3 };
  fleet.set('prod', 'web', buildSyncedStatus('web', { phase: 'Waiting', remaining: ['1.1.0', '1.2.0'], newest }));
  metrics.record({ type: 'repaired', app: 'web', objects: ['Service/web', 'ConfigMap/web'] });
  metrics.record({ type: 'error', source: 'status', message: 'Rejected' });
  metrics.countResponse('GET', 200);
  const scrape = async () => (await (await fetch(`${url}/metrics`)).text()).match(/^(# \w+ )?rungs_.*/gm);
  return { fleet, metrics, scrape };
}

test("an app's series follow its phase, and are removed with it", async () => {
  const { fleet, metrics, scrape } = await startMetricsServer();
  const scrapeWebSeries = async () => (await scrape()).filter((line) => line.includes('"web"')).sort();
  expect(await scrape()).toContain('rungs_git_failures_total{operation="push"} 1');
  expect(await scrapeWebSeries()).toContain('rungs_app_steps_behind{app="web"} 2');
  expect(await scrapeWebSeries()).toContain('rungs_app_versions_behind{app="web"} 3');
  fleet.set('prod', 'web', buildSyncedStatus('web'));
  expect(await scrapeWebSeries()).toEqual([
    'rungs_app_phase{app="web",phase="Synced"} 1',
    'rungs_app_steps_behind{app="web"} 0',
    'rungs_drift_repairs_total{app="web"} 2',
  ]);
  fleet.set('prod', 'web', undefined);
  metrics.record({ type: 'removed', app: 'web' });
  expect(await scrapeWebSeries()).toEqual([]);
});

test('the alerts and the dashboard use every metric, and no other', async () => {
  const listMetricNames = (text) => [...new Set(text.match(/\brungs_\w+/g))].sort();
  const series = (await (await startMetricsServer()).scrape()).filter((line) => !/^#|^\w+_(sum|count)\b/.test(line));
  const alerts = readExample('alerts.yaml').groups.flatMap(({ rules }) => rules.map(({ expr }) => expr));
  expect(listMetricNames([...alerts, ...panelQueries].join())).toEqual(listMetricNames(series.join()));
});

describe.skipIf(!promtool)('with promtool', () => {
  const runPromtool = (args, input = '') => execFileSync(promtool, args, { cwd: EXAMPLES, input, encoding: 'utf8' });

  test('the metrics follow the naming rules', async () => {
    expect(runPromtool(['check', 'metrics'], `${(await (await startMetricsServer()).scrape()).join('\n')}\n`)).toBe('');
  });

  test('the alerts fire as their own tests say', () => {
    expect(runPromtool(['check', 'rules', 'alerts.yaml'])).toContain('SUCCESS');
    expect(runPromtool(['test', 'rules', 'alerts.test.yaml'])).toContain('SUCCESS');
  });

  test("the dashboard's queries parse", () => {
    const directory = mkdtempSync(join(tmpdir(), 'rungs-rules-'));
    onTestFinished(() => rmSync(directory, { recursive: true }));
    const rules = panelQueries.map((expr, index) => ({
      record: `q${index}`,
      expr: expr.replaceAll('$__rate_interval', '5m'),
    }));
    writeFileSync(join(directory, 'rules.yaml'), JSON.stringify({ groups: [{ name: 'panels', rules }] }));
    expect(runPromtool(['check', 'rules', join(directory, 'rules.yaml')])).toContain(`${rules.length} rules found`);
  });
});
