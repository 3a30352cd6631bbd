import { BlockList, isIP } from 'node:net';

/** Whether the host of `url` is an IP address in a CIDR range of `noProxy`. As in Go, host names are not resolved. */
export function isInNoProxyRange(url: string | URL, noProxy = ''): boolean {
  const ranges = new BlockList();
  for (const entry of noProxy.split(/[,\s]+/)) {
    const [, network = '', prefix] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
    if (isIP(network) === 4 && Number(prefix) <= 32) ranges.addSubnet(network, Number(prefix), 'ipv4');
    if (isIP(network) === 6 && Number(prefix) <= 128) ranges.addSubnet(network, Number(prefix), 'ipv6');
  }
  const address = new URL(url).hostname.replace(/^\[|\]$/g, '');
  return isIP(address) !== 0 && ranges.check(address, isIP(address) === 6 ? 'ipv6' : 'ipv4');
}
