import type { KubeObject, Manifest } from '../api/object.ts';
import { collectProblems, type Problem, ValidationError } from '../api/problem.ts';
import { isWithinPath } from '../lib/dotted-path.ts';
import { collectScalars, getNestedField, isList, isMap, type Json, type JsonMap } from '../lib/json.ts';
import { listCredentials } from '../secrets/credential-names.ts';
import { mergeMessages, type SecretReplacer } from '../secrets/placeholders.ts';
import type { Redactor } from '../secrets/redactor.ts';
import type { RenderRequest, SecretInputs, SecretValue } from './common/types.ts';
import { listPublicNames } from './helm/secret-values.ts';
import { registerSecrets } from './objects/secrets.ts';

const WITHHELD_FIX =
  'Check that the template quotes each secret value, as with `| quote`, and that each has the format that it expects.';

/** Collects the secrets that one render reads, and registers them with the app's redactor. */
export class RenderSecrets {
  readonly redactor: Redactor;
  readonly #params: JsonMap;
  readonly #parameterNames = new Set<string>();
  #credentials: readonly string[];
  #chartValues: readonly string[] = [];
  #hasDecryptedFiles = false;
  #hasLookups = false;

  constructor({ params, hidden = [], secretNames = [] }: RenderRequest, redactor: Redactor) {
    this.redactor = redactor;
    this.#params = params;
    this.#credentials = listCredentials(params);
    this.addParameters([...hidden, ...secretNames]);
    redactor.addCredential(hidden.map((name) => getNestedField(params, ...name.split('.')) ?? null));
  }

  /** `names` are dotted. */
  addParameters(names: readonly string[]): void {
    for (const name of names) {
      const value = getNestedField(this.#params, name) ?? getNestedField(this.#params, ...name.split('.'));
      if (collectScalars(value).length > 0) this.#parameterNames.add(name);
      this.redactor.add(value);
      this.redactor.addCredential(listCredentials(value, name));
    }
  }

  /** The values that a chart has put into a Secret. */
  addChartValues(values: readonly SecretValue[]): void {
    this.#chartValues = values.flatMap(({ text, shown }) => (shown ? [] : text));
    this.redactor.add(values.map(({ text }) => text));
  }

  /** `isTransformable` is false for a file that is applied as it is, so that the redactor alone finds its values. */
  addDecryptedValues(values: readonly Json[], isTransformable: boolean): void {
    this.#hasDecryptedFiles ||= isTransformable;
    this.redactor.add(values);
    this.redactor.addCredential(isTransformable ? values : listCredentials(values));
  }

  /** A Secret that a chart has read with `lookup`. */
  addLookup(secret: KubeObject): void {
    this.#hasLookups = true;
    registerSecrets([{ object: secret }], this.redactor);
  }

  /** Registers the parameter values that look like credentials, except those that name an object in `manifests`. */
  addCredentials(manifests: readonly Manifest[] = []): void {
    if (this.#credentials.length === 0) return;
    const publicNames = listPublicNames(manifests);
    this.#credentials = this.#credentials.filter((text) => !publicNames.has(text));
    this.redactor.addCredential(this.#credentials);
  }

  /** Undefined if the render read no secret that it could transform. */
  getInputs(): SecretInputs | undefined {
    const [parameterNames, values] = [[...this.#parameterNames], [...this.#credentials, ...this.#chartValues]];
    const [hasDecryptedFiles, hasLookups] = [this.#hasDecryptedFiles, this.#hasLookups];
    const hasAny = parameterNames.length + values.length > 0 || hasDecryptedFiles || hasLookups;
    return hasAny ? { parameterNames, values, hasDecryptedFiles, hasLookups } : undefined;
  }
}

/** `request` with placeholders for its secret parameters and encrypted files, and with no Secret for `lookup` to find. */
export function buildPlaceholderRequest(
  request: RenderRequest,
  inputs: SecretInputs,
  replaceSecret: SecretReplacer,
): RenderRequest {
  const replace = (value: Json | undefined, name: string): Json | undefined => {
    if (inputs.parameterNames.some((secret) => isWithinPath(name, secret))) return replaceSecret(value);
    if (isList(value)) return value.map((item) => replace(item, name) ?? null);
    if (isMap(value)) {
      const entries = Object.entries(value).map(([key, item]) => [key, replace(item, name ? `${name}.${key}` : key)]);
      return Object.fromEntries(entries);
    }
    return inputs.values.includes(String(value)) ? replaceSecret(value) : value;
  };
  return {
    ...request,
    params: replace(request.params, '') as JsonMap,
    cluster: inputs.hasLookups ? { ...request.cluster, startProxy: undefined } : request.cluster,
    replaceSecret,
  };
}

/**
 * The error of a render that read secrets, without the text that `renderWithPlaceholders` does not reproduce. Of a
 * problem that it does not reproduce at all, only the code and the location are left.
 */
export async function reproduceError(
  { problems }: ValidationError,
  renderWithPlaceholders: () => Promise<unknown>,
): Promise<ValidationError> {
  // A limit's message quotes no value, and a second render would use the same resources again.
  const isLimit = ({ code }: Problem): boolean => code === 'LimitExceeded';
  const reproduced: Problem[] = [];
  if (!problems.every(isLimit)) await collectProblems(reproduced, renderWithPlaceholders);
  const reproduce = (problem: Problem): Problem => {
    const { code, at } = problem;
    const candidates = reproduced.filter(
      (other) => other.code === code && other.at?.file === at?.file && other.at?.line === at?.line,
    );
    for (const other of candidates.toSorted(
      (left, right) => Number(right.message === problem.message) - Number(left.message === problem.message),
    )) {
      const message = mergeMessages(problem.message, other.message);
      if (message !== undefined)
        return { ...problem, message, fix: mergeMessages(problem.fix, other.fix) ?? WITHHELD_FIX };
    }
    return {
      ...problem,
      message: `Rendering fails (${code}), and fails differently or not at all with placeholders for the app's secrets. The error is withheld, because it may quote one.`,
      fix: WITHHELD_FIX,
    };
  };
  return new ValidationError(...problems.map((problem) => (isLimit(problem) ? problem : reproduce(problem))));
}
