import { posix } from 'node:path';
import { formatTable, indent, pluralize } from '../../reporting/text.ts';
import type { DetachPlan } from './detach-plan.ts';
import type { Finding, ImportReport } from './import.ts';

/** What `--detach` does. Holds no secret value. */
export interface DetachSummary {
  readonly createSecrets: readonly string[];
  readonly steps: readonly { readonly source: string; readonly action: string; readonly objectCount: number }[];
  readonly skipped: readonly { readonly source: string; readonly reason: string }[];
}

const MAX_LISTED_SOURCES = 5;
const DEFAULT_DIRECTORY = /^(apps|clusters\/[^/]+)$/;

function formatSection(title: string, lines: readonly string[]): string[] {
  return lines.length > 0 ? [`${title}\n${indent(lines.join('\n'), 2)}`] : [];
}

/** Findings with the same message share one entry. */
function formatFindings(findings: readonly Finding[], limit = Number.POSITIVE_INFINITY): string[] {
  return [...Map.groupBy(findings, ({ message }) => message)].map(([message, group]) => {
    const sources = group.map(({ cluster, source }) => (cluster ? `${source} (${cluster})` : source));
    const more = sources.length > limit ? ` and ${sources.length - limit} more` : '';
    return `${sources.slice(0, limit).join(', ')}${more}:\n${indent(message, 2)}`;
  });
}

export function formatImportReport({ apps, files, untranslated, notes, secrets }: ImportReport): string {
  const rows = apps.map(({ file, source, result, suspended }) => [
    file,
    source,
    suspended ? `${result}, suspended` : result,
  ]);
  const keptFiles = apps.filter(({ result }) => result === 'kept').map(({ file }) => file);
  return [
    ...(rows.length > 0 ? [formatTable([['APP FILE', 'FROM', 'RESULT'], ...rows])] : []),
    ...formatSection('Not translated:', formatFindings(untranslated)),
    ...formatSection('Notes:', formatFindings(notes, MAX_LISTED_SOURCES)),
    ...formatSection('These apps exist with other content, and were not overwritten:', keptFiles),
    ...formatSection(
      'Possible credentials were replaced by references to these Secrets. Create them, or let --detach do it:',
      secrets.map(({ namespace, name, keys }) => `${namespace}/${name}: ${keys.join(', ')}`),
    ),
    `Wrote ${pluralize(files.length, 'file')} for ${pluralize(apps.length, 'app')}.`,
  ].join('\n\n');
}

/** `rungs COMMAND`, once for each directory of app files if the command would not find them without `--path`. */
export function formatCheckCommand({ apps }: ImportReport, command: string): string {
  const directories = [...new Set(apps.map(({ file }) => posix.dirname(file)))];
  if (directories.every((directory) => DEFAULT_DIRECTORY.test(directory))) return `\`rungs ${command}\``;
  return directories.map((directory) => `\`rungs ${command} --path ${directory}\``).join(' and ');
}

export function summarizeDetach({ steps, secrets, skipped }: DetachPlan): DetachSummary {
  return {
    createSecrets: secrets.map(({ namespace, name }) => `${namespace}/${name}`),
    steps: steps.map(({ owner, action, objects }) => ({ source: owner.id, action, objectCount: objects.length })),
    skipped: [...skipped].map(([source, reason]) => ({ source, reason })),
  };
}

export function formatDetachSummary({ createSecrets, steps, skipped }: DetachSummary): string {
  const listSteps = (action: string): string[] =>
    steps
      .filter((step) => step.action === action)
      .map(
        ({ source, objectCount }) =>
          `${source}${objectCount > 0 ? `, releasing ${pluralize(objectCount, 'object')}` : ''}`,
      );
  const sections = [
    ...formatSection('Create these Secrets, unless they exist:', createSecrets),
    ...formatSection('Suspend and then delete, leaving their objects running:', listSteps('delete')),
    ...formatSection(
      'Suspend and keep. Before you resume one, remove what was detached from its source:',
      listSteps('suspend'),
    ),
    ...formatSection(
      'Not detached:',
      skipped.map(({ source, reason }) => `${source}: ${reason}.`),
    ),
  ];
  return sections.join('\n\n') || 'There is nothing to detach.';
}
