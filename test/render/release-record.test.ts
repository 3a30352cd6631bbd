import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { createBetaObjectFinder, extractReleaseArchive, readChartMetadata } from '../../src/render/index.ts';
import { buildReleaseStorage } from '../support/helm-records.ts';

const buildArchive = (options) => extractReleaseArchive(buildReleaseStorage('web', 'shop', '1.2.3', options));

test.each([
  ['a ConfigMap', { kind: 'ConfigMap' }],
  ['a record whose notes fill the header', { notes: randomBytes(40_000).toString('hex') }],
  ['a record whose notes look like the end of the metadata', { notes: '},"lock":' }],
  ['a record that is longer than the header', { manifest: randomBytes(40_000).toString('hex') }],
])('the chart is read from %s', (_, options) => {
  expect(readChartMetadata(buildArchive(options))).toEqual({ name: 'shop', version: '1.2.3' });
});

test.each([
  'apiVersion: batch/v1beta1\nkind: CronJob\nmetadata: {name: old}',
  'kind: CronJob\napiVersion:   "batch/v1beta1"\nmetadata: {name: old}',
  '{"apiVersion":"batch/v1beta1","kind":"CronJob","metadata":{"name":"old"}}',
])('a beta object is found in the manifest and in a hook: %j', async (document) => {
  const findObjects = createBetaObjectFinder(['policy/v1beta1', 'batch/v1beta1']);
  const current = 'apiVersion: example.com/v1beta1\nkind: Widget\nmetadata: {name: new}';
  for (const options of [
    { manifest: `---\n${current}\n---\n# Source: shop/a.yaml\n${document}` },
    { hooks: [document] },
  ])
    expect((await findObjects(buildArchive(options))).map(({ object }) => object.metadata.name)).toEqual(['old']);
  expect(await findObjects(buildArchive({ manifest: current }))).toEqual([]);
});
