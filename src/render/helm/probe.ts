// Many charts call a random function only in branches that an app's values never reach. A probe is the chart
// with each such call replaced by `fail`: if it renders, its output is the chart's, and has no generated value.
import type { Chart } from './chart.ts';
import { detectChartFeatures, detectFeatures, listCodeFiles, NONDETERMINISTIC_NAME } from './chart-features.ts';
import { isTemplatePath } from './chart-files.ts';
import { replaceFunctions } from './template-tokens.ts';

const RANDOM_FUNCTION = new RegExp(`^(${NONDETERMINISTIC_NAME})$`);

const probes = new WeakMap<Chart['files'], Pick<Chart, 'files' | 'features'>>();

export function replaceRandomFunctions(template: string): string {
  return replaceFunctions(template, RANDOM_FUNCTION, 'fail');
}

/** The probe's `usesRandom` and `usesClock` show the calls that remain, as in a value or a literal that `tpl` may evaluate. */
export function buildProbe(chart: Chart): Chart {
  const probe = probes.getOrInsertComputed(chart.files, () => {
    const candidates = new Map<string, Uint8Array>();
    for (const [path, bytes] of listCodeFiles(chart.files)) {
      const text = Buffer.from(bytes).toString('latin1');
      if (!detectFeatures([text]).usesRandom) continue;
      candidates.set(path, isTemplatePath(path) ? Buffer.from(replaceRandomFunctions(text), 'latin1') : bytes);
    }
    const { usesRandom, usesClock } = detectChartFeatures(candidates);
    return { files: new Map([...chart.files, ...candidates]), features: { ...chart.features, usesRandom, usesClock } };
  });
  return { ...chart, ...probe, id: `${chart.id} probe` };
}
