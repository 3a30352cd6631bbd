// An emptied file reads as "no objects" or "no rules", which would prune workloads or skip required versions.

import type { Package } from '../../api/package.ts';
import { collectProblems, type Problem } from '../../api/problem.ts';
import { describeVersion } from '../../api/version.ts';
import type { PackageVersion } from '../../render/index.ts';
import { listBlankFiles } from '../../render/index.ts';
import { isRemote } from '../desired/target.ts';

const ARCHIVE_URL = /\.(tgz|tar(\.gz)?)(\?|$)/i;

export function checkBlankPackageFile({ blankFile }: Package): Problem[] {
  if (blankFile === undefined) return [];
  return [
    {
      code: 'InvalidFile',
      at: { file: blankFile },
      message: 'The file is empty, so the source and the upgrade rules that it had are unknown.',
      fix: 'Restore its content. To use the defaults, delete it or write `{}` in it.',
    },
  ];
}

/** Whether `file` is the whole response from a URL. The files of an archive are in a directory, or the only URL's. */
function isDownload({ source }: Package, { at }: PackageVersion, file: string): boolean {
  if (source.kind !== 'urls' || source.urls.every((url) => ARCHIVE_URL.test(url))) return false;
  return !file.slice(at.file.length + 1).includes('/');
}

/** An empty file in a git tag or an archive was published that way and cannot be edited, so it is only a warning. */
export async function checkBlankManifests(pkg: Package, packageVersion: PackageVersion): Promise<Problem[]> {
  const { version, kind } = packageVersion;
  // The render reports a version whose files cannot be listed.
  const files = (await collectProblems([], () => listBlankFiles(packageVersion))) ?? [];
  return files.flatMap((file): Problem[] => {
    const problem = {
      code: 'InvalidFile',
      at: { file },
      message: `The file is empty, so ${describeVersion(version)} may lack objects, and upgrading to it would prune them.`,
    } as const;
    if (!isRemote(pkg) || file.startsWith(`${pkg.directory}/`))
      return [{ ...problem, fix: 'Restore its content. If it has no objects, delete it or write a comment in it.' }];
    if (isDownload(pkg, packageVersion, file))
      return [{ ...problem, fix: `Correct its URL in package.yaml, or list ${version} under \`upgrade.skip\`.` }];
    return kind === 'chart' ? [] : [{ ...problem, fix: 'Check that the release is complete.', warning: true }];
  });
}
