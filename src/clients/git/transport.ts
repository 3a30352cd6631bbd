export type Service = 'git-upload-pack' | 'git-receive-pack';
export type ProtocolVersion = 0 | 2;

/** The `Git-Protocol` header or `GIT_PROTOCOL` variable that requests version 2. */
export const V2_PARAMETER = 'version=2';

export const MAX_RESPONSE_BYTES = 2 ** 30;
export const TOO_LARGE = 'it sent more than 1 GiB. Keep the manifests in a smaller repository.';

/** The total timeout of one request, in addition to the idle timeout. */
export const DEADLINE_MS = 15 * 60_000;

/** Exchanges complete messages of the git wire protocol. Every failure is a FatalError. */
export interface Transport {
  /** The remote's capabilities as pkt-lines: of version 2 if it supports that, else of version 0 with all its refs. */
  advertise(): Promise<Buffer>;
  exchange(service: Service, request: Buffer, version?: ProtocolVersion): Promise<Buffer>;
  close(): Promise<void>;
}
