import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatMarkdown } from '../../../src/reporting/index.ts';

function app(name, { diff = '+a: b', message, steps = 1 } = {}) {
  const ref = { group: '', kind: 'ConfigMap', namespace: 'web', name };
  const summary = { fields: diff, images: [{ to: diff.slice(0, 50) }], rbac: { granted: [name], revoked: [] } };
  const changes = [{ action: 'update', ref, summary }];
  return {
    app: name,
    action: message ? 'blocked' : 'walk',
    installed: '1.0.0',
    steps: Array.from({ length: steps }, (_, index) => ({
      version: `1.${index + 1}.0`,
      changes,
      unchanged: 0,
      hooks: [],
    })),
    waits: [],
    notes: message ? [message] : [],
    problems: message ? [{ code: 'Rejected', message, fix: 'Fix it.' }] : [],
  };
}

function markdown(apps, limit) {
  return formatMarkdown([{ cluster: 'prod', path: 'apps', basis: 'status', notes: [], apps }], { limit });
}

/** The lines outside code blocks, by CommonMark's rule for fences. Fails if a block is left open. */
function prose(text) {
  let open: string | undefined;
  const lines = text.split(/\r\n?|\n/).filter((line) => {
    const [, fence, rest] = /^ {0,3}(`{3,}|~{3,})(.*)/.exec(line) ?? [];
    if (open === undefined && fence === undefined) return true;
    if (open === undefined) open = fence;
    else if (fence?.startsWith(open) && rest.trim() === '') open = undefined;
    return false;
  });
  expect(open).toBeUndefined();
  return lines.join('\n');
}

test("users' text never leaves its code block, mentions anyone, links, or runs as a command, wherever it is cut", async () => {
  const pieces = [
    '```',
    '`````',
    '~~~',
    '\n',
    '\r',
    ' ',
    '@admin',
    '#1',
    '</details>',
    '<img src=x>',
    '[a](b)',
    '\n/merge',
    '|',
    'https://a.example',
    'é😀',
  ];
  const text = fc
    .array(fc.constantFrom(...pieces), { minLength: 1, maxLength: 200, size: 'max' })
    .map((all) => all.join(''));
  await fc.assert(
    fc.property(text, fc.integer({ min: 400, max: 20_000 }), (hostile, limit) => {
      const written = markdown(
        [app(hostile.slice(0, 30), { diff: hostile, message: hostile }), app('web', { diff: hostile })],
        limit,
      );
      const outside = prose(written);
      expect(Buffer.byteLength(written)).toBeLessThanOrEqual(limit);
      expect(written).not.toMatch(/^\//m);
      expect(outside).not.toMatch(/@\w|(?<!&)#\d|<img|(?<!\\)\[|https:\/\//);
      expect(outside.split('</details>').length).toBe(outside.split('<details>').length);
    }),
    { seed: 1 },
  );
});

test('a plan that is too long keeps its problems, and the start of every step', () => {
  const long = '+line\n'.repeat(50_000);
  const written = markdown([app('big', { diff: long, steps: 3 }), app('bad', { message: 'It is wrong.' })], 65_536);
  expect(written).toMatch(/^## Rungs plan\n\n2 apps to change, \*\*1 with problems\*\*/);
  expect(written).toContain('It is wrong.\n  Fix it.');
  expect(written.match(/… \d+ more lines/g)).toHaveLength(3);
  expect(written).toMatch(/Cut to fit a comment.*$/);
});

/** Three steps that differ from every other app's. The last deletes an object. */
function buildDistinctApp(index) {
  const plan = app(`application-${index}`, { diff: '+  key: value\n'.repeat(60), steps: 3 });
  const pruned = { action: 'prune', ref: { group: '', kind: 'Secret', namespace: 'web', name: `obsolete-${index}` } };
  const hooks = [{ when: 'pre', ref: { group: 'batch', kind: 'Job', namespace: 'web', name: `migrate-${index}` } }];
  const steps = plan.steps.map((step, minor) => ({
    ...step,
    version: `${index}.${minor}.7`,
    hooks,
    reversible: false,
    irreversibleReasons: ['it runs a hook'],
    changes: minor === 2 ? [...step.changes, pruned] : step.changes,
  }));
  return { ...plan, steps, releaseNotes: [{ kind: 'note', version: '2.0.0', text: 'Back up first.' }] };
}

test.each([15, 60, 400])('a comment for %i apps has every step, deletion and upstream note', (appCount) => {
  const apps = Array.from({ length: appCount }, (_, index) => buildDistinctApp(index));
  const written = markdown(apps, 65_000);
  expect(Buffer.byteLength(written)).toBeLessThanOrEqual(65_000);
  expect(written).toContain(`${appCount * 3} steps, ${appCount * 3} hooks, **${appCount} deleted**`);
  expect(written).toContain('Back up first.');
  const expected = apps.flatMap((_, index) => [
    `prune Secret/obsolete-${index} in web`,
    `1.0.0 → ${index}.0.7 → ${index}.1.7 → ${index}.2.7`,
    ...(appCount < 100 ? [`pre hook Job/migrate-${index}\n`] : []),
  ]);
  expect(expected.filter((text) => !written.includes(text))).toEqual([]);
});

test('among thousands of apps, the one with a problem comes first', () => {
  const written = markdown(
    [...Array.from({ length: 2000 }, (_, index) => app(`app${index}`)), app('last', { message: 'It is wrong.' })],
    65_536,
  );
  expect(written).toMatch(/^## Rungs plan\n\n.*\n\n```text\nprod\/last:\nIt is wrong/);
  expect(written).toContain('Fix it.');
  expect(Buffer.byteLength(written)).toBeLessThanOrEqual(65_536);
});

test('a comment that is cut still says what its roles grant', () => {
  const resources = Array.from({ length: 40 }, (_, index) => `resources-${index}`).join(', ');
  const buildApp = (name, granted) => {
    const changes = [{ action: 'update', ref: { kind: 'Role', name }, summary: { rbac: { granted, revoked: [] } } }];
    return { ...app(name), steps: [{ version: '1.1.0', changes, unchanged: 0, hooks: [] }] };
  };
  const apps = [
    ...Array.from({ length: 20 }, (_, index) => buildApp(`app-${index}`, [`get on ${resources}`])),
    buildApp('last', ['get on pods', `list on ${resources}, secrets`]),
  ];
  const privileged = 'RBAC Role/last: grants list on secrets, resources-0, resources-1, … and 1 more';
  const shortened = markdown(apps, 8000);
  expect(shortened).toContain('RBAC Role/app-19: grants get on resources-0, resources-1, resources-2, …');
  expect(shortened).toContain(privileged);
  const compact = markdown(apps, 1500);
  expect(compact).not.toContain('Role/app-19');
  expect(compact).toContain(privileged);
});
