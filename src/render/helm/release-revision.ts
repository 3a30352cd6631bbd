const ACTION = /\{\{[^{}]*\}\}/g;
/** `.Release.Revision` on the context, a variable or a field, but not on a parenthesized pipeline. */
const REVISION_FIELD = /(?<![\w.$)])(\$\w*)?(\.\w+)*\.Release\.Revision\b/g;

/** `helm template` has no flag for `.Release.Revision`, so each use in `template` is replaced with the number. */
export function rewriteReleaseRevision(template: Uint8Array, revision: number): Uint8Array {
  if (revision === 1) return template;
  const text = Buffer.from(template).toString('latin1');
  if (!text.includes('.Release.Revision')) return template;
  return Buffer.from(
    text.replace(ACTION, (action) => action.replace(REVISION_FIELD, String(revision))),
    'latin1',
  );
}
