import type { KubeObject, ObjectRef } from '../../api/object.ts';
import { formatObjectKey, getObjectRef } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import type { Json, JsonMap } from '../../lib/json.ts';
import { collectScalars, getNestedField, isJsonEqual, isList, isMap, setNestedField } from '../../lib/json.ts';
import { MASK, Redactor } from '../../secrets/redactor.ts';

const CHANGED = '[redacted, changed]';

/** Digests and password hashes, except image digests, which reveal no secret. */
const HASH = /(?<!@sha\d{3}:)(?<![\da-f])[\da-f]{32,}|\$(?:2[abxy]?|apr1|[156]|argon2\w*)\$[\w./$=,+]+|\{SHA\}\S+/gi;
/** Keys whose values are often truncated digests. */
const HASH_KEY = /checksum|hash|digest|sha\d*(sum)?$/i;
const BASE64 = /[A-Za-z\d+/]{8,}={0,2}/g;
/** kustomize names a generated Secret after a digest of its content. */
const GENERATED_SUFFIX = /-([2456789bcdfghkmt]{10})$/;

/** Identifier fields. A Secret's `username: postgres` does not make the image `postgres` a secret. */
const NAMING_KEY =
  /^(apiVersion|apiGroups?|kind|name|namespace|image|key|type|path|resources|verbs|.*(Name|Path|Policy))$/;
const LABEL_MAPS = ['labels', 'matchLabels', 'selector', 'nodeSelector'];

type Pair = [before: Json | undefined, after: Json | undefined];

interface FieldLocation {
  /** The map keys that lead to the field, without list indexes. */
  readonly path: readonly string[];
  /** The field's key or, for an environment variable, its name. */
  readonly label: string;
  /** See `MaskOptions.untracedKeys`. */
  readonly isUntraced?: boolean;
}

const NAME_SEPARATOR = /\.?(?:[^\w.:-]|$)/;

const ROOT: FieldLocation = { path: [], label: '' };

export interface MaskOptions {
  /** Every object of the app that the output may contain or name. */
  readonly refs?: readonly ObjectRef[];
  /** Masked as substrings at any length, whereas the redactor skips short values inside longer text. */
  readonly anywhere?: readonly (Json | undefined)[];
  /** Masked only where they equal a whole value or a whole line. */
  readonly whole?: readonly (Json | undefined)[];
  /** Tracing has masked the secret parameters already, so a name or key that equals a secret is a coincidence. */
  readonly traced?: boolean;
  /** The parts that come from a secret, by object name. */
  readonly derivedNames?: ReadonlyMap<string, readonly string[]>;
  /** The values of secret parameters. A name that contains one is masked, even if no template put it there. */
  readonly parameterValues?: readonly string[];
  /** The keys of the live objects that may hold unknown secrets. Each string that a diff removes from one is masked. */
  readonly untracedKeys?: ReadonlySet<string>;
}

export function maskSubstrings(text: string, secrets: readonly string[]): string {
  if (secrets.length === 0) return text;
  const parts = secrets.reduce((split, secret) => split.flatMap((part) => part.split(secret)), text.split(MASK));
  return parts.join(MASK);
}

/** Broader than `isSecret`: a typo in the case of `kind` or in `apiVersion` must not expose the data. */
function mayBeSecret({ kind }: { readonly kind: string }): boolean {
  return kind.toLowerCase() === 'secret';
}

function isName({ path }: FieldLocation): boolean {
  const [parent = '', key = ''] = [path.at(-2), path.at(-1)];
  if (parent === 'data' || parent === 'annotations') return false;
  return NAMING_KEY.test(key) || LABEL_MAPS.includes(parent) || path.includes('openAPIV3Schema');
}

/** Masks one app's secrets in its objects. A diff of masked objects still shows which secret changed. */
export class Mask {
  readonly #redactor: Redactor;
  readonly #parameterRedactor = new Redactor();
  readonly #anywhere: readonly string[];
  readonly #whole: ReadonlySet<string>;
  readonly #suffixes: readonly string[];
  readonly #traced: boolean;
  readonly #hasSecrets: boolean;
  readonly #derivedNames: MaskOptions['derivedNames'];
  readonly #untracedKeys?: ReadonlySet<string>;

  constructor(
    redactor: Redactor,
    { refs = [], anywhere = [], whole = [], traced = false, untracedKeys, derivedNames, parameterValues }: MaskOptions,
  ) {
    const secrets = refs.filter(mayBeSecret);
    this.#redactor = redactor;
    this.#parameterRedactor.addCredential(parameterValues);
    this.#anywhere = [...new Set(anywhere.flatMap((value) => collectScalars(value)))].sort(
      (left, right) => right.length - left.length,
    );
    this.#whole = new Set(whole.flatMap((value) => collectScalars(value)));
    this.#suffixes = [...new Set(secrets.flatMap(({ name }) => GENERATED_SUFFIX.exec(name)?.[1] ?? []))];
    this.#traced = traced;
    this.#derivedNames = derivedNames;
    this.#untracedKeys = untracedKeys;
    this.#hasSecrets = secrets.length + this.#anywhere.length + this.#whole.size > 0;
    redactor.add(this.#suffixes);
  }

  /**
   * Masks only a content-hash suffix, `parameterValues` and what was traced to a secret, since a Secret's value often
   * equals the name of its app. `text` is a name, or contains names as in `Kind/name`.
   */
  maskName(text: string): string {
    return this.#parameterRedactor.redact(this.#maskDerivedName(text));
  }

  #maskDerivedName(text: string): string {
    const fragments = [text, ...text.split(NAME_SEPARATOR)].flatMap((name) => this.#derivedNames?.get(name) ?? []);
    return maskSubstrings(text, [...fragments, ...this.#suffixes]);
  }

  maskRef(ref: ObjectRef): ObjectRef {
    return { ...ref, namespace: this.maskName(ref.namespace), name: this.maskName(ref.name) };
  }

  /** For a name that no render has traced, such as one that a controller chose, or text that contains one. */
  maskUntracedName(name: string): string {
    // Parameter values come last, since masking one would hide a longer secret that contains it from the redactor.
    return this.#parameterRedactor.redact(this.#redactor.redact(this.#maskDerivedName(name)));
  }

  maskUntracedRef(ref: ObjectRef): ObjectRef {
    return { ...this.maskRef(ref), name: this.maskUntracedName(ref.name) };
  }

  /** For text that may be a key or a value in its object, such as the name of a field in a schema. */
  maskText(text: string): string {
    return this.#maskString(this.#maskKey(text), '');
  }

  /** `fix` never quotes a value, but it may name an object. */
  maskProblem(problem: Problem): Problem {
    return { ...problem, message: this.#redactor.redact(problem.message), fix: this.maskName(problem.fix) };
  }

  maskObject(object: KubeObject): KubeObject {
    return this.maskPair(undefined, object)[1] as KubeObject;
  }

  maskPair(before: KubeObject | undefined, after: KubeObject): Pair {
    const isUntraced = this.#untracedKeys?.has(formatObjectKey(getObjectRef(after)));
    if (!mayBeSecret(after)) return this.#maskValues(before, after, { ...ROOT, isUntraced });
    const [maskedBefore, maskedAfter] = this.#maskValues(before && omitSecretData(before), omitSecretData(after), ROOT);
    const [dataBefore, dataAfter] = [before && getSecretData(before), getSecretData(after)];
    const withData = (rest: Json | undefined, data: JsonMap, other?: JsonMap): JsonMap => {
      const hidden = Object.keys(data).map((key) => [key, (other?.[key] ?? data[key]) === data[key] ? MASK : CHANGED]);
      return { ...(rest as JsonMap), ...(hidden.length > 0 && { data: Object.fromEntries(hidden) }) };
    };
    return [dataBefore && withData(maskedBefore, dataBefore), withData(maskedAfter, dataAfter, dataBefore)];
  }

  /** If a field is secret on one side of the diff, it is masked on both. */
  #maskValues(before: Json | undefined, after: Json | undefined, location: FieldLocation): Pair {
    if (isMap(before) || isMap(after) || isList(before) || isList(after))
      return this.#maskContainers(before, after, location);
    const same = isJsonEqual(before, after);
    const maskedBefore = this.#maskScalar(before, location);
    const maskedAfter = same ? maskedBefore : this.#maskScalar(after, location);
    const isRemoved = !same && typeof before === 'string' && !NAMING_KEY.test(location.label);
    // A known secret in `before` does not show that the rest of it is safe, so the whole string is masked.
    if (location.isUntraced && isRemoved)
      return [MASK, maskedAfter === after ? after : String(maskedAfter).replace(MASK, CHANGED)];
    if (same || before === undefined || after === undefined || (maskedBefore === before && maskedAfter === after))
      return [maskedBefore, maskedAfter];
    if (maskedBefore === before || maskedAfter === after) return [MASK, CHANGED];
    return [maskedBefore, maskedBefore === maskedAfter ? String(maskedAfter).replace(MASK, CHANGED) : maskedAfter];
  }

  #maskContainers(before: Json | undefined, after: Json | undefined, location: FieldLocation): Pair {
    const isSameType = isMap(before) === isMap(after) && isList(before) === isList(after);
    if (!isSameType && before !== undefined && after !== undefined) {
      return [this.#maskValues(before, undefined, location)[0], this.#maskValues(undefined, after, location)[1]];
    }
    const [left, right] = [indexChildren(before), indexChildren(after)];
    const pairs = new Map<string, Pair>();
    // The name of an environment variable is the key of its value.
    const label = (name: string): string => (name === 'value' ? String(getNestedField(after ?? before, 'name')) : name);
    for (const name of new Set([...left.keys(), ...right.keys()])) {
      const path = isList(after ?? before) ? location.path : [...location.path, name];
      pairs.set(name, this.#maskValues(left.get(name), right.get(name), { ...location, path, label: label(name) }));
    }
    const rebuild = (original: Json | undefined, children: Map<string, unknown>, side: 0 | 1): Json | undefined => {
      if (original === undefined) return undefined;
      const entries = [...children.keys()].map((name) => [name, pairs.get(name)?.[side] ?? null] as const);
      if (isList(original)) return entries.map(([, value]) => value);
      return Object.fromEntries(entries.map(([name, value]) => [this.#maskKey(name), value]));
    };
    return [rebuild(before, left, 0), rebuild(after, right, 1)];
  }

  #maskKey(key: string): string {
    if (this.#traced) return this.maskName(key);
    return this.#whole.has(key) ? MASK : this.#redactor.redact(key);
  }

  #maskScalar(value: Json | undefined, location: FieldLocation): Json | undefined {
    if (value === undefined || value === null || typeof value === 'boolean') return value;
    const text = String(value);
    const masked = this.#traced && isName(location) ? this.maskName(text) : this.#maskString(text, location.label);
    return masked === text ? value : masked;
  }

  #maskString(original: string, label: string): string {
    if (this.#whole.has(original)) return MASK;
    const text =
      this.#whole.size > 0 ? original.replace(/[^\n]+/g, (line) => (this.#whole.has(line) ? MASK : line)) : original;
    // A chart's checksum annotation remains when a patch removes the Secret.
    if (!this.#hasSecrets)
      return /secret/i.test(label) ? this.#redactText(text).replace(HASH, MASK) : this.#redactText(text);
    if (HASH_KEY.test(label) && /^[\w+/=-]{6,}$/.test(text) && /\d/.test(text)) return MASK;
    return this.#redactText(text)
      .replace(HASH, MASK)
      .replace(BASE64, (word) => {
        const decoded = Buffer.from(word, 'base64').toString();
        return decoded.includes('\uFFFD') || this.#redactText(decoded) === decoded ? word : MASK;
      });
  }

  #redactText(text: string): string {
    return maskSubstrings(this.#redactor.redact(text), this.#anywhere);
  }
}

/** Indexes list items by `name` if the names are unique, so that an insertion does not shift the pairs. */
function indexChildren(value: Json | undefined): Map<string, Json | undefined> {
  if (isMap(value)) return new Map(Object.entries(value).filter(([, child]) => child !== undefined));
  if (!isList(value)) return new Map();
  const named = new Map(value.map((item, index) => [`[${getNestedField(item, 'name') ?? index}]`, item]));
  return named.size === value.length ? named : new Map(value.map((item, index) => [`[${index}]`, item]));
}

function omitSecretData(secret: KubeObject): JsonMap {
  return setNestedField(setNestedField(secret, ['data'], undefined), ['stringData'], undefined);
}

function getSecretData({ data, stringData }: KubeObject): JsonMap {
  return { ...(isMap(data) ? data : {}), ...(isMap(stringData) ? stringData : {}) };
}
