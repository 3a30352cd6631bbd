import { FatalError } from '../../api/problem.ts';
import { canonicalJson } from '../../lib/json.ts';
import { createServices } from '../../manager/index.ts';
import { formatTable } from '../../reporting/index.ts';
import { MASK } from '../../secrets/redactor.ts';
import { type ListedParameter, listParameters } from '../../workflows/lint/index.ts';
import type { RenderFlags } from '../flags.ts';
import { print } from '../output.ts';
import { buildRenderSettings } from '../settings.ts';

type ParamsFlags = RenderFlags & { readonly dir?: string; readonly version?: string };

/** Longer defaults are truncated, to keep the description column on screen. */
const MAX_DEFAULT_WIDTH = 48;

function formatDefault({ default: value, hasDefault, secret }: ListedParameter): string {
  if (!hasDefault) return '-';
  if (secret) return MASK;
  const text = typeof value === 'string' && /^\S+$/.test(value) ? value : canonicalJson(value);
  return text.length > MAX_DEFAULT_WIDTH ? `${text.slice(0, MAX_DEFAULT_WIDTH - 1)}…` : text;
}

function formatRow(parameter: ListedParameter): string[] {
  const { name, type = 'any', required, immutable, description = '', enum: choices } = parameter;
  const allowed = choices ? ` One of: ${choices.map(canonicalJson).join(', ')}.` : '';
  const summary = (description + allowed).replace(/\s+/g, ' ').trim();
  return [name, type, formatDefault(parameter), required ? 'yes' : 'no', immutable ? 'yes' : 'no', summary];
}

export async function runParamsCommand(flags: ParamsFlags, [reference = '']: string[]): Promise<number> {
  const [name = '', version = flags.version] = reference.split(/@(.*)/);
  if (flags.version !== undefined && version !== flags.version) {
    throw new FatalError(`${reference} and --version ${flags.version} name different versions. Give one of them.`);
  }
  const services = createServices(buildRenderSettings(flags));
  const list = await listParameters(services, flags.dir ?? '.', name, version).finally(() => services.sources.close());
  print(flags, list, () => {
    const title = `${list.package} ${list.version}`;
    const header = ['NAME', 'TYPE', 'DEFAULT', 'REQUIRED', 'IMMUTABLE', 'DESCRIPTION'];
    const rows = list.parameters.map(formatRow);
    const text = rows.length > 0 ? `${title}\n${formatTable([header, ...rows])}` : `${title} declares no parameters.`;
    return list.chart ? `${text}\nIt is a chart, so it also accepts every key of its values.yaml.` : text;
  });
  return 0;
}
