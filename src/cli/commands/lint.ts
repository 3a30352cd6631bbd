import { selectErrors } from '../../api/problem.ts';
import { formatReport, lint, toSarif } from '../../workflows/lint/index.ts';
import { buildCapabilitySettings, type CapabilityFlags } from '../capabilities.ts';
import { normalizeAppsPath } from '../flag-values.ts';
import { print } from '../output.ts';
import { buildRenderSettings } from '../settings.ts';

type LintFlags = CapabilityFlags & { readonly path?: string; readonly fix?: boolean; readonly remote?: boolean };

export async function runLintCommand(flags: LintFlags, [dir = '.']: string[]): Promise<number> {
  const options = { fix: flags.fix, remote: flags.remote, path: flags.path && normalizeAppsPath(flags.path) };
  const report = await lint({ ...buildRenderSettings(flags), ...buildCapabilitySettings(flags, dir) }, dir, options);
  const errors = selectErrors(report.problems).length;
  const problems = report.problems.map((problem) => ({ severity: problem.warning ? 'warning' : 'error', ...problem }));
  const summary = { errors, warnings: problems.length - errors, ...report, problems };
  if (flags.output === 'sarif') print({ output: 'json' }, toSarif(report, dir), () => '');
  else print(flags, summary, () => formatReport(report));
  return errors > 0 ? 1 : 0;
}
