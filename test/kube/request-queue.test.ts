import { expect, test } from 'vitest';
import { RequestQueue } from '../../src/kube/request-queue.ts';
import { runInNewScope } from '../../src/lib/isolation/scope.ts';

test("five apps whose writes hang block neither other apps' requests, nor their own reads, nor waitForCapacity", async () => {
  const queue = new RequestQueue();
  const response = Promise.withResolvers<string>();
  const addRequest = (owner: string, access: 'read' | 'write', result: Promise<string>) =>
    runInNewScope({ owner }, () => queue.add(access, () => result));
  const hanging = Array.from({ length: 500 }, (_, index) => addRequest(`app-${index % 5}`, 'write', response.promise));

  await Promise.all(Array.from({ length: 100 }, () => queue.waitForCapacity()));
  expect(await addRequest('other', 'write', Promise.resolve('written'))).toBe('written');
  expect(await addRequest('app-0', 'read', Promise.resolve('read'))).toBe('read');

  response.resolve('late');
  expect(await Promise.all(hanging)).toEqual(Array(500).fill('late'));
});

test('callers that resume an upgrade are admitted before those that start one', async () => {
  const queue = new RequestQueue();
  const priorities = ['starting', 'resuming', 'starting', 'resuming'] as const;
  const admitted: number[] = [];
  await Promise.all(
    priorities.map((priority, index) => queue.waitForCapacity(priority).then(() => admitted.push(index))),
  );
  expect(admitted).toEqual([1, 3, 0, 2]);
});
