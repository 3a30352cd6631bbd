import { pathToFileURL } from 'node:url';
import manifest from '../../../package.json' with { type: 'json' };
import type { Location } from '../../api/problem.ts';
import type { JsonMap } from '../../lib/json.ts';
import type { LintReport } from './lint.ts';
import { describeFixes } from './report-text.ts';

const ROOT = 'SRCROOT';

function toSarifLocation({ file, line }: Location): JsonMap {
  const artifactLocation = { uri: file.split('/').map(encodeURIComponent).join('/'), uriBaseId: ROOT };
  return { physicalLocation: { artifactLocation, region: { startLine: line ?? 1 } } };
}

/** SARIF 2.1.0. Its paths are relative to `dir`. */
export function toSarif({ problems, skipped, fixes }: LintReport, dir: string): JsonMap {
  const codes = [...new Set(problems.map(({ code }) => code))];
  const rules = codes.map((id) => ({
    id,
    shortDescription: { text: id.replace(/\B[A-Z]/g, (start) => ` ${start.toLowerCase()}`) },
  }));
  const notes = [...skipped.map((what) => `Skipped: ${what}`), ...(fixes ? describeFixes(fixes) : [])];
  const run = {
    tool: { driver: { name: manifest.name, version: manifest.version, rules } },
    originalUriBaseIds: { [ROOT]: { uri: pathToFileURL(`${dir}/`).href } },
    invocations: [
      {
        executionSuccessful: true,
        toolExecutionNotifications: notes.map((text) => ({ level: 'note', message: { text } })),
      },
    ],
    results: problems.map(({ code, at, message, fix, warning }) => ({
      ruleId: code,
      ruleIndex: codes.indexOf(code),
      level: warning ? 'warning' : 'error',
      message: { text: `${message} ${fix}` },
      locations: [toSarifLocation(at ?? { file: '.' })],
    })),
  };
  return { $schema: 'https://json.schemastore.org/sarif-2.1.0.json', version: '2.1.0', runs: [run] };
}
