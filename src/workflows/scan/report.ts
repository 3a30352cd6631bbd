// A scan as text or Markdown. Both are printed from one list of sections, which holds no markup.
import type {
  AppName,
  RemovedApiUsage,
  ScannedApp,
  ScanReport,
  SequenceStep,
  UnreadableResource,
} from '../../api/scan.ts';
import { escapeInline, formatTable, pluralize } from '../../reporting/index.ts';

const MAX_UNCHECKED_NAMES = 20;

interface Section {
  readonly title: string;
  readonly intro?: string;
  /** The first row is the header. */
  readonly table?: readonly (readonly string[])[];
  readonly items?: readonly string[];
  readonly isNumbered?: boolean;
}

function formatName({ app, namespace }: AppName): string {
  return namespace ? `${app} in ${namespace}` : app;
}

function formatAppRow(app: ScannedApp): string[] {
  return [app.name, app.namespace || '-', app.manager, app.installed ?? 'unknown'];
}

function formatCatalogRow(app: ScannedApp): string[] {
  const { installed, latest, path, tested, problems } = app;
  const behind = path.length > 0 ? pluralize(path.length, 'step') : latest === installed ? 'up to date' : 'no path';
  const range = tested && (tested.inRange ? 'yes' : 'no');
  const summary = [latest ? behind : 'unknown', range ?? 'unknown', problems.length > 0 ? `${problems.length}` : '-'];
  return [...formatAppRow(app), latest ?? 'unknown', ...summary];
}

function describeApp(app: ScannedApp, kubernetes: string): Section {
  const { name, namespace, catalog, installed, path, tested, partOf, managedBy, problems, notes = [] } = app;
  const range = tested?.kubernetes ? `is tested on Kubernetes ${tested.kubernetes}` : 'has no known tested range';
  const lines = [
    path.length > 0 && `Path${app.versionsOf ? ', in app versions' : ''}: ${[installed, ...path].join(' → ')}`,
    partOf && `Part of ${partOf}, and upgraded with it.`,
    managedBy && `Managed by ${managedBy}.`,
    tested?.inRange === false && `Out of range: ${installed} ${range}, and the cluster runs ${kubernetes}.`,
    tested?.newestInRange &&
      tested.newestInRange !== path.at(-1) &&
      `The newest step that is tested on ${kubernetes} is ${tested.newestInRange}.`,
    ...problems.map(({ message, fix, warning }) => `${warning ? 'Warning' : 'Problem'}: ${message} ${fix}`),
    ...notes.map(({ kind, version, text = '', url = '' }) =>
      `${kind === 'avoid' ? `${version} is avoided` : `Note for ${version}`}: ${text} ${url}`.trim(),
    ),
  ];
  const software = catalog && catalog !== name ? ` (${catalog})` : '';
  const items = lines.filter((line) => typeof line === 'string');
  return { title: `${formatName({ app: name, namespace })}${software}`, items };
}

/** Consecutive steps of one app share a line. */
function formatSequence(sequence: readonly SequenceStep[]): string[] {
  const lines: { readonly subject: string; readonly versions: string[] }[] = [];
  for (const step of sequence) {
    const [subject, version] = 'app' in step ? [formatName(step), step.version] : ['Kubernetes', step.kubernetes];
    const last = lines.at(-1);
    if (last?.subject === subject && 'app' in step) last.versions.push(version);
    else lines.push({ subject, versions: [version] });
  }
  return lines.map(({ subject, versions }) => `${subject} ${versions.join(' → ')}`);
}

function describeRemovedApi({ apiVersion, kind, removedIn, replacement, objects }: RemovedApiUsage): string[] {
  const advice = `removed in ${removedIn}, ${replacement ? `use ${replacement}` : 'with no replacement'}`;
  return objects.map(
    ({ name, namespace, foundIn }) =>
      `${formatName({ app: `${kind}/${name}`, namespace })}: ${apiVersion} is ${advice}. Found in: ${foundIn.join(', ')}.`,
  );
}

function describeKubernetesUpgrade(report: ScanReport): Section[] {
  const { target, sequence = [], obstacles = [], reachable, unchecked = [], removedApis = [], unreadable } = report;
  if (target === undefined) return [];
  const caveat = unreadable.length > 0 || report.namespaces ? ' in what was read' : '';
  const describeOrder = (title: string, steps: readonly SequenceStep[]): Section => ({
    title,
    intro: steps.length > 0 ? undefined : `No upgrade is needed${caveat}.`,
    items: formatSequence(steps),
    isNumbered: true,
  });
  const names = unchecked.slice(0, MAX_UNCHECKED_NAMES).map(formatName).join(', ');
  const more = unchecked.length > MAX_UNCHECKED_NAMES ? ` and ${unchecked.length - MAX_UNCHECKED_NAMES} more` : '';
  const sections = [
    obstacles.length === 0
      ? describeOrder(`Order of upgrades to Kubernetes ${target}`, sequence)
      : {
          title: `No order reaches Kubernetes ${target} within the tested ranges`,
          intro: 'Replace these apps, or accept them untested with --ignore APP to order the others.',
          items: obstacles.map((obstacle) => `${formatName(obstacle)}: ${obstacle.message}`),
        },
    reachable && describeOrder(`Order of upgrades as far as Kubernetes ${reachable.kubernetes}`, reachable.sequence),
    unchecked.length > 0 && {
      title: 'Not in the order',
      intro: `Ignored, or with no known tested range: ${names}${more}.`,
    },
    {
      title: `APIs that Kubernetes ${target} does not serve`,
      intro: removedApis.length > 0 ? undefined : `No use of one was found${caveat}.`,
      items: removedApis.flatMap(describeRemovedApi),
    },
  ];
  return sections.filter((section) => typeof section === 'object');
}

function describeUnreadable({ resource, status, namespaces, readNamespaces }: UnreadableResource): string {
  const outside = readNamespaces ? ` outside ${readNamespaces.join(', ')}` : '';
  const scope = namespaces ? ` in ${namespaces.join(', ')}` : outside;
  return `${resource}${scope}: ${status === 403 ? 'forbidden' : `HTTP ${status}`}`;
}

function listSections(report: ScanReport): Section[] {
  const { kubernetes, apps, unreadable, namespaces } = report;
  const { known = [], unknown = [] } = Object.groupBy(apps, ({ catalog }) => (catalog ? 'known' : 'unknown'));
  const header = ['APP', 'NAMESPACE', 'MANAGER', 'INSTALLED'];
  const found = `Found ${pluralize(apps.length, 'app')}${namespaces ? ` in ${namespaces.join(', ')}` : ''}`;
  const catalogCount = apps.filter(({ versionsFrom }) => versionsFrom === 'catalog').length;
  const sections = [
    {
      title: `Kubernetes ${kubernetes}`,
      intro: [
        `${found}, ${known.length} of them in the catalog.`,
        catalogCount > 0 && `The latest versions of ${catalogCount} are the catalog's, not their sources'.`,
        unreadable.length > 0 && 'The scan is incomplete: see "Not readable".',
      ]
        .filter(Boolean)
        .join(' '),
      table:
        known.length > 0
          ? [[...header, 'LATEST', 'BEHIND', 'TESTED', 'PROBLEMS'], ...known.map(formatCatalogRow)]
          : undefined,
    },
    unknown.length > 0 && {
      title: 'Not in the catalog',
      table: [[...header, 'CHART'], ...unknown.map((app) => [...formatAppRow(app), app.chart ?? '-'])],
    },
    ...apps
      .filter(({ catalog, problems }) => catalog || problems.length > 0)
      .map((app) => describeApp(app, kubernetes))
      .filter(({ items }) => items?.length),
    ...describeKubernetesUpgrade(report),
    unreadable.length > 0 && {
      title: 'Not readable',
      intro: 'Apps and API uses that only these would show are missing above.',
      items: unreadable.map(describeUnreadable),
    },
  ];
  return sections.filter((section) => typeof section === 'object');
}

/** A line break in a name or a version must not start a line of its own. */
function formatLine(text: string): string {
  return text.replace(/\s+/g, ' ');
}

export function formatScanText(report: ScanReport): string {
  const formatSection = ({ title, intro, table, items = [], isNumbered }: Section): string => {
    const list = items.map((item, index) => `${isNumbered ? `${index + 1}. ` : ''}${formatLine(item)}`);
    const rows = table ? formatTable(table.map((row) => row.map(formatLine))).split('\n') : [];
    const lines = [...(intro ? [formatLine(intro)] : []), ...rows, ...list];
    return [formatLine(title), ...lines.map((line) => `  ${line}`)].join('\n');
  };
  return listSections(report).map(formatSection).join('\n\n');
}

export function formatScanMarkdown(report: ScanReport): string {
  const formatRow = (cells: readonly string[]): string => `| ${cells.map(escapeInline).join(' | ')} |`;
  const formatSection = ({ title, intro = '', table: [header, ...rows] = [], items = [], isNumbered }: Section) => [
    `## ${escapeInline(title)}`,
    escapeInline(intro),
    header ? [header, header.map(() => '---'), ...rows].map(formatRow).join('\n') : '',
    items.map((item, index) => `${isNumbered ? `${index + 1}.` : '-'} ${escapeInline(item)}`).join('\n'),
  ];
  return listSections(report).flatMap(formatSection).filter(Boolean).join('\n\n');
}
