// The entry point of the worker processes that run large render tasks.

import { serveTasks } from '../lib/isolation/serve-tasks.ts';
import { PARSE_SOPS_FILE } from './common/sops-task.ts';
import { executeTask, READ_DOCUMENTS, READ_MANIFESTS, type Task, type TaskRequest } from './common/task.ts';
import { READ_HELM_OUTPUT } from './helm/output.ts';
import { APPLY_PATCHES } from './objects/patches.ts';
import { INSPECT_TEMPLATES, RENDER_TEMPLATES } from './template/tasks.ts';

const TASKS: readonly Task<unknown, unknown>[] = [
  READ_MANIFESTS,
  READ_DOCUMENTS,
  READ_HELM_OUTPUT,
  PARSE_SOPS_FILE,
  INSPECT_TEMPLATES,
  RENDER_TEMPLATES,
  APPLY_PATCHES,
];

serveTasks(({ name, input }: TaskRequest) => {
  const task = TASKS.find((candidate) => candidate.name === name);
  if (task === undefined) throw new Error(`The task "${name}" is not listed in render-worker.ts.`);
  return executeTask(task, input);
});
