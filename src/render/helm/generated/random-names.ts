import type { Manifest } from '../../../api/object.ts';
import { computeJsonDigest } from '../../common/digest.ts';
import type { RenderRequest } from '../../common/types.ts';
import { mapLeaves } from '../../objects/leaves.ts';
import { countWhile } from './align.ts';

type ManifestPair = readonly [first: readonly Manifest[], second: readonly Manifest[]];

/**
 * Charts add a random suffix to a name to get a new Job on each upgrade. This replaces the suffix with a hash, so that
 * renders are repeatable: per package version for Jobs and Pods, and constant across versions for other kinds.
 */
export function stabilizeRandomNames(
  [first, second]: ManifestPair,
  { app, packageVersion }: RenderRequest,
): ManifestPair {
  if (first.length !== second.length) return [first, second];
  const renames = first.flatMap(({ object, at }, index) => {
    const [name = '', secondName = ''] = [object.metadata.name, second[index]?.object.metadata.name];
    if (name === secondName) return [];
    const commonPrefix = name.slice(
      0,
      countWhile(name.length, (position) => name[position] === secondName[position]),
    );
    // The common prefix may include the leading digits of a timestamp, with or without dashes.
    const stem = commonPrefix.replace(/[^-]*$/, '').replace(/(?<=-)(\d{2,}-)+$/, '');
    const perVersion = object.kind === 'Job' || object.kind === 'Pod' ? packageVersion.id : '';
    const suffix = `r${computeJsonDigest(app.name, at.file.split('/').at(-1), object.kind, stem, perVersion)}`;
    return [{ names: [name, secondName], stableName: (stem + suffix).slice(0, name.length) }];
  });
  const renameAll = (manifests: readonly Manifest[], side: 0 | 1): readonly Manifest[] => {
    const rename = (text: string): string =>
      renames.reduce((all, { names, stableName }) => all.replaceAll(names[side] || stableName, stableName), text);
    return manifests.map(({ object, at }) => ({
      object: mapLeaves(object, (leaf) => (typeof leaf === 'string' ? rename(leaf) : leaf)),
      at,
    }));
  };
  return renames.length === 0 ? [first, second] : [renameAll(first, 0), renameAll(second, 1)];
}
