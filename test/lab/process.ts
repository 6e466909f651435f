import { execFile, spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';
import { eventually, Hopeless } from './wait.ts';

export const repository = join(import.meta.dirname, '../..');

const cleanups = new Set<() => void>();

/** Runs a synchronous `cleanup` when this process ends, for whatever reason. The returned function runs it early. */
export function atExit(cleanup: () => void) {
  cleanups.add(cleanup);
  return () => {
    if (cleanups.delete(cleanup)) cleanup();
  };
}

// First in line, so that children are gone before other listeners free the devices that they use.
process.prependListener('exit', () => {
  for (const cleanup of [...cleanups].reverse()) {
    try {
      cleanup();
    } catch (error) {
      console.error('clean-up failed:', error);
    }
  }
});
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
  process.on(signal, () => process.exit(128 + constants.signals[signal]));
}

export function temporaryDirectory(name: string, parent = tmpdir()) {
  const path = mkdtempSync(join(parent, `localvolume-${name}-`));
  return { path, remove: atExit(() => rmSync(path, { recursive: true, force: true, maxRetries: 5 })) };
}

const portsHandedOut = new Set<number>();

/** Picks below the kernel's ephemeral range, so that no outgoing connection takes the port during a restart. */
export async function freePort(): Promise<number> {
  for (let attempt = 0; attempt < 100; attempt++) {
    const candidate = 12_000 + Math.floor(Math.random() * 20_000);
    if (portsHandedOut.has(candidate)) continue;
    const server = createServer().listen(candidate, '127.0.0.1');
    try {
      await once(server, 'listening');
    } catch {
      continue;
    }
    const { port } = server.address() as AddressInfo;
    portsHandedOut.add(port);
    await once(server.close(), 'close');
    return port;
  }
  throw new Error('found no free loopback port');
}

export interface RunOptions {
  input?: string;
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  timeout?: number;
}

/** Runs a command to its end and returns its standard output. A failure's message holds its standard error. */
export function run(command: string, args: string[], { input, env, cwd, timeout = 60_000 }: RunOptions = {}) {
  return new Promise<string>((resolve, reject) => {
    const options = { env: { ...process.env, ...env }, cwd, timeout, maxBuffer: 2 ** 28 };
    const child = execFile(command, args, options, (error, stdout, stderr) => {
      if (error) reject(Object.assign(error as Error, { stdout, stderr }));
      else resolve(stdout);
    });
    // A command may end without reading its input; its exit status tells the rest.
    child.stdin?.on('error', () => {}).end(input);
  });
}

export interface StartOptions {
  cwd?: string;
  logFile: string;
  env?: NodeJS.ProcessEnv;
}

/** A background program in a process group of its own, with its output appended to a file. */
export class Process {
  readonly command: string;
  readonly logFile: string;
  /** Its exit code, or the signal that ended it. */
  readonly exited: Promise<number | string>;
  running = true;
  readonly #child: ChildProcess;

  constructor(command: string, args: string[], { logFile, env, cwd }: StartOptions) {
    this.command = command;
    this.logFile = logFile;
    const log = openSync(logFile, 'a');
    this.#child = spawn(command, args, {
      env: { ...process.env, ...env },
      cwd,
      stdio: ['ignore', log, log],
      detached: true,
    });
    closeSync(log);
    const killGroup = atExit(() => this.#killGroup());
    this.exited = new Promise<number | string>((resolve) => {
      this.#child.once('exit', (code, signal) => resolve(code ?? String(signal)));
      this.#child.once('error', (error) => resolve(error.message));
    }).finally(() => {
      this.running = false;
      killGroup();
    });
  }

  get pid() {
    return this.#child.pid;
  }

  log() {
    return readFileSync(this.logFile, 'utf8');
  }

  signal(signal: NodeJS.Signals) {
    this.#child.kill(signal);
  }

  /** Like `eventually`, but gives up with the end of the log as soon as the program dies. */
  until<T>(check: () => T | Promise<T>, timeout = 90_000) {
    return eventually(
      async () => {
        if (this.running) return check();
        throw new Hopeless(`${this.command} ended (${await this.exited}):\n${this.log().slice(-3000)}`);
      },
      { timeout },
    );
  }

  /** Asks the program to end, and kills it if it has not after `patience` milliseconds. */
  async stop(patience = 10_000) {
    this.signal('SIGTERM');
    const timer = setTimeout(() => this.signal('SIGKILL'), patience);
    return this.exited.finally(() => clearTimeout(timer));
  }

  async kill() {
    this.signal('SIGKILL');
    return this.exited;
  }

  #killGroup() {
    try {
      if (this.pid) process.kill(-this.pid, 'SIGKILL');
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
    }
  }
}

export const start = (command: string, args: string[], options: StartOptions) => new Process(command, args, options);
