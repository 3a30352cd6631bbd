// Writes built objects as plain manifests, for a directory whose original files cannot be used as they are.
import { readManifests } from '../../api/files/manifests.ts';
import { formatKindName, getObjectRef, type KubeObject } from '../../api/object.ts';
import { isJsonEqual, type JsonMap } from '../../lib/json.ts';
import { diffObjects } from './diff-patch.ts';
import { mapStrings } from './inline-credentials.ts';
import type { SecretTokens } from './secret-tokens.ts';
import { encodeYaml, YAML_FILE } from './trees.ts';
import type { AppDraft, Files, Owner } from './types.ts';

interface EncryptedFile {
  readonly bytes: Uint8Array;
  readonly objects: readonly KubeObject[];
}

function listEncryptedFiles(inputs: Files): EncryptedFile[] {
  return [...inputs]
    .filter(([file, bytes]) => YAML_FILE.test(file) && /^sops:/m.test(Buffer.from(bytes).toString()))
    .filter(([, bytes]) => /^kind:/m.test(Buffer.from(bytes).toString()))
    .map(([file, bytes]) => ({ bytes, objects: readManifests(bytes, file).map(({ object }) => object) }));
}

/** The documents of one file share their SOPS metadata, and kustomize leaves it and the ciphertext alone. */
function isSameCiphertext(left: KubeObject, right: KubeObject): boolean {
  return isJsonEqual({ ...left, metadata: undefined }, { ...right, metadata: undefined });
}

/** An object with secret tokens becomes a template, and each token a parameter. */
export function generateFiles(
  tokens: SecretTokens,
  owner: Owner,
  objects: readonly KubeObject[],
  inputs: Files,
): Pick<AppDraft, 'source' | 'values' | 'patches'> {
  const files = new Map<string, Uint8Array>();
  const addFile = (directory: string, object: KubeObject, bytes: Uint8Array): void => {
    const name = tokens.replace(getObjectRef(object).name, ({ label }) => label);
    const stem = `${directory}${object.kind}-${name.replace(/[^\w.-]/g, '-').slice(0, 150)}`.toLowerCase();
    files.set(files.has(`${stem}.yaml`) ? `${stem}-${files.size}.yaml` : `${stem}.yaml`, bytes);
  };
  const parameterNames = new Map<string, string>();
  const toExpression = (text: string): string =>
    tokens.replace(
      text.replaceAll('${{', () => '$${{'),
      ({ label }, token) => {
        const base = label.replace(/\W/g, '_').replace(/^(?=\d)/, '_');
        const isTaken = parameterNames.values().some((name) => name === base);
        return `\${{ params.${parameterNames.getOrInsert(token, isTaken ? `${base}_${parameterNames.size}` : base)} }}`;
      },
    );

  // Rewriting an encrypted file would invalidate its MAC, so it is copied, and changes to its metadata become patches.
  const encrypted = objects.filter((object) => 'sops' in object);
  const originals: KubeObject[] = [];
  for (const { bytes, objects: own } of encrypted.length > 0 ? listEncryptedFiles(inputs) : []) {
    const [first] = own;
    if (!first || !encrypted.some((object) => isSameCiphertext(object, first))) continue;
    addFile('', first, bytes);
    originals.push(...own);
  }
  const results = originals.map((original) => encrypted.find((object) => isSameCiphertext(object, original)));
  for (const object of objects) {
    if (results.includes(object)) continue;
    const name = formatKindName(getObjectRef(object));
    const template = tokens.isContainedIn(object) ? mapStrings(object, toExpression) : undefined;
    if ('sops' in object) owner.problems.push(`${name} is encrypted and then patched. Add it to the app by hand.`);
    else if (tokens.isContainedIn(template)) owner.problems.push(`${name} has a secret variable in a key.`);
    else addFile(template ? 'templates/' : '', object, encodeYaml(template ?? object));
  }
  const values: JsonMap = Object.fromEntries([...parameterNames].map(([token, name]) => [name, token]));
  return { source: { kind: 'generated', files }, values, patches: diffObjects(originals, results) };
}
