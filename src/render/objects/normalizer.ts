import { formatKindName, getObjectRef, isSecret, type KubeObject, type Manifest } from '../../api/object.ts';
import { ValidationError } from '../../api/problem.ts';
import { isMap, type Json, type JsonMap, setNestedField } from '../../lib/json.ts';
import type { OutputMeter } from '../common/output-size.ts';
import { mergeDuplicateItems } from './duplicates.ts';
import { removeNulls } from './nulls.ts';

/** Server-populated fields, which manifests exported from a cluster still contain. */
const SERVER_FIELDS = [
  ['status'],
  ['metadata', 'creationTimestamp'],
  ['metadata', 'uid'],
  ['metadata', 'resourceVersion'],
  ['metadata', 'generation'],
  ['metadata', 'selfLink'],
  ['metadata', 'managedFields'],
  ['metadata', 'annotations', 'kubectl.kubernetes.io/last-applied-configuration'],
];

/** Converts objects to the form in which they are applied. Memoized: the same input returns the same instance. */
export class Normalizer {
  readonly #cleaned = new WeakMap<KubeObject, { definition: KubeObject | undefined; cleaned: KubeObject }>();
  readonly #lastNamespaced = new WeakMap<KubeObject, KubeObject>();

  /**
   * `namespace` is the default namespace, or undefined for a cluster-scoped kind. `definition` is the kind's CRD, if
   * known.
   */
  normalize(
    manifest: Manifest,
    namespace: string | undefined,
    definition: KubeObject | undefined,
    meter: OutputMeter,
  ): Manifest {
    const cached = this.#cleaned.get(manifest.object);
    const cleaned =
      cached && cached.definition === definition ? cached.cleaned : cleanObject(manifest, definition, meter);
    this.#cleaned.set(manifest.object, { definition, cleaned });
    const object = this.#setNamespace(cleaned, namespace && (cleaned.metadata.namespace || namespace));
    return object === manifest.object ? manifest : { object, at: manifest.at };
  }

  #setNamespace(object: KubeObject, namespace: string | undefined): KubeObject {
    if (object.metadata.namespace === namespace) return object;
    const last = this.#lastNamespaced.get(object);
    if (last && last.metadata.namespace === namespace) return last;
    const namespaced = setNestedField(object, ['metadata', 'namespace'], namespace);
    this.#lastNamespaced.set(object, namespaced);
    return namespaced;
  }
}

function cleanObject({ object, at }: Manifest, definition: KubeObject | undefined, meter: OutputMeter): KubeObject {
  const stripped = SERVER_FIELDS.reduce((rest, field) => setNestedField(rest, field, undefined), object);
  const cleaned = mergeDuplicateItems(removeNulls(stripped, definition), meter);
  return isSecret(cleaned) ? encodeSecretData({ object: cleaned, at }) : cleaned;
}

/** The server stores `stringData` as `data`, so only `data` can be compared with what is live. */
function encodeSecretData({ object, at }: Manifest): KubeObject {
  const { stringData, data, ...rest } = object;
  if (stringData === undefined && data === undefined) return object;
  const createTypeError = (field: string): ValidationError =>
    new ValidationError({
      code: 'InvalidManifest',
      at,
      message: `${formatKindName(getObjectRef(object))} has a non-string value in ${field}.`,
      fix: 'Write each entry as `key: "value"`, with the quotes.',
    });
  const encodeEntries = (
    field: string,
    map: Json | undefined,
    encode: (text: string) => string,
  ): [string, string][] => {
    if (map !== undefined && !isMap(map)) throw createTypeError(field);
    return Object.entries(map ?? {}).map(([key, text]) => {
      if (typeof text !== 'string') throw createTypeError(`${field}.${key}`);
      return [key, encode(text)];
    });
  };
  const encoded: JsonMap = Object.fromEntries([
    ...encodeEntries('data', data, (text) => text.replace(/[\r\n]/g, '')),
    ...encodeEntries('stringData', stringData, (text) => Buffer.from(text).toString('base64')),
  ]);
  return { ...rest, data: encoded } as KubeObject;
}
