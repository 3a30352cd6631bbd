import type { KubeObject, Manifest } from '../../api/object.ts';
import { formatObjectKey, getObjectRef } from '../../api/object.ts';
import { collectProblems } from '../../api/problem.ts';
import { collectScalars, getNestedField, isList, isMap, type Json } from '../../lib/json.ts';
import type { RenderRequest, RenderResult, SecretInputs } from '../../render/index.ts';
import { buildPlaceholderRequest } from '../../render/index.ts';
import { extractDifference, listWords } from '../../secrets/placeholders.ts';
import type { PlanContext } from '../context/plan-context.ts';

/** A string, number or map key of a rendered object that depends on a secret. */
export interface DerivedValue {
  /** The dotted path of the field. It ends before a key that itself depends on a secret. */
  readonly field: string;
  /** One line of the value. */
  readonly text: string;
  /** The parts of `text` that come from the secret. */
  readonly fragments: readonly string[];
}

export interface ObjectTrace {
  /** The object as rendered with placeholders. Undefined if that render fails or lacks it. */
  readonly placeholderObject?: KubeObject;
  readonly values: readonly DerivedValue[];
}

/** Finds what a render made of its secrets. Nothing is rendered until the first call. */
export class SecretTracer {
  readonly #context: PlanContext;
  readonly #request: RenderRequest;
  readonly #manifests: readonly Manifest[];
  readonly #inputs: SecretInputs;
  #traces?: Promise<ReadonlyMap<KubeObject, ObjectTrace>>;
  #publicWords?: Promise<ReadonlySet<string>>;

  constructor(context: PlanContext, request: RenderRequest, rendered: RenderResult, inputs: SecretInputs) {
    this.#context = context;
    this.#request = request;
    this.#manifests = listManifests(rendered);
    this.#inputs = inputs;
  }

  /** By rendered object. It also registers the derived values with the app's redactor. */
  trace(): Promise<ReadonlyMap<KubeObject, ObjectTrace>> {
    this.#traces ??= this.#compareWithPlaceholders().catch((error) => {
      this.#traces = undefined;
      throw error;
    });
    return this.#traces;
  }

  /** Without a second render to compare with, every word that is in no public input may come from a secret. */
  async listUnexplainedValues(): Promise<DerivedValue[]> {
    const publicWords = await this.#listPublicWords();
    return this.#manifests.flatMap((manifest) => this.#findUnexplainedValues(manifest, publicWords));
  }

  async #compareWithPlaceholders(): Promise<ReadonlyMap<KubeObject, ObjectTrace>> {
    const { renderer, redactor } = this.#context;
    const rendered = await collectProblems([], () => renderer.renderWithPlaceholders(this.#request, this.#inputs));
    const counterparts = pairManifests(this.#manifests, rendered ? listManifests(rendered) : []);
    const traces = new Map<KubeObject, ObjectTrace>();
    for (const [index, manifest] of this.#manifests.entries()) {
      const placeholderObject = counterparts[index]?.object;
      const explain = placeholderObject && findUnexplainedWords(await this.#listPublicWords());
      const values = explain
        ? compareValues(manifest.object, placeholderObject, '', explain)
        : this.#findUnexplainedValues(manifest, await this.#listPublicWords());
      redactor.addCredential(values.flatMap(({ fragments }) => fragments));
      traces.set(manifest.object, { placeholderObject, values });
    }
    return traces;
  }

  #findUnexplainedValues({ object, at }: Manifest, publicWords: ReadonlySet<string>): DerivedValue[] {
    const { kind, templates } = this.#request.packageVersion;
    const readsParameters = kind === 'chart' || templates.some(({ file }) => file === at.file);
    // The other objects are copies of files. The redactor has their decrypted values as they are.
    return readsParameters && object.kind !== 'CustomResourceDefinition'
      ? compareValues(object, undefined, '', findUnexplainedWords(publicWords))
      : [];
  }

  #listPublicWords(): Promise<ReadonlySet<string>> {
    const list = async (): Promise<ReadonlySet<string>> => {
      const { packageVersion, app, cluster } = this.#request;
      const { params } = buildPlaceholderRequest(this.#request, this.#inputs, () => null);
      const patches = [...app.patches, ...packageVersion.patches.map(({ patch }) => patch)];
      const names = [
        app.name,
        app.releaseName,
        app.namespace,
        app.package,
        packageVersion.version,
        cluster.name,
        cluster.version,
      ];
      const words = listWords(`Helm ${names.join(' ')} ${listTexts([params, patches as unknown as Json]).join(' ')}`);
      return (await this.#context.renderer.listPackageWords(packageVersion)).union(new Set(words));
    };
    this.#publicWords ??= list();
    return this.#publicWords;
  }
}

function listManifests({ objects, hooks }: RenderResult): Manifest[] {
  return [...objects, ...hooks];
}

/** The keys and scalars of `value`. */
function listTexts(value: Json | undefined): string[] {
  if (isList(value)) return value.flatMap(listTexts);
  return isMap(value) ? [...Object.keys(value), ...Object.values(value).flatMap(listTexts)] : collectScalars(value);
}

/** Pairs by position if the kinds match, since a name may depend on a secret, and otherwise by name. */
function pairManifests(manifests: readonly Manifest[], others: readonly Manifest[]): readonly (Manifest | undefined)[] {
  const isAligned =
    manifests.length === others.length &&
    manifests.every(({ object }, index) => object.kind === others[index]?.object.kind);
  if (isAligned) return others;
  const getKey = ({ object }: Manifest): string => formatObjectKey(getObjectRef(object));
  const byKey = new Map(others.map((other) => [getKey(other), other]));
  return manifests.map((manifest) => byKey.get(getKey(manifest)));
}

function findUnexplainedWords(publicWords: ReadonlySet<string>): (text: string) => string[] {
  return (text) => listWords(text).filter((word) => !publicWords.has(word));
}

/** `findFragments` handles the text that `other` has no counterpart of. */
function compareValues(
  value: Json | undefined,
  other: Json | undefined,
  field: string,
  findFragments: (text: string) => string[],
): DerivedValue[] {
  if (value === other || value === undefined || value === null || typeof value === 'boolean') return [];
  if (isList(value))
    return value.flatMap((item, index) =>
      compareValues(item, isList(other) ? other[index] : undefined, field, findFragments),
    );
  if (isMap(value)) {
    return Object.entries(value).flatMap(([key, item]) => {
      const counterpart = getNestedField(other, key);
      const derivedKey = counterpart === undefined ? compareValues(key, undefined, field, findFragments) : [];
      const childField = derivedKey.length > 0 ? field : [field, key].filter(Boolean).join('.');
      return [...derivedKey, ...compareValues(item, counterpart, childField, findFragments)];
    });
  }
  const lines = String(value).split('\n');
  const otherLines = other === undefined || typeof other === 'object' ? [] : String(other).split('\n');
  const unchangedLines = new Set(otherLines);
  return lines.flatMap((text, index) => {
    if (unchangedLines.has(text)) return [];
    const counterpart = lines.length === otherLines.length ? otherLines[index] : undefined;
    const fragments = counterpart === undefined ? findFragments(text) : [extractDifference(text, counterpart)];
    return fragments.length > 0 ? { field, text, fragments } : [];
  });
}
