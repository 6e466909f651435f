// Runs the built program as a user does: as a plugin of the real kubectl.
import { expect } from 'chai';
import { execFile } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import type { Json } from './api.ts';
import type { Lab } from './lab.ts';
import { repository, temporaryDirectory, type RunOptions } from './process.ts';

export interface Result {
  code: number;
  stdout: string;
  stderr: string;
}

let pluginDirectory: string | undefined;

function pluginEnvironment() {
  if (!pluginDirectory) {
    pluginDirectory = temporaryDirectory('plugin').path;
    symlinkSync(join(repository, 'dist/localvolume.js'), join(pluginDirectory, 'kubectl-localvolume'));
  }
  return {
    PATH: pluginDirectory + delimiter + process.env.PATH,
    // An empty home, so that no test can reach the cluster of the person who runs it.
    HOME: pluginDirectory,
    KUBECONFIG: join(pluginDirectory, 'no-kubeconfig'),
    NODE_COMPILE_CACHE: join(pluginDirectory, 'compile-cache'),
    NO_COLOR: undefined,
    FORCE_COLOR: undefined,
  };
}

/** Runs a command with the plugin on its PATH, and returns its result whatever the exit code. */
export function runWithPlugin(command: string, args: string[], { input, env, timeout = 60_000 }: RunOptions = {}) {
  return new Promise<Result>((resolve, reject) => {
    const options = { env: { ...process.env, ...pluginEnvironment(), ...env }, timeout, maxBuffer: 2 ** 28 };
    const child = execFile(command, args, options, (error, stdout, stderr) => {
      if (error && typeof error.code !== 'number')
        reject(new Error(`${command} did not finish: ${stderr}`, { cause: error }));
      else resolve({ code: Number(error?.code ?? 0), stdout, stderr });
    });
    child.stdin?.on('error', () => {}).end(input);
  });
}

/** The plugin, as the lab's admin unless `env` sets another KUBECONFIG. */
export function cliOf(lab: Pick<Lab, 'cluster'>) {
  const inLab = (command: string, args: string[], options: RunOptions = {}) =>
    runWithPlugin(command, args, { ...options, env: { KUBECONFIG: lab.cluster.kubeconfig, ...options.env } });

  const run = (args: string[], options?: RunOptions) => inLab('kubectl', ['localvolume', ...args], options);

  async function exiting(code: number, args: string[], options?: RunOptions) {
    const result = await run(args, options);
    expect(result.code, `${args.join(' ')}\n${result.stdout}${result.stderr}`).to.equal(code);
    return result;
  }

  return {
    run,
    /** Fails unless the command exits with this code. */
    exiting,
    ok: (args: string[], options?: RunOptions) => exiting(0, args, options),
    /** The standard error of a command that must exit with 1. */
    refused: async (args: string[], options?: RunOptions) => (await exiting(1, args, options)).stderr,
    json: async (args: string[], code = 0): Promise<Json> =>
      JSON.parse((await exiting(code, [...args, '-o', 'json'])).stdout),

    /** Runs a line that the plugin has printed, as a user who pastes it would. */
    async paste(line: string) {
      const result = await inLab('sh', ['-c', line]);
      expect(result.code, `${line}\n${result.stdout}${result.stderr}`).to.equal(0);
      return result;
    },

    /** Runs a shell line on a pseudo-terminal, and types `input`. All that the terminal shows is in `stdout`. */
    inTerminal: (line: string, input = '', transcript = '/dev/null') =>
      inLab('script', ['--quiet', '--flush', '--return', '--command', line, transcript], {
        input,
        env: { TERM: 'xterm-256color', SHELL: '/bin/sh', CI: undefined },
      }),
  };
}
