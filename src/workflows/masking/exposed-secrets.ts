import { formatKindName, isSecret } from '../../api/object.ts';
import { summarizeNames } from '../../lib/summarize-names.ts';
import type { ResolvedSecrets, Step } from '../../planner/index.ts';
import { SECRET_PLACEHOLDER } from '../../planner/index.ts';
import { listEncodings } from '../../secrets/encodings.ts';
import type { Mask } from './mask.ts';

const MAX_LISTED_FIELDS = 5;

/** One note for each `secretRef` whose value a step writes into an object that is not a Secret. */
export async function describeExposedSecrets(
  { secretSources }: ResolvedSecrets,
  steps: readonly Step[],
  mask: Mask,
): Promise<string[]> {
  if (secretSources.length === 0) return [];
  const derived: { readonly location: string; readonly text: string }[] = [];
  for (const { secretTracer, objects, hooks } of steps) {
    const traces = await secretTracer?.trace();
    for (const { object, ref } of [...objects, ...hooks].filter(({ object }) => !isSecret(object))) {
      const name = formatKindName({ ...ref, name: mask.maskUntracedName(ref.name) });
      for (const { field, text } of traces?.get(object)?.values ?? [])
        derived.push({ location: `${name} (${field})`, text: text.toLowerCase() });
    }
  }
  // Without a cluster every reference has the same placeholder, so those parameters share a note.
  const sourcesByValue = Map.groupBy(secretSources, ({ value = SECRET_PLACEHOLDER }) => value);
  return [...sourcesByValue].flatMap(([value, sources]) => {
    const encodings = listEncodings(value).map((encoded) => encoded.toLowerCase());
    const matches = derived.filter(({ text }) => encodings.some((encoded) => text.includes(encoded)));
    if (matches.length === 0) return [];
    const names = [...new Set(sources.map(({ path }) => path.join('.')))].join(' or ');
    const locations = summarizeNames([...new Set(matches.map(({ location }) => location))], MAX_LISTED_FIELDS);
    return `The secretRef value of ${names} is written outside a Secret, to ${locations}. Whoever can read that object can read the value.`;
  });
}
