import type { CatalogEntry } from '../api/catalog.ts';
import type { Source, UpgradeRules, VersionRule } from '../api/package.ts';
import { formatDuration } from '../lib/duration.ts';
import { formatTable, indent } from './text.ts';

function formatSource(source: Source): string {
  if (source.kind === 'helm') return `chart ${source.chart} in ${source.repo}`;
  if (source.kind === 'git') return `tags ${source.tag} of ${source.url}`;
  return source.kind === 'urls' ? source.urls.join(', ') : source.kind;
}

function formatStepRule({ step, maxJump, rulesOn }: UpgradeRules): string {
  return `${step}${maxJump > 1 ? `, up to ${maxJump}` : ''}${rulesOn === 'appVersion' ? ', of appVersion' : ''}`;
}

export function formatCatalog(entries: readonly CatalogEntry[]): string {
  return formatTable([
    ['NAME', 'NEWEST', 'STEP', 'DESCRIPTION'],
    ...entries.map(({ name, releases, pkg, description }) => [
      name,
      releases.at(-1)?.version ?? '',
      formatStepRule(pkg.upgrade),
      description,
    ]),
  ]);
}

function formatVersionRule({ range, avoid, from, requires, tested, notes, url, checks = [] }: VersionRule): string {
  const lines = [
    avoid && `Avoid: ${avoid}`,
    from && `Only from ${from}`,
    requires.kubernetes && `Requires Kubernetes ${requires.kubernetes}`,
    ...Object.entries(requires.apps).map(([app, required]) => `Requires ${app} ${required}`),
    tested?.kubernetes && `Tested on Kubernetes ${tested.kubernetes}`,
    ...checks.map(({ name }) => `Check: ${name}`),
    notes?.trim(),
    url,
  ];
  return `${range}\n${indent(lines.filter(Boolean).join('\n'), 2)}`;
}

/** Empty if there is no `body`. */
function formatSection(title: string, body: string): string {
  return body && `${title}\n${indent(body, 2)}`;
}

export function formatCatalogEntry(entry: CatalogEntry): string {
  const { name, description, url, pkg, install, releases, references, edges } = entry;
  const { upgrade, checks = [] } = pkg;
  const formatRelease = ({ version, appVersion }: (typeof releases)[number]): string =>
    version === appVersion ? version : `${version} (app ${appVersion})`;
  const facts = [
    ['Source', formatSource(pkg.source)],
    ['Namespace', install.namespace],
    ['Depends on', install.dependsOn.join(', ')],
    ['Step', `${formatStepRule(upgrade)}${upgrade.latestPatchFirst ? ', from the newest patch' : ''}`],
    ['Stops', upgrade.stops.join(', ')],
    ['Skips', upgrade.skip.join(', ')],
    ['Shortcuts', upgrade.shortcuts.map(({ from, to }) => `${from} → ${to}`).join(', ')],
    ['Lockstep', upgrade.lockstep?.join(', ') ?? ''],
    ['Downgrade', upgrade.downgrade],
    ['Soak', upgrade.soakMs > 0 ? formatDuration(upgrade.soakMs) : ''],
    ['Checks', checks.map((check) => check.name).join(', ')],
    ['Health', pkg.health.map(({ kind }) => kind).join(', ')],
    ['Releases', releases.map(formatRelease).join(', ')],
  ];
  const edgeRows = edges.map(({ from, to, how, kubernetes }) => [
    `${from} → ${to}`,
    how === 'walked' ? `walked on an API server${kubernetes ? ` (${kubernetes})` : ''}, without containers` : how,
  ]);
  return [
    `${name}: ${description}\n${url}`,
    formatTable(facts.filter(([, value]) => value)),
    formatSection('Installing', install.notes?.trim() ?? ''),
    formatSection('Versions', pkg.versions.map(formatVersionRule).join('\n')),
    formatSection('Verified edges', formatTable(edgeRows)),
    formatSection('References', formatTable(Object.entries(references))),
  ]
    .filter(Boolean)
    .join('\n\n');
}
