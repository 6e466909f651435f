import { spawn } from 'node:child_process';
import { StorageError } from './error.ts';
import { HostState } from './host-state.ts';

export interface HostOptions {
  /** Run the host's own tools, in the namespaces of process 1. */
  nsenter: boolean;
  /** The kernel has no device-mapper: nothing is activated, wiped or formatted. */
  metadataOnly: boolean;
  commandTimeoutMs: number;
  onCommand?: (report: { argv: string[]; seconds: number; failure?: string }) => void;
}

export interface RunOptions {
  timeoutMs?: number;
  /** Exit codes other than 0 that are answers rather than failures. */
  expectedCodes?: number[];
  /** Answers as soon as the output so far passes this test. The process ends by itself, under the same deadline. */
  isComplete?: (stdout: string, latest: string) => boolean;
  /** Called once the process is really gone, which may be long after its deadline. */
  onExit?: () => void;
}

export interface CommandResult {
  code: number;
  stdout: string;
  stderr: string;
}

const NSENTER = ['nsenter', '--target', '1', '--mount', '--uts', '--ipc', '--net', '--pid', '--'];
const STDERR_SHOWN = 1000;

/** The machine that holds the disks: its commands and its files, seen from wherever the agent runs. */
export class Host {
  readonly options: HostOptions;
  readonly state = new HostState();

  constructor(options: HostOptions) {
    this.options = options;
  }

  /** Where this process sees an absolute path of the host. Absolute symlinks below it do not resolve on the host. */
  file(path: string): string {
    return this.options.nsenter ? `/proc/1/root${path}` : path;
  }

  get mountTableFile(): string {
    return this.options.nsenter ? '/proc/1/mountinfo' : '/proc/self/mountinfo';
  }

  async run(argv: string[], options: RunOptions = {}): Promise<CommandResult> {
    const started = performance.now();
    const report = (failure?: string) =>
      this.options.onCommand?.({ argv, seconds: (performance.now() - started) / 1000, failure });
    try {
      const result = await this.#spawn(argv, options);
      if (result.code !== 0 && !options.expectedCodes?.includes(result.code)) {
        const detail = result.stderr.trim().replace(/\s+/g, ' ').slice(-STDERR_SHOWN);
        throw new StorageError('CommandFailed', `${commandName(argv)} exited with code ${result.code}: ${detail}`);
      }
      report();
      return result;
    } catch (error) {
      report((error as Error).message);
      throw error;
    }
  }

  #spawn(argv: string[], options: RunOptions): Promise<CommandResult> {
    const { timeoutMs = this.options.commandTimeoutMs, isComplete, onExit } = options;
    const [program = '', ...args] = this.options.nsenter ? [...NSENTER, ...argv] : argv;
    return new Promise((resolve, reject) => {
      // A process group of its own lets the deadline reach what nsenter or a wrapper has forked.
      const child = spawn(program, args, {
        env: { ...process.env, LC_ALL: 'C', LVM_SUPPRESS_FD_WARNINGS: '1' },
        stdio: ['ignore', 'pipe', 'pipe'],
        detached: true,
      });
      const output = { stdout: '', stderr: '' };
      child.stdout.setEncoding('utf8').on('data', (text: string) => {
        output.stdout += text;
        if (isComplete?.(output.stdout, text)) resolve({ code: 0, ...output });
      });
      child.stderr.setEncoding('utf8').on('data', (text: string) => (output.stderr += text));
      // A process stuck on a dead disk outlives SIGKILL, so the deadline does not wait for its exit.
      const deadline = setTimeout(() => {
        killGroup(child.pid);
        reject(new StorageError('CommandTimedOut', `${commandName(argv)} did not finish within ${timeoutMs / 1000}s`));
      }, timeoutMs);
      child.on('error', (error) => {
        clearTimeout(deadline);
        onExit?.();
        reject(new StorageError('CommandFailed', `cannot run ${program}: ${error.message}`, { cause: error }));
      });
      child.on('close', (code, signal) => {
        clearTimeout(deadline);
        onExit?.();
        if (code === null) reject(new StorageError('CommandFailed', `${commandName(argv)} died of ${signal ?? ''}`));
        else resolve({ code, ...output });
      });
    });
  }
}

/** `lvcreate` for `lvm lvcreate …`, else the program. */
export function commandName([program = '', subcommand]: string[]): string {
  return program === 'lvm' && subcommand ? subcommand : program;
}

function killGroup(pid: number | undefined): void {
  try {
    if (pid) process.kill(-pid, 'SIGKILL');
  } catch {
    // It ended just now.
  }
}
