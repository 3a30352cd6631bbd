import * as z from 'zod';
import { CommandNotFoundError, ExecError, ExitError, execCommand } from '../lib/exec.ts';
import { getNestedField } from '../lib/json.ts';
import { createUnreachableError } from './errors.ts';

const TIMEOUT_MS = 30_000;
/** A helper returns an identity token under this name. */
const TOKEN_USERNAME = '<token>';
/** ACR takes an identity token as the password of this user. */
const ACR_USERNAME = '00000000-0000-0000-0000-000000000000';

const helperResponse = z.object({ Username: z.string(), Secret: z.string().min(1) });

/** Runs the helper that a Docker `config` names for the registry `host`. Undefined if there is none, or it has no login. */
export async function runCredentialHelper(
  config: unknown,
  host: string,
  env: NodeJS.ProcessEnv,
): Promise<{ username: string; secret: string } | undefined> {
  const server = host === 'registry-1.docker.io' ? 'https://index.docker.io/v1/' : host;
  const ownHelper = getNestedField(config, 'credHelpers', server);
  const helper = ownHelper ?? getNestedField(config, 'credsStore');
  if (!helper) return undefined;
  const command = `docker-credential-${helper}`;
  const createError = (cause: string): Error =>
    createUnreachableError(`No login for ${host}: ${cause}`, `Check that \`${command} get\` works for that host.`);
  try {
    const { stdout } = await execCommand(command, ['get'], { input: server, env, timeoutMs: TIMEOUT_MS });
    const { Username, Secret } = helperResponse.parse(JSON.parse(stdout.toString()));
    return { username: Username === TOKEN_USERNAME ? ACR_USERNAME : Username, secret: Secret };
  } catch (error) {
    // The protocol reports a missing login only by this text.
    if (error instanceof ExitError && error.stdout.includes('credentials not found')) return undefined;
    // A config.json that was copied from a workstation names that machine's store.
    if (error instanceof CommandNotFoundError && !ownHelper) return undefined;
    // A parser's message would quote the output.
    throw createError(error instanceof ExecError ? error.message : `${command} printed no Username and Secret.`);
  }
}
