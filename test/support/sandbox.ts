import { readFile } from 'node:fs/promises';
import { inject } from 'vitest';

export interface SharedSandbox {
  readonly kubeconfig: string;
  readonly server: string;
  readonly auditLog: string;
  /** The built CLI, to run as `node CLI ...`. */
  readonly cli: string;
}

declare module 'vitest' {
  interface ProvidedContext {
    sandbox: SharedSandbox;
  }
}

/** The control plane that all files in test/cluster use at once. Keep to your own namespaces, and never restart it. */
export function getSharedSandbox(): SharedSandbox {
  const sandbox = inject('sandbox');
  if (!sandbox) throw new Error('Only tests in test/cluster have a shared sandbox.');
  return sandbox;
}

export interface AuditedRequest {
  readonly verb: string;
  readonly user: string;
  readonly impersonatedUser?: string;
  readonly userAgent: string;
  readonly objectRef?: {
    readonly apiGroup?: string;
    readonly resource?: string;
    readonly subresource?: string;
    readonly namespace?: string;
    readonly name?: string;
  };
  readonly requestURI: string;
  readonly dryRun: boolean;
  /** Whether it asked to change something: a writing verb, and no dry run. */
  readonly write: boolean;
  readonly status?: number;
  readonly receivedAt: Date;
}

const WRITING_VERBS = ['create', 'update', 'patch', 'delete', 'deletecollection'];

/** The requests that the API server has answered, oldest first, without those of the control plane itself. */
export async function readAuditLog(
  auditLog: string,
  filter: (request: AuditedRequest) => boolean = () => true,
): Promise<AuditedRequest[]> {
  // What follows the last line break is empty, or still being written.
  const lines = (await readFile(auditLog, 'utf8')).split('\n').slice(0, -1);
  // A watch is logged when it starts and again when it ends.
  const requests = new Map<string, AuditedRequest>();
  for (const line of lines) {
    const event = JSON.parse(line);
    const dryRun = /[?&]dryRun=/.test(event.requestURI);
    requests.set(event.auditID, {
      verb: event.verb,
      user: event.user.username,
      impersonatedUser: event.impersonatedUser?.username,
      userAgent: event.userAgent ?? '',
      objectRef: event.objectRef,
      requestURI: event.requestURI,
      dryRun,
      write: WRITING_VERBS.includes(event.verb) && !dryRun,
      status: event.responseStatus?.code,
      receivedAt: new Date(event.requestReceivedTimestamp),
    });
  }
  return [...requests.values()].filter(filter);
}
