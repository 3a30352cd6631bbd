import { expect, test } from 'vitest';
import { getField, renderPackage } from './setup.ts';

const buildVariable = (name: string, value: string) => ({ name, value });
const buildPort = (name?: string) => ({ containerPort: 80, name });

test.each([
  [
    'the last value of a variable wins',
    { env: [buildVariable('A', '1'), buildVariable('B', '2'), buildVariable('A', '3')] },
    { env: [buildVariable('A', '3'), buildVariable('B', '2')] },
  ],
  [
    'a variable may build on itself and on another',
    { env: [buildVariable('A', '1'), buildVariable('B', '2'), buildVariable('A', '$(A):$(B)')] },
    { env: [buildVariable('B', '2'), buildVariable('A', '1:$(B)')] },
  ],
  ['a port keeps its one name', { ports: [buildPort(), buildPort('http')] }, { ports: [buildPort('http')] }],
  [
    'a port with two names is left for the server to refuse',
    { ports: [buildPort('a'), buildPort('b')] },
    { ports: [buildPort('a'), buildPort('b')] },
  ],
])('in a container that repeats an item, %s', async (_, input, merged) => {
  const pod = {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'a' },
    spec: { containers: [{ name: 'a', ...input }] },
  };
  const rendered = await renderPackage({ '1.0.0/pod.json': JSON.stringify(pod) });
  expect(getField(rendered, 'Pod/a', 'spec', 'containers')).toEqual([{ name: 'a', ...merged }]);
});
