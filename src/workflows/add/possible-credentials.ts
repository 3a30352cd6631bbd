// A credential in git cannot be taken back, while a needless `secretRef` is one line to edit. So this errs towards yes.
import type { LiveObject } from '../../kube/index.ts';
import { getNestedMap, type JsonMap } from '../../lib/json.ts';
import { listUserValues, type UserValue } from '../../render/index.ts';
import { looksLikeCredential, looksRandom } from '../../secrets/credential-names.ts';
import { listEmbeddedCredentials } from '../../secrets/encodings.ts';

const SUSPECT_KEY =
  /key|secret|token|pass|pwd|auth(?!or)|cred|salt|dsn|seed|cookie|licen[sc]e|jwt|bearer|private|connection[-_]?string|(^|[-_])pin$/i;
/** Every value under such a key is suspect, whatever its own key. */
const SUSPECT_PARENT = /(secret|credential|password|token|key)s$|^(secret(Env|Data|Vars)\w*|stringData)$/i;
/** Keys of settings about a credential, and of label keys. */
const SETTING_KEY =
  /existing|pull[-_]?secrets?$|(topology|label|taint|configMap)Key$|(name|ref|duration|helper|file|path|type|mode|method|provider|policy|class|algorithm|size|ttl|timeout|enabled)s?$/i;
/** Under such a key, as in `secretKeyRef`, `key` names an entry of another object. */
const REFERENCE_PARENT = /[a-z]Ref$/;
const LABEL_SELECTOR_KEY = /^(tolerations|match(Expressions|Labels|Fields)|nodeSelector|\w*[lL]abels)$/;
/** Keys whose values look random and are public. */
const PUBLIC_ID_KEY = /(tag|digest|sha\d*|checksum|version|revision|commit|image|repository|registry|host|name)s?$/i;

function hasRandomWord(text: string): boolean {
  return text.split(/[^\w+=-]/).some(looksRandom) || looksRandom(text);
}

function mayBeCredential({ key, path, text }: UserValue, isString: boolean): boolean {
  if (looksLikeCredential(key, isString ? text : Number(text))) return true;
  // A `secretRef` yields a string, which could change how a chart renders a number.
  if (!isString) return false;
  if (listEmbeddedCredentials(text).length > 0 && !PUBLIC_ID_KEY.test(key)) return true;
  const parents = path.slice(0, -1).map(String);
  if (SETTING_KEY.test(key) || parents.some((parent) => LABEL_SELECTOR_KEY.test(parent))) return false;
  if (key === 'key' && REFERENCE_PARENT.test(parents.at(-1) ?? '')) return hasRandomWord(text);
  if (SUSPECT_KEY.test(key) || parents.some((parent) => SUSPECT_PARENT.test(parent))) return true;
  return !PUBLIC_ID_KEY.test(key) && hasRandomWord(text);
}

/** The release values that may be credentials. The name of one of `secrets`, or of a key in one, is a reference. */
export function listPossibleCredentials(
  values: JsonMap,
  secrets: readonly LiveObject[],
  isString: (value: UserValue) => boolean,
): UserValue[] {
  const references = new Set(
    secrets.flatMap((secret) => [secret.metadata.name, ...Object.keys(getNestedMap(secret, 'data'))]),
  );
  const isReference = ({ key, text }: UserValue): boolean => references.has(text) && /(secret|key)s?$/i.test(key);
  return listUserValues(values).filter((value) => mayBeCredential(value, isString(value)) && !isReference(value));
}
