import { listCheckedApis } from './capabilities.ts';
import type { ChartFiles } from './chart-files.ts';
import { countRepeats } from './generated/sampling.ts';
import { scanTemplate } from './template-tokens.ts';

/** The Helm features that a chart's templates may use, detected from the function names in them. */
export interface ChartFeatures {
  readonly usesRandom: boolean;
  /** How many more renders reveal every generated value. */
  readonly repeatCount: number;
  readonly usesClock: boolean;
  readonly usesLookup: boolean;
  readonly usesIsInstall: boolean;
  readonly usesRevision: boolean;
  /** The concatenated template actions that read `.Capabilities`. */
  readonly capabilityActions: string;
  /** The custom `group/version` and `group/version/Kind` names that those actions test for. */
  readonly checkedApis: readonly string[];
  /** Whether it may test for APIs other than `checkedApis` and built-in ones. */
  readonly computesApis: boolean;
}

const MAX_ACTION_LENGTH = 10_000;
const CLOSED_LITERALS = /^[^"'`]*(?:(?:"[^"\\]*(?:\\.[^"\\]*)*"|`[^`]*`)[^"'`]*)*$/;

export const NONDETERMINISTIC_NAME = String.raw`rand[A-Z]\w+|gen(?:CA|PrivateKey|SelfSignedCert|SignedCert)\w*|uuidv4|shuffle|htpasswd|bcrypt|encryptAES|now`;
/** `ago` reads the clock too. So does `date` of `.Release.Time`, which is unset since Helm 3. A probe keeps both. */
const NONDETERMINISTIC_USE = new RegExp(String.raw`\b(${NONDETERMINISTIC_NAME}|ago|Release\.Time)[\s|)}.]`);
const CLOCK_USE = /[\s({|=](now|ago)\b|\.Release\.Time\b/;
/** A use of the API list other than a test for a literal name. */
const COMPUTED_API_CHECK = /APIVersions(?!\.Has\s+"[a-z\d./-]*v\w+(\/\w+)?")|Capabilities(?!\.)/;

export function detectChartFeatures(files: ChartFiles): ChartFeatures {
  return detectFeatures(listCodeFiles(files).map(([, bytes]) => Buffer.from(bytes).toString()));
}

/** The files that are templates, or that `tpl` may evaluate. */
export function listCodeFiles(files: ChartFiles): [path: string, bytes: Uint8Array][] {
  return [...files].filter(
    ([path]) => /(^|\/)(templates\/|files\/|values\.yaml$)|\.tpl$/.test(path) || !isStaticFile(path),
  );
}

function isStaticFile(path: string): boolean {
  return /(^|\/)crds\/|\.md$|(^|\/)values\.schema\.json$/.test(path);
}

/** Each `{{` up to the next `}}`, without comments. A regular expression would rescan for each `{{` that is never closed. */
function splitActions(template: string): string[] {
  const actions: string[] = [];
  for (let start = template.indexOf('{{'); start >= 0;) {
    const end = template.indexOf('}}', start + 2) + 2;
    if (end < 2) break;
    actions.push(template.slice(start, end));
    start = template.indexOf('{{', end - start > MAX_ACTION_LENGTH ? end - MAX_ACTION_LENGTH : end);
  }
  return actions.filter((action) => !/^\{\{-?\s*\/\*/.test(action));
}

function isWithinLimit(action: string): boolean {
  return action.length <= MAX_ACTION_LENGTH;
}

export function extractActions(template: string): string[] {
  return splitActions(template).filter(isWithinLimit);
}

/** The calls in `text` that its `actions` do not show: those after a `}}` in a literal, or in an action that is too long. */
function listOmittedCalls(text: string, actions: readonly string[]): string[] {
  if (actions.every((action) => isWithinLimit(action) && CLOSED_LITERALS.test(action))) return [];
  const tokens = scanTemplate(text).filter(({ kind, value }) => kind === 'name' && /^[a-z]/.test(value));
  return [...new Set(tokens.map(({ value }) => `(${value} )`))];
}

/** `texts` may include values, since `tpl` evaluates them as templates. The result includes the features of `base`. */
export function detectFeatures(texts: readonly string[], base?: ChartFeatures): ChartFeatures {
  const templates = texts.map((text) => ({ text, actions: splitActions(text) }));
  const actions = templates.flatMap((template) => template.actions.filter(isWithinLimit));
  const omittedCalls = templates.flatMap((template) => listOmittedCalls(template.text, template.actions));
  const code = [...actions, ...omittedCalls].join('\n');
  return {
    usesRandom: base?.usesRandom || NONDETERMINISTIC_USE.test(code),
    repeatCount: Math.max(
      base?.repeatCount ?? 1,
      countRepeats(actions.filter((action) => /rand|shuffle/.test(action))),
    ),
    usesClock: base?.usesClock || CLOCK_USE.test(code),
    usesLookup: base?.usesLookup || /[\s({|=]lookup\s/.test(code),
    computesApis: base?.computesApis || COMPUTED_API_CHECK.test(code),
    usesIsInstall: base?.usesIsInstall || /\bIs(Install|Upgrade)\b/.test(code),
    usesRevision: base?.usesRevision || code.includes('.Release.Revision'),
    capabilityActions: [
      base?.capabilityActions ?? '',
      ...actions.filter((action) => action.includes('Capabilities')),
    ].join(''),
    checkedApis: [...new Set([...(base?.checkedApis ?? []), ...listCheckedApis(actions)])],
  };
}
