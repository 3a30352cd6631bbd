import { acknowledgeRetry } from '../installation/index.ts';
import type { ExecutionContext } from './operation/context.ts';
import { stopHookRun } from './tasks/running-hooks.ts';
/** Acts on `rungs retry`, and clears the request. The reconcile that calls this is the retry itself. */
export async function executeRetryRequest(context: ExecutionContext): Promise<void> {
  const { writer } = context;
  const { retry, skipHook } = writer.record.requests;
  if (retry === undefined && skipHook === undefined) return;
  if (skipHook !== undefined) await stopHookRun(context, skipHook);
  writer.report({ ...writer.record.report, phase: 'Progressing', message: 'Retrying', checks: undefined });
  writer.update(acknowledgeRetry);
  await writer.save();
}
