import { expect, test } from 'vitest';
import { describeOfflineLimits } from '../../../src/workflows/plan/notes.ts';

test('missing files lead to the advice to pass --base only if it was not passed', () => {
  const unrendered = { version: '1.0.0', record: {} };
  const formatNotes = (baseName) => describeOfflineLimits({ baseName }, { action: 'walk' }, unrendered).join('\n');
  expect(formatNotes(undefined)).toContain('name the files with --base');
  expect(formatNotes('origin/main')).toContain('Check that origin/main has files that render 1.0.0');
  expect(formatNotes('origin/main')).not.toContain('--base');
});
