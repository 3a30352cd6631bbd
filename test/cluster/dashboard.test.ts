import { describe, expect, test } from 'vitest';
import { CHROMIUM_PATH, useBrowser } from '../support/browser.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { FAIL_ANNOTATIONS, HOLD_ANNOTATIONS, releasePod, waitForRunningPod } from '../support/hooks.ts';
import { waitForListenAddress } from '../support/listen-address.ts';
import {
  buildConfigMap,
  buildDeployment,
  buildPackageFiles,
  buildPvc,
  buildSecret,
  buildVersionedPackage,
  buildWidget,
  buildWidgetCrd,
  deleteAppFiles,
} from '../support/manifests.ts';
import { buildStepStatus, buildSyncedStatus, pushStatuses } from '../support/statuses.ts';

const MARKUP = '<img src=x onerror=alert(1)><b>bold</b>';
const CLOSED_WINDOW = 'window: {cron: "0 0 29 2 *", duration: 1m}';
const PASSWORD = 'k3v9q7w2x8z4m6n1';

describe.skipIf(!CHROMIUM_PATH)('in Chromium', () => {
  const openPage = useBrowser();
  const openDashboard = async (running, options = {}) => openPage(await waitForListenAddress(running), options);

  test('the dashboard and rungs status agree on what is installed, removed, degraded and failed', async () => {
    const env = await createTestEnvironment();
    const group = `${env.id}.example.com`;
    const buildWorkloadPackage = (name, listOthers = (_version) => []) =>
      buildPackageFiles(name, ['1.0.0', '1.1.0'], (version) => [
        buildDeployment(name, name),
        buildConfigMap(name, { version }),
        ...listOthers(version),
      ]);
    const health = [{ kind: 'Widget', ready: 'status.state == "ready"', failed: 'status.state == "failed"' }];
    await env.repo.commit({
      ...buildVersionedPackage('closed'),
      ...buildVersionedPackage('follower'),
      ...buildVersionedPackage('paused'),
      ...buildWorkloadPackage('gated'),
      ...buildWorkloadPackage('idle'),
      ...buildWorkloadPackage('broken', (version) =>
        version === '1.0.0' ? [buildWidgetCrd(group)] : [buildWidgetCrd(group), buildWidget(`${group}/v1`, 'one')],
      ),
      'packages/broken/package.yaml': JSON.stringify({ health }),
      ...buildPackageFiles('db', ['1.0.0'], () => [buildPvc('data')]),
      ...env.buildAppFile('closed', '1.0.0', CLOSED_WINDOW),
      ...env.buildAppFile('follower', '1.0.0', 'after: {cluster: staging}'),
      ...env.buildAppFile('paused', '1.0.0', 'suspend: true'),
      ...Object.assign({}, ...['gated', 'idle', 'broken', 'db'].map((app) => env.buildAppFile(app, '1.0.0'))),
    });
    const { page, expectTexts, consoleMessages } = await openDashboard(env.startController());
    const expectRow = async (app, state, installed) => {
      await expectTexts(`.apps tr:has([data-focus="default/${app}"]) :is(.phase, .installed)`).toEqual([
        state,
        installed.replace(/[()]/g, ''),
      ]);
      expect((await env.runCli('status')).stdout).toMatch(
        new RegExp(`^${app} +${state} +${RegExp.escape(installed)}  `, 'm'),
      );
    };
    const openApp = (app) => page.getByRole('link', { name: app, exact: true }).click();
    const crashPod = async (image) =>
      env.kube.patch('Pod', (await waitForRunningPod(env, image)).metadata.name, {
        metadata: { annotations: FAIL_ANNOTATIONS },
      });
    const setWidgetState = (state) =>
      env.kube.patch(`Widget@${group}/v1`, 'one', { status: { state } }, { subresource: 'status' });

    await expectRow('closed', 'Waiting', 'not installed');
    await expectRow('follower', 'Waiting', 'not installed');
    await expectRow('paused', 'Suspended', 'not installed');
    await expectTexts('.apps tr:has(.badge[data-tone=Synced]) a').toEqual(['broken', 'db', 'gated', 'idle']);
    await expectTexts('h1').toEqual(['7 apps, no problems']);
    expect(await (await fetch(new URL('/metrics', page.url()))).text()).toContain(
      'rungs_app_versions_behind{app="gated"} 1',
    );

    await env.repo.commit({
      ...env.buildAppFile('gated', '1.1.0', CLOSED_WINDOW),
      ...env.buildAppFile('idle', '1.0.0', 'suspend: true'),
      ...env.buildAppFile('broken', '1.1.0'),
      ...deleteAppFiles('db'),
    });
    await expect.poll(() => env.kube.get(`Widget@${group}/v1`, 'one')).toBeDefined();
    await setWidgetState('failed');
    await expectRow('db', 'Removed', 'not installed');
    await expectRow('broken', 'Failed', '1.0.0');
    await expectRow('gated', 'Waiting', '1.0.0');
    await expectRow('idle', 'Suspended', '1.0.0');

    await Promise.all(['gated', 'idle', 'broken'].map(crashPod));
    await expectRow('gated', 'Degraded', '1.0.0 (degraded)');
    await openApp('gated');
    await expectTexts('.step-list li').toEqual(['1.0.0 installed, degraded', '1.1.0 next, target']);
    await expectRow('idle', 'Suspended', '1.0.0 (degraded)');
    await expectTexts('h1').toEqual(['3 of 7 apps need attention']);

    await openApp('broken');
    await expectTexts('[aria-label=Objects] li').toEqual(
      expect.arrayContaining(['Widget/one Failed', 'Deployment/broken Not ready', 'ConfigMap/broken Applied']),
    );
    const { failedAt, retryAt } = JSON.parse((await env.runCli('status', 'broken', '-o', 'json')).stdout);
    expect(retryAt > failedAt).toBe(true);
    expect(await page.locator('[data-fact="Failed at"] time').getAttribute('datetime')).toBe(failedAt);
    await expectTexts('[data-fact="Next retry"] time').toHaveLength(1);
    await expectTexts('.facts dt').not.toContain('Healthy since');
    const { stdout: detail } = await env.runCli('status', 'broken');
    expect(detail).toMatch(new RegExp(`Failed at: +${failedAt}\nNext retry: +\\d{4}-`));
    expect(detail).not.toContain('Healthy since');
    await expect.poll(() => env.readStatusFile('broken')).toMatchObject({ failedAt });
    expect(await env.readStatusFile('broken')).not.toHaveProperty('retryAt');

    const command = await page.locator('.command code').first().textContent();
    expect(detail).toContain(command);
    await setWidgetState('starting');
    expect((await env.runCli(...command.split(' ').slice(1))).code).toBe(0);
    await expectRow('broken', 'Progressing', '1.0.0');
    await expectTexts('h1').toEqual(['3 of 7 apps need attention']);
    expect((await env.runCli('status')).stdout.match(/^\w+ needs attention.*/gm)).toEqual([
      'broken needs attention: the step to 1.1.0 failed, and is being retried.',
      'idle needs attention: 1.0.0 is degraded.',
    ]);
    expect(consoleMessages).toEqual([]);
  });

  test("an upgrade advances on the dashboards of the leader and a standby, and a Blocked app's message is escaped", async () => {
    const env = await createTestEnvironment();
    const web = buildPackageFiles('web', ['1.0.0', '1.1.0', '1.2.0'], (version) => [
      buildDeployment('web', `web:${version}`, { pod: version === '1.0.0' ? {} : HOLD_ANNOTATIONS }),
      buildSecret('login', { password: PASSWORD }),
      buildConfigMap(`cache-${PASSWORD}`),
    ]);
    await env.repo.commit({ ...web, ...env.buildAppFile('web', '1.0.0') });
    const leader = env.startController();
    const { page, consoleMessages, expectTexts } = await openDashboard(leader);
    await expectTexts('.apps .badge').toEqual(['Synced']);
    const standby = await openDashboard(env.startController());
    await standby.expectTexts('.source').toEqual([expect.stringContaining('Standby')]);
    await standby.page.getByRole('link', { name: 'web' }).click();
    await standby
      .expectTexts('[aria-label=Objects] li')
      .toEqual(expect.arrayContaining(['Deployment/web Healthy', 'ConfigMap/cache-[redacted] Applied']));

    await page.getByRole('link', { name: 'web' }).click();
    await env.repo.commit({
      ...env.buildAppFile('web', '1.2.0'),
      ...env.buildAppFile('worker', '1.0.0', `"${MARKUP}": 1\n`),
    });
    await expectTexts('.step-list li').toEqual(['1.0.0 installed', '1.1.0 progressing', '1.2.0 target']);
    await expectTexts('[aria-label="Unhealthy objects"] li').toEqual([expect.stringContaining('Deployment/web')]);
    await releasePod(env, 'web:1.1.0');
    await expectTexts('.step-list li').toEqual(['1.0.0 done', '1.1.0 installed', '1.2.0 progressing, target']);
    await standby.expectTexts('tr:has([data-tone=Progressing]) :is(.installed, .path)').toEqual(['1.1.0', '→ 1.2.0']);
    await releasePod(env, 'web:1.2.0');
    await expectTexts('.history td:first-child').toEqual(['1.1.0 → 1.2.0', '1.0.0 → 1.1.0', '1.0.0']);
    await expectTexts('.apps .badge').toEqual(['Blocked', 'Synced']);
    await standby.expectTexts('.apps .badge').toEqual(['Blocked', 'Synced']);

    await page.getByRole('link', { name: 'worker' }).click();
    await expectTexts('.message').toEqual([expect.stringContaining(MARKUP)]);
    await expectTexts('.message').toEqual([expect.stringContaining('apps/worker.yaml:3')]);
    expect(await page.locator(':is(.message, .summary p) :is(img, b)').count()).toBe(0);
    expect(consoleMessages).toEqual([]);

    leader.child.kill('SIGTERM');
    await expectTexts('[role=alert]').toEqual([expect.stringContaining('may be out of date')]);
    await standby.expectTexts('.source').toEqual(['Reconciling default']);
    await standby.expectTexts('.apps .badge').toEqual(['Blocked', 'Synced']);
  });

  test('under rungs run the matrix has the other clusters, and the list, metrics and objects do not', async () => {
    const env = await createTestEnvironment();
    await env.repo.commit({ ...buildVersionedPackage('web'), ...env.buildAppFile('web', '1.0.0') });
    await pushStatuses(env.repo, 'staging', [buildSyncedStatus('web', { phase: 'Failed', installed: '9.0.0' })]);
    const running = env.startController();
    const url = await waitForListenAddress(running);
    const { page, expectTexts } = await openPage(url);
    await expectTexts('.apps tbody .installed').toEqual(['1.0.0']);

    await page.getByRole('button', { name: 'Fleet' }).click();
    await expectTexts('.matrix td a').toEqual(['1.0.0', '9.0.0']);
    const detail = await (await fetch(`${url}/api/app?key=staging/web`)).json();
    expect(detail).toMatchObject({ installed: '9.0.0', hasObjects: false });
    expect((await fetch(`${url}/api/objects?key=staging/web`)).status).toBe(404);
    expect(await (await fetch(`${url}/metrics`)).text()).toContain('rungs_apps{phase="Failed"} 0');

    await page.getByRole('button', { name: 'List' }).click();
    await expectTexts('h1').toEqual(['1 app, no problems']);
  });

  test('status --web shows every cluster, follows the branch, and works by keyboard and in a narrow viewport', async () => {
    const env = await createTestEnvironment();
    const many = Array.from({ length: 250 }, (_, index) => buildSyncedStatus(`app-${index}`));
    const steps = [buildStepStatus('1.1.0', '1.0.0', 'c0ffee00c0ffee')];
    const failed = buildSyncedStatus('web', {
      phase: 'Failed',
      message: 'x'.repeat(400),
      steps,
      kept: ['Namespace/web: in use'],
    });
    await pushStatuses(env.repo, 'prod', [...many, buildSyncedStatus('web')]);
    await pushStatuses(env.repo, 'staging', [failed]);
    const args = ['status', '--web', '--repo', env.repo.url, '--listen', '127.0.0.1:0', '--interval', '200ms'];
    const { page, expectTexts, consoleMessages } = await openDashboard(env.startCli(args), {
      viewport: { width: 360, height: 740 },
    });
    const fitsViewport = () => page.evaluate(() => document.documentElement.scrollWidth <= innerWidth);
    await expectTexts('h1').toEqual(['1 of 252 apps needs attention']);
    await expectTexts('.apps a').toHaveLength(100);
    await page.getByRole('button', { name: 'Show more' }).click();
    await expectTexts('.apps a').toHaveLength(252);
    expect(await fitsViewport()).toBe(true);

    await page.keyboard.type('/WEB');
    await expectTexts('.apps .cluster').toEqual(['staging', 'prod']);
    for (const key of ['ArrowDown', 'Enter']) await page.keyboard.press(key);
    await expectTexts('.history td').toEqual(['1.0.0 → 1.1.0', expect.any(String), '1m30s', 'c0ffee00']);
    await expectTexts('[aria-label="Kept objects"] li').toEqual(['Namespace/web: in use']);
    expect(await fitsViewport()).toBe(true);
    await page.reload();
    await expectTexts('.command code').toEqual(['rungs retry web']);
    await page.keyboard.press('Escape');
    await expectTexts('a:focus').toEqual(['web']);

    await page.getByLabel('Cluster').selectOption('prod');
    await page.getByLabel('Search').fill('');
    await pushStatuses(env.repo, 'prod', ['web', buildSyncedStatus('app-249', { phase: 'Degraded' })]);
    await page.getByRole('button', { name: 'Degraded 1' }).click();
    await expectTexts('.apps a').toEqual(['app-249']);
    await expectTexts('h1').toEqual(['2 of 251 apps need attention']);
    await page.getByRole('button', { name: 'Fleet' }).click();
    await expectTexts('.reported time').toHaveLength(1);
    expect(consoleMessages).toEqual([]);
  });
});
