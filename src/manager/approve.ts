import { FatalError } from '../api/problem.ts';
import type { Approval } from '../api/status.ts';
import type { Installation } from '../installation/index.ts';
import { encodeApproval, getApprovalStatus } from '../installation/index.ts';
import type { ApiClient } from '../kube/index.ts';
import { ApiError } from '../kube/index.ts';
import { getNestedField } from '../lib/json.ts';
import { buildStatusWithRequests, readRecord, withRecords } from './requests.ts';
import type { ClusterSettings } from './settings.ts';

export interface ApprovalResult {
  readonly approval: Approval;
  /** The step had been approved before. */
  readonly isRepeated: boolean;
}

/** The name under which the API server authenticates `client`. */
async function readUsername(client: ApiClient): Promise<string> {
  const failure = 'The step was not approved, because the API server did not identify you';
  const review = await client
    .request({
      method: 'POST',
      path: '/apis/authentication.k8s.io/v1/selfsubjectreviews',
      body: { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' },
    })
    .catch((error) => {
      if (!(error instanceof ApiError)) throw error;
      throw new FatalError(`${failure}: ${error.message}. Check \`kubectl auth whoami\`.`);
    });
  const username = getNestedField(review, 'status', 'userInfo', 'username');
  if (typeof username === 'string' && username !== '') return username;
  throw new FatalError(`${failure}: its SelfSubjectReview has no username.`);
}

function describeNothingPending(record: Installation): string {
  const { app, phase, message, remaining } = buildStatusWithRequests(record);
  const hint =
    phase === 'Failed'
      ? `To try again, run \`rungs retry ${app}\`.`
      : remaining.length > 0
        ? 'With `approval: true`, a version step can be approved once the gates before it are open.'
        : 'With `approval: true`, a version step can be approved once `rungs run` or `rungs sync` has read its commit.';
  return `No step of ${app} is pending approval. It is ${phase}: ${message.split('\n')[0]}\n${hint}`;
}

/** Approves the step that the app's record shows as pending. With `expectedVersion`, only a step to that version. */
export function approveStep(settings: ClusterSettings, app: string, expectedVersion?: string): Promise<ApprovalResult> {
  return withRecords(settings, async ({ records }, client) => {
    const record = await readRecord(records, app);
    const step = getApprovalStatus(record);
    if (step === undefined) throw new FatalError(describeNothingPending(record));
    if (expectedVersion !== undefined && ![step.version, `v${step.version}`].includes(expectedVersion))
      throw new FatalError(
        `The next step of ${app} is from ${step.from} to ${step.version}, not to ${expectedVersion}. Nothing was approved.`,
      );
    if (step.approvedBy !== undefined) return { approval: step, isRepeated: true };
    const approval = { ...step, approvedBy: await readUsername(client), approvedAt: new Date().toISOString() };
    await records.request(app, { approve: encodeApproval(approval) });
    return { approval, isRepeated: false };
  });
}
