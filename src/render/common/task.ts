import { readDocuments, readManifests } from '../../api/files/manifests.ts';
import type { Manifest } from '../../api/object.ts';
import { type Problem, ValidationError } from '../../api/problem.ts';
import type { Document } from '../../lib/yaml/documents.ts';
import type { SourceFile } from './directory.ts';
import { createOutputSizeError } from './output-size.ts';

/**
 * A pure function whose cost depends on untrusted input. It must charge the inline budget, take and return plain data,
 * and be listed in render-worker.ts.
 */
export interface Task<Input, Output> {
  readonly name: string;
  /** A noun phrase for messages. */
  readonly description: string;
  run(input: Input): Output;
}

export interface TaskRequest {
  readonly name: string;
  readonly input: unknown;
}

export type TaskResponse = { readonly output: unknown } | { readonly problems: readonly Problem[] };

export function executeTask<Input>(task: Task<Input, unknown>, input: Input): TaskResponse {
  try {
    return { output: task.run(input) };
  } catch (error) {
    if (error instanceof ValidationError) return { problems: error.problems };
    // V8 throws it for a string or an array that is too long to allocate.
    if (error instanceof RangeError) return { problems: createOutputSizeError().problems };
    throw error;
  }
}

type FileContent = Pick<SourceFile, 'bytes' | 'file'>;

export const READ_MANIFESTS: Task<FileContent, Manifest[]> = {
  name: 'readManifests',
  description: 'the YAML parser',
  run: ({ bytes, file }) => readManifests(bytes, file),
};

export const READ_DOCUMENTS: Task<FileContent, Document[]> = {
  name: 'readDocuments',
  description: 'the YAML parser',
  run: ({ bytes, file }) => readDocuments(bytes, file),
};
