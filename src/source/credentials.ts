import { readFile } from 'node:fs/promises';
import { unescape as percentDecode } from 'node:querystring';
import { FAILSAFE_SCHEMA, loadAll, YAMLException } from 'js-yaml';
import * as z from 'zod';
import { decodeBytes } from '../api/files/text.ts';
import { getErrorMessage, type ValidationError } from '../api/problem.ts';
import { encodeBasicAuth } from '../lib/http-headers.ts';
import { getNestedField, isMap } from '../lib/json.ts';
import type { Redactor } from '../secrets/redactor.ts';
import { isLoopback } from './address.ts';
import { runCredentialHelper } from './credential-helper.ts';
import { createUnreachableError } from './errors.ts';

/** `secret` is a token, or a password if `username` is set. */
export interface Credential {
  readonly username?: string;
  readonly secret: string;
}

const text = z.string().trim().optional();
const nativeEntry = z.strictObject({ username: text, password: z.string().optional(), token: text });
const dockerEntry = z.object({ ...nativeEntry.shape, auth: text, identitytoken: text });
const DOCKER_HUB = /^https:\/\/(index\.|registry-1\.)?docker\.io$/;

/** Credentials by origin. The file is reread on each lookup, so a rotated Secret needs no restart. */
export class Credentials {
  readonly #file: string | undefined;
  readonly #redactor: Redactor;
  readonly #env: NodeJS.ProcessEnv;
  #loaded:
    | { readonly content: string; readonly document: unknown; readonly byOrigin: ReadonlyMap<string, Credential> }
    | undefined;

  constructor(file: string | undefined, redactor: Redactor, env: NodeJS.ProcessEnv = {}) {
    this.#env = env;
    this.#file = file;
    this.#redactor = redactor;
  }

  /** Finds the credential for `url`. Userinfo in `source`, the URL from package.yaml, applies only to that origin. */
  async find(url: URL, source: URL): Promise<Credential | undefined> {
    const upgraded = url.protocol === 'https:' && url.host === source.host;
    const embedded = url.origin === source.origin || upgraded ? parseUserinfo(source) : undefined;
    if (embedded) return this.#addToRedactor(embedded);
    const byOrigin = await this.#read();
    // An entry without a scheme means HTTPS. Plain HTTP needs an explicit http:// entry, except on loopback.
    return byOrigin?.get(normalizeOrigin(url)) ?? (isLoopback(url) ? byOrigin?.get(`https://${url.host}`) : undefined);
  }

  /** As `find`, and then from the Docker credential helper that the file names for the registry. */
  async findForRegistry(url: URL): Promise<Credential | undefined> {
    const stored = await this.find(url, url);
    if (stored) return stored;
    const credential = await runCredentialHelper(this.#loaded?.document, url.host, this.#env);
    return credential && this.#addToRedactor(credential);
  }

  async #read(): Promise<ReadonlyMap<string, Credential> | undefined> {
    const file = this.#file;
    if (file === undefined) return undefined;
    const content = await readFile(file).then(decodeBytes, (error: unknown) => {
      throw createFileError(file, `cannot be read (${getErrorMessage(error)})`);
    });
    if (content !== this.#loaded?.content) {
      const document = parseFile(content, file);
      const credentials = parseCredentials(document, file).map(
        ([origin, credential]) => [origin, this.#addToRedactor(credential)] as const,
      );
      this.#loaded = { content, document, byOrigin: new Map(credentials) };
    }
    return this.#loaded.byOrigin;
  }

  #addToRedactor(credential: Credential): Credential {
    // A username without a password, as in https://deploy@host, may be a token.
    this.#redactor.add([
      credential.secret || (credential.username ?? ''),
      `${credential.username ?? ''}:${credential.secret}`,
    ]);
    return credential;
  }
}

export function formatBasicAuthorization({ username = 'token', secret }: Credential): string {
  return encodeBasicAuth(username, secret);
}

export function formatAuthorization(credential: Credential): string {
  return credential.username === undefined ? `Bearer ${credential.secret}` : formatBasicAuthorization(credential);
}

function parseUserinfo({ username, password }: URL): Credential | undefined {
  return username || password ? { username: percentDecode(username), secret: percentDecode(password) } : undefined;
}

function normalizeOrigin({ origin }: URL): string {
  return DOCKER_HUB.test(origin) ? 'https://docker.io' : origin;
}

function parseCredentials(document: unknown, file: string): (readonly [string, Credential])[] {
  const hasHelper = ['credHelpers', 'credsStore'].some((key) => getNestedField(document, key) !== undefined);
  const auths = getNestedField(document, 'auths') ?? (hasHelper ? {} : undefined);
  const hosts = auths ?? document;
  if (!isMap(hosts)) throw createFileError(file, 'is not a map of hosts');
  return Object.entries(hosts).flatMap(([host, value], index) => {
    const address = host.replace(/^oci:\/\//, '');
    const url = URL.parse(address.includes('://') ? address : `https://${address}`);
    const entry = (auths ? dockerEntry : nativeEntry).safeParse(typeof value === 'string' ? { token: value } : value);
    const credential = entry.success ? toCredential(entry.data) : undefined;
    if (url && credential) return [[normalizeOrigin(url), credential] as const];
    // Docker writes an empty entry for each host that uses a credential helper.
    if (auths) return [];
    throw createFileError(file, `has an invalid host or credential in entry ${index + 1}`);
  });
}

function parseFile(content: string, file: string): unknown {
  try {
    return loadAll(content, { schema: FAILSAFE_SCHEMA })[0] || {};
  } catch (error) {
    // The parser's message is omitted because it quotes the file.
    const line = error instanceof YAMLException && error.mark ? ` at line ${error.mark.line + 1}` : '';
    throw createFileError(file, `is not valid YAML or JSON${line}`);
  }
}

function toCredential(entry: z.infer<typeof dockerEntry>): Credential | undefined {
  const [name, ...rest] = Buffer.from(entry.auth ?? '', 'base64')
    .toString()
    .split(':');
  const username = entry.username || name || undefined;
  const secret = entry.identitytoken || entry.token || (username && (entry.password || rest.join(':')));
  return secret ? { username, secret } : undefined;
}

function createFileError(file: string, reason: string): ValidationError {
  return createUnreachableError(
    `The credentials file ${file} ${reason}.`,
    'Write each host as `host: {token: ...}` or `host: {username: ..., password: ...}`, or use a Docker config.json.',
  );
}
