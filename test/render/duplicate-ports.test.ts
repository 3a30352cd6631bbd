import { expect, test } from 'vitest';
import { mergeDuplicateItems } from '../../src/render/objects/duplicates.ts';

function mergePorts(ports) {
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'web' }, spec: { containers: [{ ports }] } };
  return mergeDuplicateItems(pod).spec.containers[0].ports;
}

test.each([
  [{ hostPort: 80 }, { hostPort: 8080 }],
  [{ hostPort: 80, hostIP: '127.0.0.1' }, { hostPort: 80 }],
  [{ name: 'http' }, { name: 'metrics' }],
])('ports with %j and %j are both kept', (first, last) => {
  const ports = [first, last].map((fields) => ({ containerPort: 80, ...fields }));
  expect(mergePorts(ports)).toEqual(ports);
});

test('ports with no conflicting field are merged', () => {
  const ports = [
    { containerPort: 80, name: 'http' },
    { containerPort: 80, hostPort: 8080 },
  ];
  expect(mergePorts(ports)).toEqual([{ containerPort: 80, name: 'http', hostPort: 8080 }]);
});
