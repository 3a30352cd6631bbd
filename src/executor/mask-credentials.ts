import { maskCredentials, replaceRevision } from '../installation/index.ts';
import { isJsonEqual } from '../lib/json.ts';
import type { ExecutionContext } from './operation/context.ts';

/** Moves the credentials that an earlier release wrote into the record to the app's Secret. It changes no digest. */
export async function maskRecordedCredentials({ name, cluster, writer }: ExecutionContext): Promise<void> {
  const revisions = [writer.record.installed, writer.record.attempt].filter((revision) => revision !== undefined);
  for (const revision of revisions) {
    const { id, parameters, chartValues } = revision;
    const { publicValues, maskedValues } = maskCredentials(revision);
    if (isJsonEqual(publicValues, { parameters, chartValues })) continue;
    const hasMaskedValues = Object.keys(maskedValues).length > 0;
    if (hasMaskedValues) {
      const { values = {}, deleteHooks = [] } = (await cluster.secrets.read(name, id)) ?? {};
      const keptIds = revisions.map((kept) => kept.id);
      await cluster.secrets.write(name, id, { values: { ...values, ...maskedValues }, deleteHooks }, keptIds);
    }
    writer.update(replaceRevision, id, {
      ...publicValues,
      hasSecrets: revision.hasSecrets ?? (hasMaskedValues || undefined),
    });
  }
}
