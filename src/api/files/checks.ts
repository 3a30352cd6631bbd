import * as z from 'zod';
import { checkPredicate } from '../../lib/cel/expression.ts';
import type { Check } from '../check.ts';
import { expandPlaceholders, expandQuery, PLACEHOLDER_NAMES } from '../check-placeholders.ts';
import {
  createExpressionIssue,
  createPatternSchema,
  duration,
  kindName,
  namespaceName,
  nonEmptyString,
} from './fields.ts';

const MAX_CHECKS = 50;
const MAX_QUERY_LENGTH = 10_000;
const MAX_MESSAGE_LENGTH = 500;

function createTextSchema(maxLength: number): z.ZodString {
  return nonEmptyString.max(maxLength, `is too long\nUse at most ${maxLength} characters.`);
}

export const checkName = createPatternSchema(
  /^[A-Za-z0-9][\w.-]{0,62}$/,
  'is not a valid name',
  'Use up to 63 letters, digits, dots, hyphens and underscores.',
);

const LABEL_KEY = String.raw`\s*[A-Za-z0-9][\w./-]*\s*`;
const LABEL_VALUE = String.raw`\s*(?:[A-Za-z0-9][\w.-]*\s*)?`;
const REQUIREMENT = String.raw`(?:\s*!${LABEL_KEY}|${LABEL_KEY}(?:(?:==?|!=|<|>)${LABEL_VALUE}|(?<=\s)(?:in|notin)\s*\(${LABEL_VALUE}(?:,${LABEL_VALUE})*\)\s*)?)`;
const LABEL_SELECTOR = new RegExp(`^${REQUIREMENT}(?:,${REQUIREMENT})*$`);

const SAMPLE_VALUES = { 'app.name': 'web', 'app.namespace': 'web', version: '1.0.0' };

const namespace = z
  .string()
  .refine(
    (name) => namespaceName.safeParse(expandPlaceholders(name, SAMPLE_VALUES)).success,
    'is not a valid name\nWrite the name of a namespace, or "${{ app.namespace }}".',
  );

const query = createTextSchema(MAX_QUERY_LENGTH).refine(
  (text) => text.length > MAX_QUERY_LENGTH || !expandQuery(text, SAMPLE_VALUES).includes('${{'),
  `has an unknown or unquoted placeholder\nUse one of ${PLACEHOLDER_NAMES.join(', ')}, within a PromQL string.`,
);

const labelSelector = createTextSchema(1000).refine(
  (selector) =>
    selector === '' || selector.length > 1000 || LABEL_SELECTOR.test(expandPlaceholders(selector, SAMPLE_VALUES)),
  'is not a label selector\nWrite it as for kubectl -l, such as "app=web,tier in (a,b)".',
);

const check = z
  .strictObject({
    name: checkName.describe('Identifies the check in plans and status.'),
    when: z
      .enum(['before', 'after'])
      .describe('before holds the step. after must hold once it is healthy and throughout the soak, or it fails.'),
    objects: z
      .strictObject({
        kind: kindName.refine(
          (kind) => !/^[a-z][\w.-]*$/.test(kind),
          'is a resource name\nWrite the kind, such as Deployment.apps.',
        ),
        namespace: namespace.optional().describe('Default: all namespaces.'),
        labelSelector: labelSelector.optional().describe('As for kubectl -l.'),
      })
      .optional()
      .describe('The live objects that the expression gets as `objects`.'),
    prometheus: z
      .strictObject({ query: query.describe('PromQL that returns one number.') })
      .optional()
      .describe('The query whose result the expression gets as `value`. The server is --prometheus-url.'),
    expression: nonEmptyString.describe('CEL that is true when the check passes.'),
    message: createTextSchema(MAX_MESSAGE_LENGTH).optional().describe('What to do when it does not pass.'),
    gracePeriod: duration
      .optional()
      .describe('How long an after check may have no result before the step fails. Default: 30s.'),
  })
  .superRefine(({ objects, prometheus, expression }, context) => {
    const hasOneSource = !objects !== !prometheus;
    if (!hasOneSource)
      context.addIssue('needs exactly one of objects and prometheus\nWrite one check for each source.');
    if (expression === '') return;
    const variables = {
      ...((objects || !prometheus) && { objects: 'list' }),
      ...((prometheus || !objects) && { value: 'dyn' }),
    };
    const error = checkPredicate(expression, variables);
    const fix = `Write a condition over ${Object.keys(variables).join(' or ')}.`;
    if (error) context.addIssue({ code: 'custom', path: ['expression'], message: createExpressionIssue(error, fix) });
  })
  .refine(
    ({ when, gracePeriod }) => when === 'after' || gracePeriod === undefined,
    'has gracePeriod, which needs `when: after`\nRemove it: a before check waits for as long as it has no result.',
  )
  .transform(
    ({ gracePeriod, ...rest }) =>
      ({ ...rest, ...(gracePeriod !== undefined && { gracePeriodMs: gracePeriod }) }) as Check,
  );

export const checkList = z
  .array(check)
  .max(MAX_CHECKS, `has too many entries\nUse at most ${MAX_CHECKS}.`)
  .superRefine(
    (checks: readonly (Partial<Check> | null)[], context) => {
      for (const [index, entry] of checks.slice(0, MAX_CHECKS).entries()) {
        if (entry?.name === undefined || checks.findIndex((other) => other?.name === entry.name) === index) continue;
        context.addIssue({
          code: 'custom',
          path: [index, 'name'],
          message: 'is used twice\nRename one of the checks.',
        });
      }
    },
    // Also when an entry has other errors, so that one run reports them all.
    { when: ({ value }) => Array.isArray(value) },
  )
  .optional()
  .describe('Conditions on live objects or metrics, before or after each version step.');
