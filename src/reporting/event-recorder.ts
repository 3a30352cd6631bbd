import type { Event, Listener, Transition } from '../api/event.ts';
import type { ClusterContext } from '../installation/index.ts';
import { buildAppStatus, getInstallationReference } from '../installation/index.ts';
import type { EventSpec } from '../kube/index.ts';
import { EventWriter } from '../kube/index.ts';
import type { Redactor } from '../secrets/redactor.ts';
import { describeRepair, describeTransition, TransitionDetector } from './transitions.ts';

/** An upgrade's start and finish are omitted, since the Events of its first and last steps say the same. */
const EVENT_SPECS: Partial<Record<Transition['kind'], Omit<EventSpec, 'message'>>> = {
  'step-started': { type: 'Normal', reason: 'StepStarted' },
  'step-finished': { type: 'Normal', reason: 'StepFinished' },
  recovered: { type: 'Normal', reason: 'Recovered' },
  approval: { type: 'Normal', reason: 'ApprovalPending' },
  frozen: { type: 'Normal', reason: 'Frozen' },
  held: { type: 'Warning', reason: 'HeldByCheck' },
  halted: { type: 'Warning', reason: 'Halted' },
  failed: { type: 'Warning', reason: 'Failed' },
  blocked: { type: 'Warning', reason: 'Blocked' },
  degraded: { type: 'Warning', reason: 'Degraded' },
  'rollback-started': { type: 'Warning', reason: 'RollbackStarted' },
  'rolled-back': { type: 'Normal', reason: 'RolledBack' },
  'rollback-failed': { type: 'Warning', reason: 'RollbackFailed' },
};

export interface EventRecorder {
  /** Forwards each event, followed by the transitions that it amounts to. */
  readonly emit: Listener;
  /** Call it before the Lease is released. */
  close(): Promise<void>;
}

/** Reports each app's transitions to `listener` and as Kubernetes Events. */
export function createEventRecorder(
  { records, objects }: ClusterContext,
  redactor: Redactor,
  listener: Listener,
): EventRecorder {
  const detector = new TransitionDetector();
  const writer = new EventWriter(objects.client, ({ message }) => {
    const text = `Kubernetes Events are not written: ${message}. Let this account create events.`;
    listener({ type: 'warning', app: '', message: redactor.redact(text) });
  });
  // The status branch may lag or be absent, so the records show what has been reported already.
  const reported = new Map(records.list().map((record) => [record.name, buildAppStatus(record)]));
  listener({ type: 'records', statuses: [...reported.values()] });

  function recordTransitions({ app, status, before }: Event & { type: 'status' }): void {
    const stored = records.get(app);
    // False for an app that has no record, or whose record belongs to another origin.
    const record = stored?.report.phase === status.phase && stored.report.message === status.message && stored;
    const transitions = detector.detect(record ? reported.get(app) : before, status);
    if (record) reported.set(app, status);
    for (const transition of transitions) {
      const spec = EVENT_SPECS[transition.kind];
      if (record && spec)
        writer.add(getInstallationReference(record), { ...spec, message: describeTransition(transition, status) });
      listener({ type: 'transition', app, status, transition });
    }
  }

  function emit(event: Event): void {
    listener(event);
    if (event.type === 'status') recordTransitions(event);
    if (event.type === 'removed') {
      reported.delete(event.app);
      detector.delete(event.app);
    }
    if (event.type !== 'repaired') return;
    const record = records.get(event.app);
    if (record)
      writer.add(getInstallationReference(record), {
        type: 'Normal',
        reason: 'Repaired',
        message: describeRepair(event.objects),
      });
  }

  return { emit, close: () => writer.close() };
}
