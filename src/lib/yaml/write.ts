import { DUMP_SCHEMA, defineScalarTag, dump, NOT_RESOLVED } from 'js-yaml';
import { resolvePlain } from './scalar.ts';

/** Resolves every string that kubectl reads as a number, and times such as 12:30, so that the dumper quotes them. */
const numberTag = defineScalarTag('tag:yaml.org,2002:int', {
  implicit: true,
  resolve(text) {
    const value = resolvePlain(text);
    return typeof value === 'number' || typeof value === 'bigint' || /^[-+]?\d[\d_]*:[\d:]+$/.test(text)
      ? value
      : NOT_RESOLVED;
  },
  identify: (value) => typeof value === 'number' || typeof value === 'bigint',
  represent: String,
});

/** The library's default is less than one manifest file may hold. */
const MAX_OUTPUT_LENGTH = 256 * 2 ** 20;

const schema = DUMP_SCHEMA.withTags(numberTag);

/** One YAML document that kubectl, helm and YAML 1.2 readers all read back as `value`. Undefined keys are left out. */
export function writeYaml(value: unknown): string {
  return dump(value, {
    schema,
    noRefs: true,
    lineWidth: -1,
    skipInvalid: true,
    quoteStyle: 'double',
    maxDepth: 1000,
    maxOutputLength: MAX_OUTPUT_LENGTH,
  });
}
