// The `sandbox` command as a process of its own, for tests that send it signals.
import { runSandboxCommand } from '../../src/cli/commands/sandbox.ts';

const [options = '{}', ...command] = process.argv.slice(2);
process.exitCode = await runSandboxCommand(JSON.parse(options), command);
