export { type AddResult, addApp } from './add.ts';
export type { NewSource } from './draft-package.ts';
export { describeAmbiguousValues, importValues } from './import-values.ts';
export { listPossibleCredentials } from './possible-credentials.ts';
