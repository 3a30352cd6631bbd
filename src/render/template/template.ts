import { readDocuments, toManifests } from '../../api/files/manifests.ts';
import { decodeBytes } from '../../api/files/text.ts';
import type { Manifest } from '../../api/object.ts';
import { getErrorMessage, type Location, ValidationError } from '../../api/problem.ts';
import { compileExpression, type Expression } from '../../lib/cel/expression.ts';
import { chargeInlineBudget } from '../../lib/isolation/inline-budget.ts';
import {
  canonicalJson,
  getNestedField,
  isList,
  isMap,
  type Json,
  type JsonMap,
  setNestedField,
} from '../../lib/json.ts';
import { flatMapCollectingProblems } from '../common/collect-problems.ts';
import { isNameField, type Path, requiresString } from '../objects/string-fields.ts';
import { splitPlaceholders } from './placeholders.ts';

/** One document of a template file, with its expressions compiled. */
export interface Template {
  readonly at: Location;
  /** The dotted names of the parameters that it references; '' if it uses `params` as a whole. */
  readonly references: readonly string[];
  /** The subset of `references` used in a Secret's data. */
  readonly secretReferences: readonly string[];
  /**
   * References that are secret if the rendered output contains a Secret, as when an expression produces a List's items.
   */
  readonly possibleSecretReferences: readonly string[];
  readonly condition: Evaluator;
  readonly body: Evaluator;
}

interface Context {
  readonly variables: JsonMap;
  readonly file: string;
}

/** Returns undefined if the expression evaluates to null; the key or list item is then omitted. */
type Evaluator = (context: Context) => Json | undefined;

const CONDITION_PATH = ['metadata', 'annotations', 'rungs.dev/if'];

export function compileTemplates(bytes: Uint8Array, file: string): Template[] {
  const documents = readDocuments(bytes, file);
  const lines = decodeBytes(bytes).split('\n');
  return flatMapCollectingProblems(documents, ({ value, at }) =>
    getListItems(value).map((item) => new TemplateCompiler(lines, at, getNestedField(item, 'kind')).compile(item)),
  );
}

export function renderTemplate({ at, condition, body }: Template, variables: JsonMap): readonly Manifest[] {
  const context = { variables, file: at.file };
  const included = condition(context) ?? false;
  if (included === false || included === 'false') return [];
  if (included === true || included === 'true') return toManifests([{ value: body(context) ?? null, at }]);
  const fix = 'Write a condition, such as `${{ params.host != null }}`, or declare the parameter as a boolean.';
  throw new ValidationError({ code: 'RenderFailed', at, message: 'rungs.dev/if is neither true nor false.', fix });
}

/** Each item of a List may have its own condition and be a Secret. */
function getListItems(value: Json): readonly Json[] {
  const items = getNestedField(value, 'items');
  return getNestedField(value, 'kind') === 'List' && isList(items) ? items : [value];
}

class TemplateCompiler {
  readonly #lines: readonly string[];
  readonly #at: Location;
  readonly #kind: Json | undefined;
  readonly #references = new Set<string>();
  readonly #secretReferences = new Set<string>();
  readonly #possibleSecretReferences = new Set<string>();

  constructor(lines: readonly string[], at: Location, kind: Json | undefined) {
    this.#lines = lines;
    this.#at = at;
    this.#kind = kind;
  }

  compile(document: Json): Template {
    const annotation = getNestedField(document, ...CONDITION_PATH);
    const bare = typeof annotation === 'string' && !annotation.includes('${{');
    const condition =
      annotation === undefined ? () => true : this.#compileValue(bare ? `\${{ ${annotation} }}` : annotation, []);
    // Parameters in the condition are not part of the output.
    this.#possibleSecretReferences.clear();
    const body = this.#compileValue(
      isMap(document) && annotation !== undefined ? removeCondition(document) : document,
      [],
    );
    return {
      at: this.#at,
      condition,
      body,
      references: [...this.#references],
      secretReferences: [...this.#secretReferences],
      possibleSecretReferences: [...this.#possibleSecretReferences],
    };
  }

  #compileValue(value: Json, path: Path): Evaluator {
    if (!hasPlaceholder(value)) return () => value;
    if (typeof value === 'string') return this.#compileString(value, path);
    if (isList(value)) {
      const items = value.map((item, index) => this.#compileValue(item, [...path, index]));
      return (context) => items.map((item) => item(context)).filter((item) => item !== undefined);
    }
    const entries = Object.entries(value as JsonMap).map(([key, item]) => ({
      key,
      evaluateKey: this.#compileInterpolation(key, path),
      evaluate: this.#compileValue(item ?? null, [...path, key]),
    }));
    return (context) => {
      const result = new Map<string, Json | undefined>();
      for (const { key, evaluateKey, evaluate } of entries) {
        const name = evaluateKey(context);
        if (result.has(name))
          throw this.#createError(
            key,
            context.file,
            'evaluates to a duplicate key',
            'Rename one.',
            listReferences(key),
          );
        result.set(name, evaluate(context));
      }
      return Object.fromEntries([...result].filter(([, item]) => item !== undefined));
    };
  }

  #compileString(text: string, path: Path): Evaluator {
    const [first, ...rest] = splitPlaceholders(text) ?? [];
    if (typeof first !== 'object' || rest.length > 0) return this.#compileInterpolation(text, path);
    const expression = this.#compileExpression(first.source, path);
    return (context) => coerceStrings(expression(context), this.#kind, path);
  }

  #compileInterpolation(text: string, path: Path): (context: Context) => string {
    const parts = splitPlaceholders(text);
    if (!parts) {
      const opened = text.slice(text.lastIndexOf('${{'));
      throw this.#createError(
        opened,
        this.#at.file,
        'is never closed',
        'End it with }}, or write $${{ for a literal ${{.',
      );
    }
    const evaluators = parts.map((part) => {
      if (typeof part === 'string') return () => part;
      const expression = this.#compileExpression(part.source, path);
      return (context: Context) => {
        const value = expression(context);
        if (value !== null) return stringify(value);
        const fix = "Set the parameter in the app's file, or give it a default in params.yaml.";
        throw this.#createError(
          part.source,
          context.file,
          'has no value, but is interpolated into a string',
          fix,
          compileExpression(part.source).references('params'),
        );
      };
    });
    return (context) => evaluators.map((evaluate) => evaluate(context)).join('');
  }

  #compileExpression(source: string, path: Path): (context: Context) => Json {
    const wrapErrors = <Result>(file: string, work: () => Result, parameters?: readonly string[]): Result => {
      try {
        return work();
      } catch (error) {
        const fix = 'Correct the expression or the parameter. For a literal ${{, write $${{.';
        throw this.#createError(source, file, `fails: ${getErrorMessage(error).replace(/\.$/, '')}`, fix, parameters);
      }
    };
    const expression: Expression = wrapErrors(this.#at.file, () => compileExpression(source));
    const inData = path[0] === 'data' || path[0] === 'stringData';
    const parameters = expression.references('params');
    for (const name of parameters) {
      this.#references.add(name);
      if (this.#kind === 'Secret') {
        if (inData) this.#secretReferences.add(name);
      } else if (inData || path.length === 0 || path[0] === 'items') this.#possibleSecretReferences.add(name);
    }
    return ({ variables, file }) => wrapErrors(file, () => expression.evaluate(variables), parameters);
  }

  #createError(
    source: string,
    file: string,
    description: string,
    fix: string,
    parameters: readonly string[] = [],
  ): ValidationError {
    const [start = ''] = source.split('\n');
    const first = this.#at.line ?? 1;
    chargeInlineBudget(this.#lines.length);
    const found = this.#lines.findIndex((line, index) => index + 1 >= first && line.includes(start));
    const at = { file, line: found < 0 ? first : found + 1 };
    return new ValidationError({
      code: 'RenderFailed',
      at,
      message: `\`${start.slice(0, 200)}\` ${description}.`,
      fix,
      renderCause: { kind: 'expression', parameters },
    });
  }
}

/** The parameters that the expressions in `text` reference. */
function listReferences(text: string): string[] {
  return (splitPlaceholders(text) ?? []).flatMap((part) =>
    typeof part === 'string' ? [] : compileExpression(part.source).references('params'),
  );
}

function removeCondition(document: JsonMap): JsonMap {
  const annotations = CONDITION_PATH.slice(0, -1);
  const alone = Object.keys(getNestedField(document, ...annotations) ?? {}).length === 1;
  return setNestedField(document, alone ? annotations : CONDITION_PATH, undefined);
}

function hasPlaceholder(value: Json | undefined): boolean {
  if (typeof value === 'string') return value.includes('${{');
  if (isList(value)) return value.some(hasPlaceholder);
  return isMap(value) && Object.entries(value).some(([key, item]) => hasPlaceholder(key) || hasPlaceholder(item));
}

function stringify(value: Json): string {
  return typeof value === 'string' ? value : canonicalJson(value);
}

/** Converts an expression's result to a string wherever Kubernetes requires one. */
function coerceStrings(value: Json | undefined, kind: Json | undefined, path: Path): Json | undefined {
  if (value === null || value === undefined) return undefined;
  if (requiresString(kind, path)) return stringify(value);
  if (isList(value)) return value.map((item, index) => coerceStrings(item, kind, [...path, index]) ?? null);
  if (!isMap(value)) return isNameField(path) ? stringify(value) : value;
  const entries = Object.entries(value).map(([key, item]) => [key, coerceStrings(item, kind, [...path, key])] as const);
  return Object.fromEntries(entries.filter(([, item]) => item !== undefined));
}
