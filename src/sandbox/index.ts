export { resolveKubernetesRelease } from './programs.ts';
export { type Sandbox, startSandbox } from './start.ts';
