import { hash } from 'node:crypto';
import { LIMITS } from '../../api/limits.ts';
import { type Problem, ValidationError } from '../../api/problem.ts';
import type { CommandRunner } from '../common/command-runner.ts';
import { createInputLimitError } from '../common/directory.ts';
import type { DecryptFile } from '../common/file-decryptor.ts';
import { runTask } from '../common/render-limiter.ts';
import { READ_MANIFESTS } from '../common/task.ts';
import type { BuildOutput, Kustomization } from '../common/types.ts';

interface KustomizationFiles {
  readonly files: ReadonlyMap<string, Uint8Array>;
  /** A hash of each file that was decrypted. */
  readonly decryptedHashes: readonly string[];
  readonly warnings: readonly Problem[];
}

export async function readKustomizationFiles(
  { files: references, at }: Kustomization,
  decryptFile: DecryptFile,
): Promise<KustomizationFiles> {
  const decryptedHashes: string[] = [];
  const warnings: Problem[] = [];
  const files = new Map<string, Uint8Array>();
  let size = 0;
  for (const file of references) {
    const bytes = await file.tree.read(file.path);
    size += bytes?.length ?? 0;
    if (size > LIMITS.renderInputBytes) throw createInputLimitError(at);
    if (!bytes) continue;
    const decrypted = await decryptFile(bytes, file.locate().file);
    files.set(file.path, decrypted.bytes);
    if (decrypted.bytes !== bytes) decryptedHashes.push(hash('sha256', decrypted.bytes));
    if (decrypted.warning) warnings.push(decrypted.warning);
  }
  return { files, decryptedHashes, warnings };
}

export async function buildKustomization(
  { directory, hasPlugins, at }: Kustomization,
  runner: CommandRunner,
  { files, warnings }: KustomizationFiles,
): Promise<BuildOutput> {
  // All paths were checked to be inside the repository, so an overlay may reference ../base/file.yaml, as in Flux.
  // Plugin paths can be rewritten during the build, so with plugins kustomize's own restriction stays on.
  const restrictor = hasPlugins ? 'LoadRestrictionsRootOnly' : 'LoadRestrictionsNone';
  const args = ['build', `--load-restrictor=${restrictor}`, `./${directory.path}`];
  // An empty PATH prevents kustomize from starting git or any other program.
  const buildEnv = (home: string): NodeJS.ProcessEnv => ({ HOME: home, PATH: '' });
  const createError = (stderr: string): ValidationError => {
    const cause = stderr.replace(/^# Warning:.*\n|^Error: /gm, '').trim();
    const fix = 'Correct the kustomization. Rungs builds it with plugins and remote bases off.';
    return new ValidationError({ code: 'RenderFailed', at, message: `kustomize failed: ${cause}`, fix });
  };
  const stdout = await runner.run({ program: 'kustomize', args, files, buildEnv, createError, at });
  // Line numbers in kustomize's output do not correspond to any source file.
  return {
    manifests: (await runTask(READ_MANIFESTS, { bytes: stdout, file: at.file }, at)).map(({ object }) => ({
      object,
      at,
    })),
    bytes: stdout.length,
    warnings,
  };
}
