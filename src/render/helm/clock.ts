import { replaceFunctions } from './template-tokens.ts';

/** Go's layout for RFC 3339. */
const TIME_LAYOUT = '2006-01-02T15:04:05Z07:00';

/** Makes each call of `now` in `template` return `nowMs` instead of the real time, one second later if `isAdvanced`. */
export function rewriteClock(template: Uint8Array, nowMs: number | undefined, isAdvanced = false): Uint8Array {
  if (nowMs === undefined && !isAdvanced) return template;
  const text = Buffer.from(template).toString('latin1');
  if (!text.includes('now')) return template;
  const time = nowMs === undefined ? 'now' : `((toDate "${TIME_LAYOUT}" "${new Date(nowMs).toISOString()}").Local)`;
  return Buffer.from(replaceFunctions(text, /^now$/, isAdvanced ? `(dateModify "1s" ${time})` : time), 'latin1');
}
