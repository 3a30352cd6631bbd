import { isSecret, type Manifest } from '../../api/object.ts';
import { type Problem, ValidationError } from '../../api/problem.ts';
import type { JsonMap } from '../../lib/json.ts';
import { flatMapCollectingProblems } from '../common/collect-problems.ts';
import type { SourceFile } from '../common/directory.ts';
import { FileCache } from '../common/file-cache.ts';
import { OutputMeter } from '../common/output-size.ts';
import type { Task } from '../common/task.ts';
import { compileTemplates, renderTemplate, type Template } from './template.ts';

export type TemplateSummary = Pick<Template, 'at' | 'references' | 'secretReferences'>;

interface TemplateOutput {
  readonly manifests: readonly Manifest[];
  /** The `possibleSecretReferences` of the templates that rendered a Secret. */
  readonly secretReferences: readonly string[];
  /** Returned, not thrown, because they may quote the parameters in `secretReferences`. */
  readonly problems: readonly Problem[];
}

/** A compiled template cannot be sent to another process, so each process has its own cache. */
const compiledTemplates = new FileCache<Template>();

export const INSPECT_TEMPLATES: Task<SourceFile, TemplateSummary[]> = {
  name: 'inspectTemplates',
  description: 'the templates',
  run: (file) =>
    compiledTemplates
      .read(file, compileTemplates)
      .map(({ at, references, secretReferences }) => ({ at, references, secretReferences })),
};

export const RENDER_TEMPLATES: Task<{ files: readonly SourceFile[]; variables: JsonMap }, TemplateOutput> = {
  name: 'renderTemplates',
  description: 'the templates',
  run({ files, variables }) {
    const meter = new OutputMeter();
    const rendered: (readonly Manifest[])[] = [];
    const secretReferences = new Set<string>();
    const problems: Problem[] = [];
    for (const template of flatMapCollectingProblems(files, (file) => compiledTemplates.read(file, compileTemplates))) {
      let manifests: readonly Manifest[] = [];
      try {
        manifests = renderTemplate(template, variables);
      } catch (error) {
        if (!(error instanceof ValidationError)) throw error;
        problems.push(...error.problems);
      }
      meter.addManifests(manifests);
      rendered.push(manifests);
      if (manifests.some(({ object }) => isSecret(object)))
        for (const name of template.possibleSecretReferences) secretReferences.add(name);
    }
    return { manifests: rendered.flat(), secretReferences: [...secretReferences], problems };
  },
};
