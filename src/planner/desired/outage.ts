// While a source is unreachable, a version's content has no ID. Git can still show that its files were edited.
import { collectProblems } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import type { Revision } from '../../installation/index.ts';
import type { PlanContext } from '../context/plan-context.ts';
import { findCommitTree } from './render-applied.ts';
import type { ResolvedTarget } from './target.ts';
import { isRemote } from './target.ts';

/**
 * Whether a commit since that of `installed` has edited the files of its version, when the version cannot be loaded.
 * False if that commit cannot be read: the app then stays as it is, and its status names the outage.
 */
export async function hasEditsDuringOutage(
  context: PlanContext,
  { tree, pkg, content }: ResolvedTarget,
  installed: Revision | undefined,
): Promise<boolean> {
  if (content !== undefined || installed?.commit === undefined) return false;
  const appliedTree = await findCommitTree(context, installed.commit);
  if (appliedTree === undefined) return false;
  // Without a `directory`, only the package's shared files are loaded. They count as they do in the content ID, because
  // an edit that leaves that ID unchanged, such as a comment in params.yaml, does not advance `installed.commit`.
  const computeId = (files: Tree): Promise<string | undefined> =>
    collectProblems([], async () => {
      const { version, appVersion } = installed;
      const id = isRemote(pkg) ? '' : (await context.sources.getPackageSource(files, pkg).loadRelease(version)).id;
      return (await context.renderer.loadPackageVersion(files, pkg, { version, appVersion, id, tree: files })).id;
    });
  return (await computeId(appliedTree)) !== (await computeId(tree));
}
