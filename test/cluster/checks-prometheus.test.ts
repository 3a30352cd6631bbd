import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { buildAppFiles, commitAndExpect, mapAppsTo } from '../support/apps.ts';
import { waitForStatus } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildVersionedPackage } from '../support/manifests.ts';
import { runPlan } from '../support/plan.ts';
import { hasPrometheus, PROMETHEUS_AUTHORIZATION, PROMETHEUS_LOGIN, startPrometheus } from '../support/prometheus.ts';
import { startReceiver } from '../support/receiver.ts';
import { commitAndSync } from '../support/sync.ts';

function formatCheck(when, query, overrides = {}): string {
  const check = { name: 'error-rate', when, prometheus: { query }, expression: 'value < 0.01', ...overrides };
  return `checks: [${JSON.stringify(check)}]\n`;
}

/** Each of `apps` is installed at 1.0.0. */
async function createPrometheusEnvironment(apps) {
  const [env, prometheus] = await Promise.all([createTestEnvironment(), startPrometheus()]);
  onTestFinished(() => prometheus.remove());
  env.processEnv.RUNGS_PROMETHEUS_URL = prometheus.urlWithCredentials;
  const packages = apps.map((app) => buildVersionedPackage(app));
  await commitAndSync(env, Object.assign(buildAppFiles(env, apps, '1.0.0'), ...packages));
  return { ...env, prometheus };
}

describe.skipIf(!hasPrometheus)('checks over a real Prometheus', () => {
  test('only one finite number that satisfies the expression passes, and credentials reach no output', async () => {
    const cases = {
      high: ['vector(0.5)', 'Check "error-rate" failed: `value < 0.01` is false.'],
      empty: ['missing_metric', 'Check "error-rate" cannot be evaluated: the query returned no data.'],
      nan: ['vector(0) / 0', 'the query returned NaN'],
      infinite: ['vector(-1) / 0', 'the query returned -Inf'],
      invalid: ['sum(', 'Prometheus rejected the query'],
    };
    const env = await createPrometheusEnvironment([...Object.keys(cases), 'good', 'held']);
    await env.prometheus.setSample(`errors{namespace="${env.id}",version="1.1.0"}`, 0);
    const query = 'errors{namespace="${{ app.namespace }}", version=~"${{ version }}"}';
    const files = Object.assign(
      env.buildAppFile('good', '1.1.0', formatCheck('after', query)),
      env.buildAppFile('held', '1.1.0', formatCheck('before', 'vector(0.5)')),
      ...Object.entries(cases).map(([app, [text]]) =>
        env.buildAppFile(app, '1.2.0', formatCheck('after', text, { gracePeriod: '1s' })),
      ),
    );

    await env.repo.commit(files);
    const plan = await runPlan(env, '--live');
    expect(plan.apps.held.steps[0].checks[0].result).toMatchObject({ state: 'failed', value: 0.5 });
    const unconfigured = await env.sync('--prometheus-url', '');
    expect(unconfigured.apps.good).toMatchObject({
      phase: 'Blocked',
      message: expect.stringMatching(/-url is not set/),
    });
    expect(unconfigured.apps.good.attempted).toBeUndefined();

    const expected = { ...mapAppsTo(Object.keys(cases), 'Failed 1.0.0'), good: 'Synced 1.1.0', held: 'Waiting 1.0.0' };
    const result = await commitAndExpect(env, {}, expected);
    for (const [app, [, message]] of Object.entries(cases)) expect(result.apps[app].message).toContain(message);
    expect(result.stderr).toContain('returned 0.5');

    const tokenFile = join(env.repo.root, 'token');
    await writeFile(tokenFile, 'a-rejected-bearer-token\n');
    const rejected = await env.sync('--prometheus-token-file', tokenFile, '--log-level', 'debug');
    expect(rejected.apps.held.message).toContain('status 401');
    const { password } = PROMETHEUS_LOGIN;
    for (const secret of [password, encodeURIComponent(password), PROMETHEUS_AUTHORIZATION.slice(6), 'a-rejected'])
      expect(JSON.stringify([plan, result, rejected])).not.toContain(secret);
  });

  test('a changing metric and a short outage cause no write, and a violation in the soak fails the step', async () => {
    const env = await createPrometheusEnvironment(['soaking', 'held', 'other']);
    const { prometheus } = env;
    const receiver = await startReceiver();
    await prometheus.setSample('errors', 0);
    // The first step waits for the soak of the installed version, which is counted from this time.
    const spec = { installed: { healthySince: new Date(0).toISOString() } };
    await env.kube.patch('Installation', 'soaking', { spec }, { namespace: env.systemNamespace });
    await env.repo.commit({
      'packages/soaking/package.yaml': 'upgrade: {soak: 1h}',
      // The second term differs at every evaluation.
      ...env.buildAppFile('soaking', '1.2.0', formatCheck('after', 'errors + time() / 1e12', { gracePeriod: '10m' })),
      ...env.buildAppFile('held', '1.1.0', formatCheck('before', 'time()')),
    });
    const controller = env.startController('--notify-slack', receiver.url, '--notify-on', 'failed,held');
    for (const app of ['soaking', 'held'])
      await expect.poll(() => env.readStatusFile(app)).toMatchObject({ phase: 'Waiting', checks: [{}] });

    const getVersions = async () => [
      await env.repo.log('rungs-status'),
      (await env.kube.list('Installation', env.systemNamespace)).map(({ metadata }) => metadata.resourceVersion),
    ];
    const [versions, queryCount] = [await getVersions(), await prometheus.countQueries()];
    await expect.poll(prometheus.countQueries).toBeGreaterThanOrEqual(queryCount + 3);
    expect(await getVersions()).toEqual(versions);

    const soaking = await env.getInstallation('soaking');
    prometheus.setFrozen(true);
    await env.repo.commit(env.buildAppFile('other', '1.2.0'));
    await waitForStatus(env, 'other', { phase: 'Synced', installed: '1.2.0' });
    await expect.poll(() => controller.stderr).toMatch(/"app":"soaking".*timed out/);
    prometheus.setFrozen(false);
    expect(await env.getInstallation('soaking')).toEqual(soaking);

    await prometheus.setSample('errors', 1);
    const checks = [{ name: 'error-rate', state: 'failed' }];
    await waitForStatus(env, 'soaking', { phase: 'Failed', installed: '1.0.0', attempted: '1.1.0', checks });
    const getText = () => receiver.requests.map(({ json }) => json.text).join('\n');
    await expect.poll(getText).toMatch(/default\/soaking.*Failed at 1\.1\.0: Check "error-rate" failed/);
    expect(getText().match(/default\/held.*waits for its checks/g)).toHaveLength(1);
  });
});
