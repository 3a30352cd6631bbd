// Usage: node scripts/build.ts [OUTPUT_DIRECTORY]
// Bundles the CLI and the dashboard. Loading the CLI's libraries file by file would add half a second to every start.
import { copyFileSync, cpSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { build, type Plugin } from 'esbuild';
import { CATALOG_DIRECTORY } from '../config/catalog-files.ts';
import { MANIFEST_FILES } from '../config/manifests.ts';
import { formatNotices } from './notices.ts';

const root = resolve(import.meta.dirname, '..');
const outputDirectory = resolve(process.argv[2] ?? join(root, 'dist'));

/** An `import` of node:http evaluates each of its lazy getters, one of which loads all of `fetch`. `require` does not. */
const requireHttp: Plugin = {
  name: 'require-http',
  setup(builder) {
    builder.onResolve({ filter: /^(node:)?http$/ }, ({ kind }) =>
      kind === 'require-call' ? undefined : { path: 'http', namespace: 'require-http' },
    );
    builder.onLoad({ filter: /./, namespace: 'require-http' }, () => ({
      contents: "module.exports = require('node:http');",
    }));
  },
};

if (process.argv[2] === undefined) rmSync(outputDirectory, { recursive: true, force: true });
const cli = await build({
  absWorkingDir: root,
  entryPoints: {
    rungs: 'src/cli/main.ts',
    'check-worker': 'src/planner/checks/check-worker.ts',
    'health-worker': 'src/kube/health/health-worker.ts',
    'render-worker': 'src/render/render-worker.ts',
  },
  outdir: outputDirectory,
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node26',
  minifyWhitespace: true,
  minifySyntax: true,
  // Under the LGPL, users must be able to replace it.
  external: ['openpgp'],
  plugins: [requireHttp],
  // The CommonJS libraries in the bundle require Node's built-in modules.
  banner: { js: "import{createRequire as __require_}from'node:module';const require=__require_(import.meta.url);" },
  metafile: true,
  logLevel: 'warning',
});
const dashboard = await build({
  absWorkingDir: root,
  entryPoints: ['main.tsx', 'style.css', 'index.html', 'icon.svg'].map((file) => `src/dashboard/${file}`),
  outdir: join(outputDirectory, 'page'),
  bundle: true,
  format: 'esm',
  target: ['chrome111', 'firefox115', 'safari16.4'],
  minify: true,
  loader: { '.html': 'copy', '.svg': 'copy' },
  metafile: true,
  logLevel: 'warning',
});
for (const file of MANIFEST_FILES) copyFileSync(join(root, 'config', file), join(outputDirectory, file));
cpSync(CATALOG_DIRECTORY, join(outputDirectory, 'catalog'), { recursive: true });
writeFileSync(join(outputDirectory, 'package.json'), '{"type": "module"}\n');
writeFileSync(
  join(outputDirectory, 'THIRD-PARTY-NOTICES.txt'),
  formatNotices(root, [cli.metafile, dashboard.metafile]),
);
