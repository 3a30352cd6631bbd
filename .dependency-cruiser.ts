import type { IConfiguration } from 'dependency-cruiser';

/** The directories of `src`, top row first. A directory imports only from the rows below its own. */
const LAYERS = [
  ['cli'],
  ['server', 'dashboard'],
  ['workflows'],
  ['manager', 'sandbox'],
  ['controller'],
  ['executor'],
  ['planner', 'reporting'],
  ['installation', 'source', 'render', 'config', 'upgrade'],
  ['kube', 'clients', 'secrets'],
  ['api'],
  ['lib'],
];

const matchDirectories = (directories: readonly string[]): string => `^src/(${directories.join('|')})/`;

export default {
  forbidden: [
    ...LAYERS.map((row, index) => ({
      name: `layer-${row.join('-')}`,
      severity: 'error' as const,
      from: { path: matchDirectories(row) },
      to: { path: matchDirectories(LAYERS.slice(0, index + 1).flat()), pathNot: '^src/$1/' },
    })),
    { name: 'no-file-cycle', severity: 'error', from: {}, to: { circular: true } },
    { name: 'no-directory-cycle', severity: 'error', scope: 'folder', from: {}, to: { circular: true } },
  ],
  // tsPreCompilationDeps includes type-only imports.
  options: { includeOnly: '^src/', tsPreCompilationDeps: true },
} satisfies IConfiguration;
