import { rangeOrTag } from '../../api/files/fields.ts';
import type { Declaration } from '../../api/package.ts';
import { FatalError, ValidationError } from '../../api/problem.ts';
import { pathsOverlap } from '../../lib/dotted-path.ts';
import type { Json } from '../../lib/json.ts';
import type { PlanContext, ResolvedApp } from '../../planner/index.ts';
import { loadReleaseMetadata, loadVersion } from '../../planner/index.ts';
import { planPath } from '../../upgrade/index.ts';
import { listSampleVersions } from './check-package.ts';
import { openCheckout } from './checkout.ts';
import { createDefaultApp, planInstallParameters, runTrialRender } from './trial-render.ts';

/** `default` and `enum` are omitted for a secret parameter. */
export interface ListedParameter extends Omit<Declaration, 'at'> {
  readonly hasDefault: boolean;
}

export interface ParameterList {
  readonly package: string;
  readonly version: string;
  /** Whether the package is a Helm chart, which also accepts the keys of its values.yaml. */
  readonly chart: boolean;
  readonly parameters: readonly ListedParameter[];
}

async function resolveVersion(resolved: ResolvedApp, requested: string | undefined): Promise<string> {
  const { app, source } = resolved;
  const versions = await source.listVersions({ requiredVersion: app.version });
  const pkg = await loadReleaseMetadata({ ...resolved, versions, requested: app.version });
  const { target, problems } = planPath({ app, pkg, versions });
  // If there is no stable release, use the newest prerelease.
  const newest = versions === 'any' ? listSampleVersions(pkg).at(-1) : (target ?? versions.at(-1));
  const version = requested === undefined ? newest : target;
  if (version === undefined) throw new ValidationError(...problems);
  return version;
}

/** Validates a version or range from the command line, and normalizes it as in an app file. */
export function parseVersionRange(text: string): string {
  const { data } = rangeOrTag.safeParse(text);
  if (data === undefined) {
    throw new FatalError(`${JSON.stringify(text)} is not a version or a range. Write one such as 1.4.0 or 1.4.`);
  }
  return data;
}

/** Lists the parameters that the `requested` version declares. Defaults to the newest version. */
export async function listParameters(
  context: PlanContext,
  dir: string,
  name: string,
  requested?: string,
): Promise<ParameterList> {
  const { tree } = await openCheckout(dir);
  const pkg = await context.reader.readPackage(tree, name);
  const subject = createDefaultApp(
    context,
    tree,
    pkg,
    requested === undefined ? undefined : parseVersionRange(requested),
  );
  const version = await loadVersion(context, subject, await resolveVersion(subject, requested));
  const { packageVersion } = version;
  const chart = packageVersion.kind === 'chart';
  const { values } = planInstallParameters(subject, version).parameters.state;
  // Only rendering shows which values a chart writes to a Secret.
  const rendered =
    chart && packageVersion.declarations.length > 0
      ? (await runTrialRender(context, subject, version)).step?.rendered
      : undefined;
  const inSecrets = [
    ...(await context.renderer.listSecretParameters(packageVersion)),
    ...(rendered?.secretParameters ?? []),
  ];
  const parameters = packageVersion.declarations.map(
    ({ at: _, default: __, enum: choices, ...declared }): ListedParameter => {
      const { name: own } = declared;
      const secret = declared.secret || inSecrets.some((other) => pathsOverlap(own, other));
      const value: Json | undefined = values[own] ?? undefined;
      return {
        ...declared,
        secret,
        hasDefault: value !== undefined,
        ...(!secret && { default: value, enum: choices }),
      };
    },
  );
  return { package: name, version: packageVersion.version, chart, parameters };
}
