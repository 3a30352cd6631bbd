import type { AppState } from '../../api/dashboard.ts';
import type { AppStatus } from '../../api/status.ts';
import { getAppState } from '../app-summary.ts';
import { getStatusFileName } from './names.ts';

/** Forges stop rendering Markdown at about 500 kB. */
const MAX_ROWS = 500;
const MAX_CELL_LENGTH = 200;
const PHASE_ORDER: readonly AppState[] = [
  'Failed',
  'Degraded',
  'Blocked',
  'Progressing',
  'Waiting',
  'Suspended',
  'Synced',
  'Removed',
];

export function truncateLine(text: string, maxLength: number): string {
  const line = text.replace(/[\p{Cc}\p{Cf}\s]+/gu, ' ').trim();
  return line.length > maxLength ? `${line.slice(0, maxLength - 1)}…` : line;
}

/** Escapes `text` so that it renders literally, without links, mentions or emoji. */
function escapeCell(text = ''): string {
  return truncateLine(text, MAX_CELL_LENGTH).replace(
    /[\\`*_[\]<>|&~$@#]|:(?=\S)|(?<=www)\./gi,
    (character) => `&#${character.charCodeAt(0)};`,
  );
}

function formatRow(status: AppStatus): string {
  const { app, installed, target, remaining, message } = status;
  const link = `[${escapeCell(app)}](${encodeURIComponent(getStatusFileName(app))})`;
  return `| ${[link, getAppState(status), escapeCell(installed), escapeCell(target), escapeCell(remaining.join(', ')), escapeCell(message)].join(' | ')} |`;
}

export function formatReadme(cluster: string, statuses: readonly AppStatus[], now: Date): Uint8Array {
  const groups = PHASE_ORDER.map((phase) => ({
    phase,
    apps: statuses.filter((status) => getAppState(status) === phase),
  }));
  const counts = groups.filter(({ apps }) => apps.length > 0).map(({ phase, apps }) => `${apps.length} ${phase}`);
  const sorted = groups.flatMap(({ apps }) => apps.sort((left, right) => (left.app < right.app ? -1 : 1)));
  const lines = [
    `# ${escapeCell(cluster)}`,
    '',
    `Updated ${now.toISOString().replace(/\.\d+/, '')} by Rungs. ${counts.join(', ') || 'No apps'}.`,
    '',
    '| App | Phase | Installed | Target | Remaining | Message |',
    '|---|---|---|---|---|---|',
    ...sorted.slice(0, MAX_ROWS).map(formatRow),
    ...(sorted.length > MAX_ROWS
      ? ['', `${sorted.length - MAX_ROWS} more apps each have a file in this directory.`]
      : []),
  ];
  return Buffer.from(`${lines.join('\n')}\n`);
}

/** The README stores the time because a shallow fetch of the shared branch has no per-cluster commit history. */
export function parseUpdateTime(readme: Uint8Array): string | undefined {
  return /^Updated (\S+Z) by Rungs/m.exec(new TextDecoder().decode(readme))?.[1];
}
