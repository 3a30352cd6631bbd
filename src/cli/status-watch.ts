import { canonicalJson } from '../lib/json.ts';
import {
  type Fleet,
  type FleetEntry,
  formatChange,
  formatPhaseCounts,
  type StatusView,
  stripControlCharacters,
} from '../reporting/index.ts';
import { printError } from './output.ts';

const REDRAW_MS = 200;
const CLEAR_SCREEN = '\x1b[H\x1b[J';

export interface StatusFormatter {
  /** Returns undefined for an entry that the command's arguments filter out. */
  select(entry: FleetEntry): StatusView | undefined;
  format(statuses: readonly StatusView[]): string;
}

/** Redraws the screen on each change, truncated to the terminal size. */
function watchOnTerminal(fleet: Fleet, view: StatusFormatter): void {
  const { stdout } = process;
  const draw = (): void => {
    const statuses = fleet.list().flatMap((entry) => view.select(entry) ?? []);
    const { source, errors } = fleet.state;
    const text = [`${formatPhaseCounts(statuses)} · ${source}`, ...errors, '', view.format(statuses)].join('\n');
    const lines = stripControlCharacters(text).split('\n');
    const maxRows = Math.max(2, (stdout.rows || 24) - 1);
    const shown =
      lines.length > maxRows ? [...lines.slice(0, maxRows - 1), `… ${lines.length - maxRows + 1} more lines`] : lines;
    stdout.write(`${CLEAR_SCREEN}${shown.map((line) => line.slice(0, stdout.columns || 80)).join('\n')}\n`);
  };
  draw();
  stdout.on('resize', draw);
  fleet.watch(REDRAW_MS, draw);
}

/** Prints the initial statuses, then one entry per change. Used for pipes and JSON output. */
function watchAsStream(fleet: Fleet, view: StatusFormatter, json: boolean): void {
  const write = (text: string): boolean => process.stdout.write(`${json ? text : stripControlCharacters(text)}\n`);
  const shown = new Map<string, Pick<StatusView, 'app' | 'cluster'>>();
  const track = (key: string): StatusView | undefined => {
    const entry = fleet.get(key);
    const status = entry && view.select(entry);
    if (status) shown.set(key, { app: status.app, cluster: status.cluster });
    return status;
  };
  const first = fleet.list().flatMap(({ key }) => track(key) ?? []);
  for (const text of json ? first.map(canonicalJson) : [`${view.format(first)}\n`]) write(text);

  let printedErrors: readonly string[] = [];
  fleet.watch(REDRAW_MS, (keys) => {
    for (const key of keys) {
      const [status, known] = [track(key), shown.get(key)];
      if (status) write(json ? canonicalJson(status) : formatChange(status));
      else if (known && shown.delete(key))
        write(json ? canonicalJson({ ...known, removed: true }) : `${known.cluster ? key : known.app} is removed.`);
    }
    const { errors } = fleet.state;
    for (const error of errors) if (!printedErrors.includes(error)) printError(error);
    printedErrors = errors;
  });
}

/** Prints changes to `fleet` until the process exits. */
export function showChanges(fleet: Fleet, view: StatusFormatter, output: string): void {
  if (process.stdout.isTTY && output !== 'json') watchOnTerminal(fleet, view);
  else watchAsStream(fleet, view, output === 'json');
}
