import { randomBytes } from 'node:crypto';
import type { Revision, RevisionSecrets } from '../../installation/index.ts';
import { computeHooksDigest } from '../../installation/index.ts';
import type { Step } from './step.ts';
import type { ResolvedTarget } from './target.ts';
import { listDependencyReleases } from './target.ts';

export function createRevisionId(): string {
  return randomBytes(5).toString('hex');
}

/** What a step stores in the app's revision Secret, if anything. */
export function buildRevisionSecrets({ secretValues, maskedValues, rendered }: Step): RevisionSecrets | undefined {
  const values = { ...secretValues, ...maskedValues };
  const deleteHooks = rendered.hooks.filter(({ events }) => events.some((event) => event.endsWith('-delete')));
  return deleteHooks.length > 0 || Object.keys(values).length > 0 ? { values, deleteHooks } : undefined;
}

export function buildRevision(
  id: string,
  step: Step,
  { inputs, settings }: ResolvedTarget,
  commit: string | undefined,
): Revision {
  const { apps } = step.rules.requires;
  const dependencies = listDependencyReleases(step.packageVersion).map(({ key, id }) => [key, id]);
  return {
    id,
    version: step.version,
    appVersion: step.appVersion,
    inputs,
    settings,
    release: step.release,
    dependencies: dependencies.length > 0 ? Object.fromEntries(dependencies) : undefined,
    content: step.packageVersion.id,
    hooks: computeHooksDigest(step.hooks),
    commit,
    upgrade: step.upgrade,
    releaseRevision: step.releaseRevision,
    missingApis: step.rendered.missingApis?.length ? step.rendered.missingApis : undefined,
    ...step.publicValues,
    hasSecrets: buildRevisionSecrets(step) ? true : undefined,
    requires: Object.keys(apps).length > 0 ? apps : undefined,
  };
}

/** Whether `revision` was built from this step, with the same inputs and package content. */
export function isRevision(revision: Revision | undefined, step: Step, { inputs }: ResolvedTarget): boolean {
  return (
    revision?.version === step.version && revision.inputs === inputs && revision.content === step.packageVersion.id
  );
}
