// The built page in Chromium, against the real server with prepared statuses.
import { pathToFileURL } from 'node:url';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Fleet } from '../../src/reporting/index.ts';
import { createDashboardRoutes, restrictAccess, startServer } from '../../src/server/index.ts';
import { PROXY_HOST, startAuthenticatingProxy } from '../support/authenticating-proxy.ts';
import { CHROMIUM_PATH, useBrowser } from '../support/browser.ts';
import { SAMPLE_FLEET, SAMPLE_REPORT_TIMES } from '../support/sample-fleet.ts';
import { getSharedSandbox } from '../support/sandbox.ts';
import { buildSyncedStatus } from '../support/statuses.ts';

const PHONE = { width: 360, height: 740 };
const LAPTOP = { width: 1280, height: 720 };
const MANY_APPS = Array.from({ length: 250 }, (_, index) => buildSyncedStatus(`app-${String(index).padStart(3, '0')}`));

describe.skipIf(!CHROMIUM_PATH)('in Chromium', () => {
  const openPage = useBrowser();

  /** `freeze` holds every poll without a response, until the function that it returns is called. */
  async function serveFleet(clusters) {
    const fleet = new Fleet();
    fleet.replace(new Map(Object.entries(clusters)), 'Sample statuses', SAMPLE_REPORT_TIMES);
    const routes = createDashboardRoutes({ fleet }, new URL('page/', pathToFileURL(getSharedSandbox().cli)));
    let thawed: Promise<void> | undefined;
    const sendUpdate = (...args) => Promise.resolve(thawed).then(() => routes['GET /api/updates'](...args));
    const freeze = () => {
      const { promise, resolve } = Promise.withResolvers<void>();
      thawed = promise;
      return resolve;
    };
    const { url, close } = await startServer(
      { host: '127.0.0.1', port: 0 },
      restrictAccess({ ...routes, 'GET /api/updates': sendUpdate }, { from: 'local', hosts: [PROXY_HOST] }),
    );
    onTestFinished(close);
    return { fleet, url, close, freeze };
  }

  test('eight tabs of one browser all load, and their panels stay live', async () => {
    const { fleet, url } = await serveFleet({ prod: [buildSyncedStatus('web')] });
    const { page, expectTexts } = await openPage(`${url}/#app=prod/web`);
    const tabs = [page];
    while (tabs.length < 8) {
      tabs.push(await page.context().newPage());
      await tabs.at(-1).goto(page.url());
    }
    const unhealthy = ['Deployment/web is missing'];
    fleet.set('prod', 'web', buildSyncedStatus('web', { phase: 'Degraded', unhealthy }));
    for (const tab of tabs) {
      await expectTexts('[aria-label="Unhealthy objects"] li', tab).toEqual(unhealthy);
      await expectTexts('.connection', tab).toEqual(['Live']);
    }
  });

  test('a frozen or stopped server shows a warning in the viewport, with the time of the last update', async () => {
    const { url, close, freeze } = await serveFleet({ prod: MANY_APPS });
    const { page, expectTexts } = await openPage(url, { hasFakeClock: true, viewport: PHONE });
    const expectVisibleWarning = async () => {
      await expectTexts('[role=alert]').toEqual([
        expect.stringMatching(/not responding.* last update was at .*\d:\d\d/),
      ]);
      const { y, height } = await page.getByRole('alert').boundingBox();
      expect([y >= 0, y + height <= PHONE.height]).toEqual([true, true]);
      await expectTexts('.connection').toEqual(['Not connected']);
    };
    await page.getByRole('link', { name: 'app-050' }).scrollIntoViewIfNeeded();

    const thaw = freeze();
    await expect
      .poll(async () => {
        await page.clock.fastForward(10_000);
        return page.getByRole('alert').count();
      })
      .toBe(1);
    await expectVisibleWarning();
    thaw();
    await expectTexts('.connection').toEqual(['Live']);
    await expectTexts('[role=alert]').toEqual([]);

    close();
    await expectVisibleWarning();
    await page.getByRole('link', { name: 'app-050' }).click();
    // A trial click fails if the panel covers the warning.
    await page.getByRole('alert').click({ trial: true });
  });

  test.each([
    ['phone', PHONE],
    ['laptop', LAPTOP],
  ])('on a %s each Back changes the view, and restores scroll and focus', async (_, viewport) => {
    const { url } = await serveFleet({ prod: [...MANY_APPS, buildSyncedStatus('web', { phase: 'Failed' })] });
    const { page, expectTexts } = await openPage(url, { viewport });
    const getScrollY = () => page.evaluate(() => scrollY);
    await page.getByRole('button', { name: 'Show more' }).click();
    const link = page.getByRole('link', { name: 'app-180' });
    await link.scrollIntoViewIfNeeded();
    const listScrollY = await getScrollY();
    expect(listScrollY).toBeGreaterThan(viewport.height);

    await link.click();
    await expectTexts('.panel:focus h2').toEqual(['app-180']);
    await page.getByRole('button', { name: 'Close' }).click();
    await expectTexts('a:focus').toEqual(['app-180']);
    const { y } = await link.boundingBox();
    expect([y >= 0, y < viewport.height]).toEqual([true, true]);
    await page.getByRole('button', { name: 'Failed 1' }).click();
    await expectTexts('.apps a').toEqual(['web']);
    await page.getByLabel('Search').pressSequentially('app');
    await expectTexts('.empty').toEqual(['No app matches.']);

    await page.goBack();
    await expectTexts('.apps a').toEqual(['web']);
    await page.goBack();
    await expectTexts('.apps a').toHaveLength(251);
    await page.goBack();
    await expectTexts('.panel h2').toEqual(['app-180']);
    await page.goBack();
    await expectTexts('.panel h2').toEqual([]);
    await expectTexts('a:focus').toEqual(['app-180']);
    await expect.poll(getScrollY).toBe(listScrollY);
    await page.goForward();
    await expectTexts('.panel h2').toEqual(['app-180']);
  });

  test('a link to a missing app says so, and offers the app in other clusters', async () => {
    const { url } = await serveFleet({ prod: [buildSyncedStatus('web')] });
    const { page, expectTexts } = await openPage(`${url}/#app=staging/web`);
    await expectTexts('.message').toEqual([expect.stringContaining('There is no app staging/web.')]);
    await page.getByRole('link', { name: 'Open prod/web' }).click();
    await expectTexts('.panel h2').toEqual(['web']);
  });

  test('search ranks names and installed versions first, and Enter opens the only match', async () => {
    const { url } = await serveFleet({
      prod: [
        buildSyncedStatus('api', { phase: 'Failed', message: 'Cannot reach db at 1.4.0' }),
        buildSyncedStatus('cache', { phase: 'Waiting', target: '1.4.0', remaining: ['1.4.0'] }),
        buildSyncedStatus('influxdb'),
        buildSyncedStatus('db-proxy'),
        buildSyncedStatus('db'),
        buildSyncedStatus('web', { installed: '1.4.0', target: '1.4.0' }),
      ],
    });
    const { page, expectTexts } = await openPage(url);
    const search = page.getByLabel('Search');
    await search.fill('db');
    await expectTexts('.apps a').toEqual(['db', 'db-proxy', 'influxdb', 'api']);
    await search.fill('1.4.0');
    await expectTexts('.apps a').toEqual(['web', 'cache', 'api']);
    await search.press('Enter');
    await expectTexts('a:focus').toEqual(['web']);
    await search.fill('influx');
    await expectTexts('.apps a').toEqual(['influxdb']);
    await search.press('Enter');
    await expectTexts('.panel h2').toEqual(['influxdb']);
  });

  test('at 1280 px the table and the panel are both readable with the longest names', async () => {
    const app = 'prometheus-operator-admission-webhook-for-the-payments-platform';
    const cluster = 'production-europe-west-4-payments-blue';
    const versions = { installed: '1.30.2-gke.1587003', target: '1.31.0-gke.1000', remaining: ['1.31.0-gke.1000'] };
    const status = buildSyncedStatus(app, {
      ...versions,
      phase: 'Progressing',
      message: `Deployment/${app} is missing`,
    });
    const { url } = await serveFleet({ [cluster]: [status] });
    const { page, expectTexts } = await openPage(`${url}/#app=${cluster}/${app}`, { viewport: LAPTOP });
    await expectTexts('.panel h2').toEqual([app]);
    const panel = await page.locator('.panel').boundingBox();
    expect(panel.x + panel.width).toBeLessThanOrEqual(LAPTOP.width);
    const minWidths = { name: 250, phase: 90, installed: 100, path: 100, summary: 500 };
    for (const [column, minWidth] of Object.entries(minWidths)) {
      const cell = page.locator(`.apps tbody .${column}`);
      const { x, width } = await cell.boundingBox();
      expect(width, column).toBeGreaterThan(minWidth);
      expect(x + width, column).toBeLessThan(panel.x);
      expect(await cell.evaluate((element) => element.scrollWidth <= element.clientWidth), column).toBe(true);
    }
  });

  test('messages show code without backticks, local times, and markup as text', async () => {
    const message = 'Run `<b>x</b>` after 2027-01-09T01:00:00.000Z, not 2027-13-45T01:00:00Z. <img src=x>';
    const { url } = await serveFleet({ prod: [buildSyncedStatus('web', { message })] });
    const { page, expectTexts, consoleMessages } = await openPage(`${url}/#app=prod/web`);
    const expected = /^Run <b>x<\/b> after 9 Jan 2027.* 10:00:00, not 2027-13-45T01:00:00Z. <img src=x>$/;
    await expectTexts('.summary p, .message').toEqual([
      expect.stringMatching(expected),
      expect.stringMatching(expected),
    ]);
    await expectTexts('.message code').toEqual(['<b>x</b>']);
    expect(await page.locator('.columns img, .message b').count()).toBe(0);
    expect(consoleMessages).toEqual([]);
  });

  test('the matrix shows versions, lag, promotion state and report times, and opens the panel', async () => {
    const { url } = await serveFleet(SAMPLE_FLEET);
    const { page, expectTexts } = await openPage(url, { viewport: PHONE });
    await page.getByRole('button', { name: 'Fleet' }).click();
    await expectTexts('.matrix thead th').toEqual([
      'App',
      expect.stringMatching(/^devReported 8 Jan 2027.* 01:20:05$/),
      expect.stringMatching(/^prodReported 8 Jan 2027.* 10:44:31$/),
      expect.stringMatching(/^stagingReported /),
    ]);
    const selectCells = (app) => `.matrix tr:has(> th:has-text("${app}")) > *`;
    await expectTexts(selectCells('longhorn')).toEqual([
      'longhornnewest 1.11.0',
      '1.11.0',
      '1.9.2 3 behindWaiting → 1.10.1Halted by staging',
      '1.9.2 3 behindFailed → 1.10.1',
    ]);
    await expectTexts(selectCells('web')).toContain('not installedWaiting → 2.9.0Waiting for staging');
    await expectTexts(selectCells('istio')).toContainEqual(expect.stringMatching(/2 behind.*Frozen until 9 Jan 2027/));
    await expectTexts(selectCells('cassandra')).toEqual(['cassandra', 'not installedRemoved ', '–', '–']);
    expect(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth)).toBe(true);

    await page.locator('[data-focus="prod/cert-manager"]').click();
    await expectTexts('[data-fact=Approval] dd').toEqual(['1.18.2 → 1.19.1, pending']);
    await expectTexts('.command code').toEqual(['rungs approve cert-manager --to 1.19.1']);
  });

  test("a failed app's panel shows its checks, backups, migrations, reversibility and commands", async () => {
    const { url } = await serveFleet(SAMPLE_FLEET);
    const { page, expectTexts } = await openPage(`${url}/#app=staging/longhorn`, {
      permissions: ['clipboard-read', 'clipboard-write'],
    });
    await expectTexts('.command code').toEqual(['rungs retry longhorn', 'rungs rollback longhorn --force']);
    await expectTexts('[aria-label=Checks] p').toEqual([
      'no-faulted-volumes after 1.10.1 failed',
      'Repair data-0 first.',
    ]);
    await expectTexts('[aria-label=Backups] p').toEqual(['Run restore backup-x7k2.']);
    await expectTexts('[aria-label="Storage migrations"] li').toEqual([
      expect.stringContaining('12 objects of volumes'),
    ]);
    await expectTexts('[data-fact=Reversible] dd').toEqual([expect.stringContaining('no: it changes')]);
    await page.getByRole('button', { name: 'Copy' }).first().click();
    await expectTexts('.command button').toEqual(['Copied', 'Copy']);
    expect(await page.evaluate(() => navigator.clipboard.readText())).toBe('rungs retry longhorn');
  });

  test('10,000 apps render one page at a time, and search and updates cover them all', async () => {
    const apps = Array.from({ length: 5000 }, (_, index) => buildSyncedStatus(`app-${index}`));
    const { fleet, url } = await serveFleet({ prod: apps, staging: apps });
    const { page, expectTexts } = await openPage(url);
    await expectTexts('h1').toEqual(['10,000 apps, no problems']);
    await expectTexts('.apps a').toHaveLength(100);
    fleet.set('prod', 'app-4321', buildSyncedStatus('app-4321', { phase: 'Blocked' }));
    await expectTexts('.apps tr:first-child a').toEqual(['app-4321']);
    await page.getByRole('button', { name: 'Fleet' }).click();
    await expectTexts('.matrix a').toHaveLength(200);
    await page.getByLabel('Search').fill('app-4999');
    await expectTexts('.matrix a').toHaveLength(2);
  });

  test('behind an authenticating proxy with a path prefix, the page is live until the session expires', async () => {
    const { fleet, url } = await serveFleet({ prod: [buildSyncedStatus('web')] });
    const proxy = await startAuthenticatingProxy(url, '/tools/rungs/');
    const { page, expectTexts, consoleMessages } = await openPage(`${proxy.url}/tools/rungs/`);
    await page.getByRole('button', { name: 'Sign in' }).click();
    await page.getByRole('link', { name: 'web' }).click();
    fleet.set('prod', 'web', buildSyncedStatus('web', { phase: 'Failed' }));
    await expectTexts('.command code').toEqual(['rungs retry web']);
    expect(new URL(page.url()).pathname).toBe('/tools/rungs/');
    expect([proxy.unroutedPaths, consoleMessages]).toEqual([[], []]);

    proxy.expireSession();
    await expectTexts('[role=alert]').toEqual([expect.stringMatching(/Reload the page to sign in.*last update/)]);
    await page.reload();
    await page.getByRole('button', { name: 'Sign in' }).click();
    await expectTexts('.connection').toEqual(['Live']);
  });
});
