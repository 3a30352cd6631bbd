import { expect, test } from 'vitest';
import type { ScanReport } from '../../../src/api/scan.ts';
import { formatScanMarkdown, formatScanText } from '../../../src/workflows/scan/index.ts';

const APP = { namespace: 'default', manager: 'helm', catalog: null, latest: null, path: [], problems: [] } as const;

test('text from the cluster stays text, on its own line', () => {
  const installed = '1|2\n# [x](https://example.com) <img src=x> @team';
  const report: ScanReport = { kubernetes: '1.34.3', apps: [{ ...APP, name: 'web', installed }], unreadable: [] };
  const row = formatScanMarkdown(report).split('\n').at(-1);
  expect(row).toMatch(/^\| web \| default \| helm \| 1\\\|2 .* \| - \|$/);
  expect(row).not.toMatch(/<img|[^\\]\]\(|@team|https:\/\//);
  expect(formatScanText(report).split('\n').at(-1)).toMatch(/^ {2}web .* @team {2}-$/);
});

test('an empty result of an incomplete scan is not reported as certain', () => {
  const unreadable = [{ resource: 'secrets', status: 403, readNamespaces: ['a'] }];
  const text = formatScanText({ kubernetes: '1.34.3', apps: [], unreadable, target: '1.34' });
  expect(text).toContain('No upgrade is needed in what was read.');
  expect(text).toContain('No use of one was found in what was read.');
  expect(text).toContain('secrets outside a: forbidden');
});
