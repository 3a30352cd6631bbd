import { expect, test } from 'vitest';
import { reportUnorderedTags } from '../../src/upgrade/index.ts';
import { createChartSource, createPackage, openPackageSource, startServer } from './fixtures.ts';

test('an upgrade names the tags between its endpoints that cannot be ordered', async () => {
  const web = ['0.9.0_old', '1.0.0', '1.0.1_hotfix', '1.1.0', 'latest'].map((version) => ({ version, urls: ['a'] }));
  const source = createChartSource((await startServer({ '/index.yaml': JSON.stringify({ entries: { web } }) })).url);
  const tags = await openPackageSource(source).listUnorderedTags();
  expect(tags).toEqual(['0.9.0_old', '1.0.1_hotfix']);
  expect(reportUnorderedTags(createPackage(source), tags, '1.0.0', '1.1.0')).toMatchObject([
    { warning: true, message: expect.stringMatching(/omits them: 1.0.1_hotfix\.$/) },
  ]);
});
