// Git wire protocol version 2, whose ls-refs command lists only the requested refs. isomorphic-git fetches with version
// 0 only, so its request and the response are converted.
import { encodePktLine, FLUSH, iteratePktLines } from './pkt-line.ts';

const DELIMITER = '0001';

export interface ListedRef {
  readonly ref: string;
  readonly oid: string;
  /** The ref that a symbolic ref points to. */
  readonly target?: string;
  /** The commit of an annotated tag. */
  readonly peeled?: string;
}

function encodeCommand(command: string, args: readonly string[]): Buffer {
  const encodeLine = (line: string): string => encodePktLine(`${line}\n`);
  return Buffer.from(encodeLine(`command=${command}`) + DELIMITER + args.map(encodeLine).join('') + FLUSH);
}

export function isV2Advertisement(bytes: Buffer): boolean {
  const [first] = iteratePktLines(bytes);
  return first?.line.toString().trimEnd() === 'version 2';
}

/** Returns the version 0 capabilities that are equivalent to a version 2 advertisement. */
export function convertCapabilities(advertised: readonly Buffer[]): string[] {
  const lines = advertised.map((line) => line.toString().trimEnd());
  const fetchFeatures = lines.find((line) => line.startsWith('fetch='))?.split(/[= ]/) ?? [];
  return [
    ...['side-band-64k', 'ofs-delta'],
    ...['shallow', 'filter'].filter((feature) => fetchFeatures.includes(feature)),
    ...lines.filter((line) => line.startsWith('object-format=')),
  ];
}

/** Leaves out the refs that forges keep for pull requests, which can outnumber branches by thousands. */
export function encodeListRefsRequest(): Buffer {
  const prefixes = ['HEAD', 'refs/heads/', 'refs/tags/'].map((prefix) => `ref-prefix ${prefix}`);
  return encodeCommand('ls-refs', ['peel', 'symrefs', ...prefixes]);
}

export function parseListedRef(line: Buffer): ListedRef {
  const [oid = '', ref = '', ...attributes] = line.toString().replace(/\n$/, '').split(' ');
  const getAttribute = (prefix: string): string | undefined =>
    attributes.find((attribute) => attribute.startsWith(prefix))?.slice(prefix.length);
  return { ref, oid, target: getAttribute('symref-target:'), peeled: getAttribute('peeled:') };
}

/** The arguments are the lines of version 0, without the capabilities that follow the first `want`. */
export function convertFetchRequest(request: Buffer): Buffer {
  const args = iteratePktLines(request).map(({ line }) => line.toString().trimEnd().split(' ', 2).join(' '));
  return encodeCommand('fetch', ['ofs-delta', 'no-progress', ...args]);
}

/** Returns a version 0 response, or undefined if `response` has no packfile section. */
export function convertFetchResponse(response: Buffer): Buffer | undefined {
  let shallowUpdate = '';
  for (const { line, end } of iteratePktLines(response)) {
    const text = line.toString().trimEnd();
    if (/^(un)?shallow /.test(text)) shallowUpdate += encodePktLine(`${text}\n`);
    if (text === 'packfile')
      return Buffer.concat([Buffer.from(shallowUpdate + encodePktLine('NAK\n')), response.subarray(end)]);
  }
  return undefined;
}
