import { formatProblems } from '../../api/problem.ts';
import { writeYaml } from '../../lib/yaml/write.ts';
import { createServices } from '../../manager/index.ts';
import { findRenderRoot, renderApp } from '../../workflows/lint/index.ts';
import { buildCapabilitySettings, type CapabilityFlags } from '../capabilities.ts';
import { normalizeAppsPath } from '../flag-values.ts';
import { print, printError } from '../output.ts';
import { buildRenderSettings } from '../settings.ts';

type Flags = CapabilityFlags & { readonly dir?: string; readonly path?: string; readonly version?: string };

export async function runRenderCommand(flags: Flags, [app = '']: string[]): Promise<number> {
  const services = createServices({
    ...buildRenderSettings(flags),
    ...buildCapabilitySettings(flags, findRenderRoot(app, flags.dir)),
    placeholders: true,
  });
  const options = { ...flags, path: flags.path && normalizeAppsPath(flags.path) };
  const { objects, warnings } = await renderApp(services, app, options).finally(() => services.sources.close());
  if (warnings.length > 0) printError(formatProblems(warnings));
  print(flags, { apiVersion: 'v1', kind: 'List', items: objects }, () =>
    objects.map(writeYaml).join('---\n').slice(0, -1),
  );
  return 0;
}
