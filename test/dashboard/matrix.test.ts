import { expect, test } from 'vitest';
import { buildMatrix } from '../../src/dashboard/matrix.ts';

function buildRow(installed, [version, behind] = [], packageName = 'web') {
  return { app: 'web', package: packageName, installed, newest: version && { version, behind }, ladder: [] };
}

test.each([
  ['a cluster has its own count', [buildRow('1.0.0', ['1.4.0', 4])], [4]],
  ["another cluster's installed version is newer", [buildRow('1.9.0'), buildRow('1.10.0')], [1, 0]],
  ['one count is outdated', [buildRow('1.0.0', ['1.2.0', 2]), buildRow('1.2.0', ['1.5.0', 3])], [5, 3]],
  ['the packages differ', [buildRow('1.0.0'), buildRow('9.0.0', [], 'other')], [0, 0]],
  ['versions have no order', [buildRow('sha-3f2a9c1'), buildRow('1.0.0'), buildRow(undefined)], [0, 0, 0]],
])('the lag of each cluster when %s', (_, rows, expected) => {
  const [{ cells }] = buildMatrix(
    ['web'],
    rows.map((row, index) => ({ ...row, cluster: `cluster-${index}` })),
  );
  expect([...cells.values()].map(({ behind }) => behind)).toEqual(expected);
});
