import { fetch, type HttpClient, listServerRefs, readCommit } from 'isomorphic-git';
import { FatalError, getErrorMessage } from '../../api/problem.ts';
import { encodePktLine, FLUSH, iteratePktLines, readSection, toSingleLine } from './pkt-line.ts';
import {
  convertCapabilities,
  convertFetchRequest,
  convertFetchResponse,
  encodeListRefsRequest,
  isV2Advertisement,
  type ListedRef,
  parseListedRef,
} from './protocol-v2.ts';
import type { ObjectStore } from './store.ts';
import type { ProtocolVersion, Transport } from './transport.ts';
import { PushRejectedError, type Refs } from './types.ts';

/**
 * isomorphic-git accepts only HTTP URLs. It gets this placeholder, and an HTTP client that forwards to the Transport.
 */
const BRIDGE_URL = 'http://bridge.invalid/repository';
const FETCH_REF = 'refs/heads/fetch';
const NO_COMMIT = '0'.repeat(40);

/** The remote refused a `want`: the object does not exist, or no ref points directly to it. */
export class ObjectNotOfferedError extends FatalError {}

interface FetchRequest {
  readonly want: string;
  /** A commit already in the store, for an incremental fetch. */
  readonly have?: string;
  readonly depth?: number;
  /** Omits trees and blobs, if the remote supports filters. */
  readonly commitsOnly?: boolean;
}

function createBridgeClient(refs: Buffer, exchange?: (request: Buffer) => Promise<Buffer>): HttpClient {
  const header = Buffer.from(encodePktLine('# service=git-upload-pack\n') + FLUSH);
  return {
    async request({ url, method, body }) {
      const chunks: Uint8Array[] = [];
      for await (const chunk of body ?? []) chunks.push(chunk);
      const response =
        method === 'POST' && exchange ? await exchange(Buffer.concat(chunks)) : Buffer.concat([header, refs]);
      const headers = { 'content-type': 'application/x-git-upload-pack-advertisement' };
      return { url, statusCode: 200, statusMessage: 'OK', headers, body: yieldOnce(response) };
    },
  };
}

async function* yieldOnce(bytes: Uint8Array): AsyncIterableIterator<Uint8Array> {
  yield bytes;
}

/** isomorphic-git has no option for a filter. */
function addTreeFilter(request: Buffer): Buffer {
  const { lines, rest } = readSection(request);
  const [first = '', ...others] = lines.map((line) => line.toString().trimEnd());
  const wants = [`${first} filter`, ...others, 'filter tree:0'].map((line) => encodePktLine(`${line}\n`));
  return Buffer.from(wants.join('') + FLUSH + (rest ?? ''));
}

/** Returns the message on side-band 3. git's is generic, and the cause precedes it among the progress on side-band 2. */
function readSidebandError(response: Buffer): string | undefined {
  const lines = iteratePktLines(response)
    .map(({ line }) => line)
    .toArray();
  const failure = readSideband(lines, 3).toString();
  if (!failure) return undefined;
  const causes =
    readSideband(lines, 2)
      .toString()
      .match(/^(error|fatal): .*/gm) ?? [];
  return [...causes.slice(-2), failure].join('; ');
}

function readSideband(lines: readonly Buffer[], ...bands: number[]): Buffer {
  return Buffer.concat(lines.filter((line) => bands.includes(line[0] ?? 0)).map((line) => line.subarray(1)));
}

/** Lists refs, fetches and pushes over a Transport. */
export class Remote {
  readonly #transport: Transport;
  /** The URL for messages, without credentials. */
  readonly displayUrl: string;
  /** In the terms of protocol version 0. */
  #capabilities: readonly string[] | undefined;
  #version: ProtocolVersion = 0;

  constructor(transport: Transport, displayUrl: string) {
    this.#transport = transport;
    this.displayUrl = displayUrl;
  }

  /** Whether the remote serves any reachable commit by oid, so that a refusal means that the commit is gone. */
  get offersOldCommits(): boolean {
    return this.#capabilities?.includes('allow-reachable-sha1-in-want') ?? false;
  }

  async refs(): Promise<Refs> {
    const listed = await this.#listAllRefs();
    const selectRefs = (prefix: string, peel: boolean): Map<string, string> =>
      new Map(
        listed
          .filter(({ ref }) => ref.startsWith(prefix))
          .map(({ ref, oid, peeled }) => [ref.slice(prefix.length), (peel && peeled) || oid]),
      );
    const head = listed.find(({ ref }) => ref === 'HEAD')?.target?.replace(/^refs\/heads\//, '');
    const tags = selectRefs('refs/tags/', true);
    return { head, branches: selectRefs('refs/heads/', false), tags, tagObjects: selectRefs('refs/tags/', false) };
  }

  /**
   * Gives isomorphic-git a synthetic advertisement that contains only `want`. This saves a request, fetches exactly the
   * listed commit, and works if the remote's HEAD points to no branch.
   */
  async fetch(store: ObjectStore, { want, have, depth, commitsOnly }: FetchRequest): Promise<void> {
    if (this.#capabilities === undefined) await this.refs();
    const offered = (this.#capabilities ?? []).filter((capability) => !capability.startsWith('symref='));
    const refs =
      encodePktLine(`${want} HEAD\0${offered.join(' ')} symref=HEAD:${FETCH_REF}\n`) +
      encodePktLine(`${want} ${FETCH_REF}\n`);
    const http = createBridgeClient(Buffer.from(refs + FLUSH), (request) =>
      this.#requestPack(commitsOnly && offered.includes('filter') ? addTreeFilter(request) : request),
    );
    const shallow = offered.includes('shallow') ? depth : undefined;
    try {
      await store.extend(async (directory) => {
        const target = { url: BRIDGE_URL, ref: have ?? FETCH_REF, remoteRef: FETCH_REF, singleBranch: true };
        await fetch({ ...directory, ...target, http, depth: shallow });
        // The first read from a pack verifies its checksum.
        await readCommit({ ...directory, oid: want });
      });
    } catch (error) {
      throw error instanceof FatalError ? error : this.#createReadError(`the fetch failed: ${getErrorMessage(error)}`);
    }
  }

  /**
   * Updates `branch` only if it is still at `parent`, which the remote checks atomically. isomorphic-git's push would
   * list the refs again and traverse both trees to find the few new objects.
   */
  async push(branch: string, parent: string | undefined, commit: string, pack: Buffer): Promise<void> {
    const ref = `refs/heads/${branch}`;
    const command = encodePktLine(`${parent ?? NO_COMMIT} ${commit} ${ref}\0 report-status side-band-64k\n`) + FLUSH;
    const response = await this.#transport.exchange('git-receive-pack', Buffer.concat([Buffer.from(command), pack]));
    const { lines } = readSection(response);
    const reported = readSideband(lines, 1).length > 0 ? readSection(readSideband(lines, 1)).lines : lines;
    const report = reported.map((line) => line.toString().trim());
    if (report.includes(`ok ${ref}`)) return;
    const reasons = report.filter((line) => line !== 'unpack ok').map((line) => line.replace(`ng ${ref} `, ''));
    const cause =
      toSingleLine([...reasons, readSideband(lines, 2, 3).toString()].filter(Boolean).join(': ')) || 'no reason given';
    throw new PushRejectedError(
      `${this.displayUrl} rejected the push to ${branch}: ${cause}. Allow these credentials to push to that branch.`,
    );
  }

  close(): Promise<void> {
    return this.#transport.close();
  }

  async #listAllRefs(): Promise<readonly ListedRef[]> {
    const advertised = await this.#transport.advertise();
    const lines = this.#readListing(advertised);
    const isV2 = isV2Advertisement(advertised);
    this.#version = isV2 ? 2 : 0;
    this.#capabilities = isV2
      ? convertCapabilities(lines)
      : (lines[0]?.toString().trimEnd().split('\0')[1]?.split(' ') ?? []);
    if (this.#capabilities.includes('object-format=sha256')) {
      throw new FatalError(
        `${this.displayUrl} uses SHA-256 object names, which are not supported. Use a SHA-1 repository.`,
      );
    }
    if (isV2) {
      const response = await this.#transport.exchange('git-upload-pack', encodeListRefsRequest(), 2);
      return this.#readListing(response).map(parseListedRef);
    }
    const options = { url: BRIDGE_URL, protocolVersion: 1, symrefs: true, peelTags: true } as const;
    return listServerRefs({ ...options, http: createBridgeClient(advertised) }).catch((error: unknown) => {
      throw this.#createReadError(getErrorMessage(error));
    });
  }

  #readListing(response: Buffer): Buffer[] {
    const { lines, rest } = readSection(response);
    const failure = lines.find((line) => line.toString('latin1', 0, 4) === 'ERR ');
    if (failure) throw this.#createReadError(failure.toString('utf8', 4));
    // A truncated list would make branches appear deleted.
    if (rest === undefined) throw this.#createReadError('its list of refs was cut short');
    return lines;
  }

  /** `request` and the result are in protocol version 0. */
  async #requestPack(request: Buffer): Promise<Buffer> {
    const version = this.#version;
    const converted = version === 2 ? convertFetchRequest(request) : request;
    const response = await this.#transport.exchange('git-upload-pack', converted, version);
    if (response.toString('latin1', 4, 8) === 'ERR ')
      throw new ObjectNotOfferedError(this.#createReadError(response.toString('utf8', 8)).message);
    const failure = readSidebandError(response);
    if (failure) throw this.#createReadError(failure);
    const result = version === 2 ? convertFetchResponse(response) : response;
    if (!result) throw this.#createReadError('its response has no pack');
    return result;
  }

  #createReadError(cause: string): FatalError {
    return new FatalError(
      `Cannot read ${this.displayUrl}: ${toSingleLine(cause)}. Check the repository, or try again.`,
    );
  }
}
