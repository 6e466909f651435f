import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import type { DiscoveryScope, GroupSettings } from '../config.ts';
import { StorageError } from '../error.ts';
import { HostState } from './state.ts';

/** No command is given longer than this, unless `commandTimeoutMs` is longer still. */
export const LONGEST_COMMAND_MS = 10 * 60_000;

/** Says how to reach the host. */
export interface HostOptions {
  /** A volume group that bears the mark of any other node is never changed. */
  nodeName?: string;
  /** Run the host's own tools, in the namespaces of process 1. */
  nsenter: boolean;
  /** The kernel has no device-mapper, so no LV is activated, wiped or formatted. */
  metadataOnly: boolean;
  commandTimeoutMs: number;
  /** This is asked each time that a pool is about to take a disk. */
  discovery?: () => DiscoveryScope;
  /** This is asked at each listing of a volume group. */
  groupSettings?: (volumeGroup: string) => GroupSettings;
  /** This is called after each command, for logs and metrics. */
  onCommand?: (report: { argv: string[]; seconds: number; failure?: string }) => void;
}

/** Says how to run one command. */
export interface RunOptions {
  timeoutMs?: number;
  /**
   * The program is the image's, and runs in this process's namespaces, so the host need not have it.
   * Paths in its arguments must come from `Host.file`.
   */
  fromImage?: boolean;
  /** This is written to the command's standard input. Unlike an argument, it is in no log or process list. */
  input?: string;
  env?: Record<string, string>;
  /** Exit codes other than 0 that are answers rather than failures. */
  expectedCodes?: number[];
  /** The command's IO is to be served only when the disk has nothing else to do. */
  idlePriority?: boolean;
  /** This kills the command. Only one that changes nothing may have it. */
  signal?: AbortSignal;
  /** This gets each line of the output, which is then not kept. */
  onLine?: (line: string) => void;
  /** This is called once the process is really gone, which may be long after its deadline. */
  onExit?: () => void;
  log?: CommandLog;
}

/** Reads the output of a command that tells its outcome some time before it exits. */
export interface CommandLog {
  /** This is asked after each piece of the output. On true, `onSuccess` is called. */
  showsSuccess(stdout: string, lastPiece: string): boolean;
  onSuccess(result: CommandResult): void;
  /** Returns the result as it would be without the log. */
  unfold(result: CommandResult): CommandResult;
}

/** Holds the exit code and the output of a command that has ended. */
export interface CommandResult {
  code: number;
  stdout: string;
  stderr: string;
}

const NSENTER = ['nsenter', '--target', '1', '--mount', '--uts', '--ipc', '--net', '--pid', '--'];
/** It runs ahead of nsenter, so it comes from the agent's image and the host need not have it. */
const IONICE = ['ionice', '-c', '3'];
/** nsenter searches this process's PATH among the host's files. NixOS has its tools in the last of these. */
const HOST_DIRECTORIES = ['/usr/sbin', '/usr/bin', '/sbin', '/bin', '/run/current-system/sw/bin'];
const STDERR_SHOWN = 1000;

/** Gives access to the commands and files of the machine that holds the disks. */
export class Host {
  readonly options: HostOptions;
  readonly state = new HostState();
  readonly #running = new Set<Promise<unknown>>();
  #stopped = false;
  #hasIonice: Promise<boolean> | undefined;

  constructor(options: HostOptions) {
    this.options = options;
  }

  /**
   * Returns the path at which this process sees an absolute path of the host. An absolute symbolic
   * link below it leads to this process's own root; `HostFiles.locate` follows such links properly.
   */
  file(path: string): string {
    return this.options.nsenter ? `/proc/1/root${path}` : path;
  }

  /** This file lists the host's mounts. */
  get mountTableFile(): string {
    return this.options.nsenter ? '/proc/1/mountinfo' : '/proc/self/mountinfo';
  }

  /** Put before a command, this makes it run on the host. */
  get entry(): string[] {
    return this.options.nsenter ? NSENTER : [];
  }

  /** The environment of every command. */
  get env(): NodeJS.ProcessEnv {
    const PATH = [process.env.PATH ?? [], this.options.nsenter ? HOST_DIRECTORIES : []].flat().join(':');
    return { ...process.env, PATH, LC_ALL: 'C', LVM_SUPPRESS_FD_WARNINGS: '1' };
  }

  /** Runs a command without a shell, and waits for it to exit. It throws if the command fails. */
  async run(argv: string[], options: RunOptions = {}): Promise<CommandResult> {
    const prefix = [
      ...(options.idlePriority && (await this.#canLowerIoPriority()) ? IONICE : []),
      ...(options.fromImage ? [] : this.entry),
    ];
    // A failure would be reported as a fault of the disks, so the caller waits until the process ends.
    if (this.#stopped) await new Promise(() => undefined);
    const started = performance.now();
    const report = (failure?: string) =>
      this.options.onCommand?.({ argv, seconds: (performance.now() - started) / 1000, failure });
    try {
      const command = this.#spawn(prefix, argv, options);
      this.#running.add(command);
      const output = await command.finally(() => this.#running.delete(command));
      const result = options.log?.unfold(output) ?? output;
      if (result.code !== 0 && !options.expectedCodes?.includes(result.code)) {
        const detail = summarizeStderr(result.stderr).replaceAll(this.file('/'), '/');
        throw new StorageError('CommandFailed', `${commandName(argv)} exited with code ${result.code}: ${detail}`);
      }
      report();
      return result;
    } catch (error) {
      report(options.signal?.aborted ? undefined : (error as Error).message);
      throw error;
    }
  }

  /**
   * Says whether util-linux's `ionice` works here. Without it, commands run at the normal IO priority. BusyBox's, which
   * knows no `--version`, would run its own applets in place of the host's tools.
   */
  #canLowerIoPriority(): Promise<boolean> {
    return (this.#hasIonice ??= this.#spawn([], [...IONICE, 'ionice', '--version'], {}).then(
      ({ code }) => code === 0,
      () => false,
    ));
  }

  /**
   * Starts no more commands, and settles once each running one has exited or passed its deadline. Call it before the
   * process ends: an LVM command that is killed midway can leave an LV suspended.
   */
  async stop(): Promise<void> {
    this.#stopped = true;
    await Promise.allSettled(this.#running);
  }

  #spawn(prefix: string[], argv: string[], options: RunOptions): Promise<CommandResult> {
    const { timeoutMs = this.options.commandTimeoutMs, onLine, onExit, log } = options;
    const [program = '', ...args] = [...prefix, ...argv];
    return new Promise((resolve, reject) => {
      // A process group of its own lets the deadline reach what nsenter or a wrapper has forked.
      const child = spawn(program, args, { env: { ...this.env, ...options.env }, detached: true });
      options.signal?.addEventListener('abort', () => killGroup(child.pid));
      // A command may end without reading its input, and its exit code then tells the rest.
      child.stdin.on('error', () => undefined).end(options.input);
      const output = { stdout: '', stderr: '' };
      if (onLine) createInterface(child.stdout).on('line', onLine);
      else
        child.stdout.setEncoding('utf8').on('data', (text: string) => {
          output.stdout += text;
          if (!log?.showsSuccess(output.stdout, text)) return;
          // Warnings that came earlier are in another pipe, which a whole turn of the event loop has read.
          setImmediate(() => setImmediate(() => log.onSuccess(log.unfold({ code: 0, ...output }))));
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
        reject(
          new StorageError('CommandFailed', `The agent cannot run ${program}: ${error.message}`, {
            cause: error,
          }),
        );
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

/** Names a command in messages and metrics: by its subcommand for `lvm`, else by its program. */
export function commandName([program = '', subcommand]: string[]): string {
  return program === 'lvm' && subcommand ? subcommand : program;
}

/** Shortens a command's error output to one line that fits in a message. */
export function summarizeStderr(stderr: string): string {
  return stderr.trim().replace(/\s+/g, ' ').slice(-STDERR_SHOWN);
}

function killGroup(pid: number | undefined): void {
  try {
    if (pid) process.kill(-pid, 'SIGKILL');
  } catch {
    // The process group has already ended.
  }
}

/** Returns what the pools that share a volume group ask of it on this host. */
export function settingsOf({ options }: Host, volumeGroup: string): GroupSettings {
  return options.groupSettings?.(volumeGroup) ?? { retire: [], thinPools: [], wipe: 'Zero' };
}
