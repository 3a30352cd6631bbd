import { expect, test } from 'vitest';
import { ApiError } from '../../src/kube/index.ts';
import { isRetryableError } from '../../src/planner/index.ts';

test.each([
  [422, 'Deployment.apps "web" is invalid: spec.template.metadata.labels: Invalid value: "not found"', false],
  [
    422,
    'Deployment.apps "web" is invalid: spec.template.spec.containers[0].volumeMounts[0].name: Not found: "a"',
    false,
  ],
  [403, 'pods "web" is forbidden: User "a" cannot patch resource "pods"', false],
  [404, 'namespaces "shop" not found', true],
  [403, 'pods "web" is forbidden: error looking up service account shop/web: serviceaccount "web" not found', true],
])('status %i with the message %j is retryable: %s', (status, message, expected) => {
  expect(isRetryableError(new ApiError(status, JSON.stringify({ message })))).toBe(expected);
});
