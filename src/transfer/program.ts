// Runs the image's programs on a tree. Each gets the top of the tree as descriptor 3, so no path is ever parsed.
import { spawn, type ChildProcess } from 'node:child_process';
import { readFile, type FileHandle } from 'node:fs/promises';
import type { Duplex, Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';

/** The path by which a program reaches the file that it is given. */
export const GIVEN = '/proc/self/fd/3';
/** The same for the top of a tree. */
export const TOP = `${GIVEN}/`;
export const MESSAGE_LENGTH = 1000;

export interface Exit {
  code: number;
  message: string;
}

export function start([program = '', ...args]: string[], stdio: ('ignore' | 'pipe' | number)[]): ChildProcess {
  return spawn(program, args, { stdio, cwd: '/', detached: true, env: { PATH: process.env.PATH, LC_ALL: 'C' } });
}

interface Run {
  given?: FileHandle;
  input?: Readable;
  /** Without this, the output is returned. */
  output?: FileHandle;
  signal?: AbortSignal;
  /** Exit codes other than 0 that are no failure. */
  expectedCodes?: number[];
}

export async function runProgram(argv: string[], { given, input, output, signal, expectedCodes = [] }: Run) {
  const child = start(argv, [input ? 'pipe' : 'ignore', output?.fd ?? 'pipe', 'pipe', given?.fd ?? 'ignore']);
  // A broken input ends early, and a program that has ended reads no more.
  if (input && child.stdin) pipeline(input, child.stdin).catch(() => undefined);
  const kill = () => child.kill('SIGKILL');
  signal?.addEventListener('abort', kill);
  const [pieces = [], { code, message }] = await Promise.all([child.stdout?.toArray(), exitOf(child)]);
  signal?.removeEventListener('abort', kill);
  if (code !== 0 && !expectedCodes.includes(code)) throw new Error(`${argv[0] ?? ''} failed: ${message}`);
  return { stdout: Buffer.concat(pieces as Buffer[]), message };
}

const READS_POLL_MS = 250;

/** Reports, for as long as the program runs, how many bytes it has read. */
export function watchReads(child: ChildProcess, onRead: (bytes: number) => void): void {
  const look = async () => {
    // The program may have ended just now.
    const counts = await readFile(`/proc/${child.pid ?? ''}/io`, 'utf8').catch(() => '');
    const bytes = /^rchar: (\d+)/.exec(counts)?.[1];
    if (bytes) onRead(Number(bytes));
  };
  const timer = setInterval(() => void look(), READS_POLL_MS);
  child.on('close', () => clearInterval(timer));
}

/** After a clean end of the channel the program exits by itself, which takes no longer than this. */
const LINGER_MS = 2000;

/** Waits for the program and for all that it has started. They are ended when the channel closes. */
export function exitOf(child: ChildProcess, channel?: Duplex): Promise<Exit> {
  let message = '';
  let timer: NodeJS.Timeout | undefined;
  const killGroup = () => {
    try {
      if (child.pid) process.kill(-child.pid, 'SIGKILL');
    } catch {
      // The process group has already ended.
    }
  };
  const killSoon = () => (timer = setTimeout(killGroup, LINGER_MS));
  if (channel?.destroyed) killSoon();
  else channel?.once('close', killSoon);
  child.stderr?.setEncoding('utf8').on('data', (text: string) => (message = (message + text).slice(0, MESSAGE_LENGTH)));
  child.on('exit', killGroup).on('error', (error) => (message = error.message));
  return new Promise((resolve) =>
    child.on('close', (code) => {
      channel?.off('close', killSoon);
      clearTimeout(timer);
      resolve({ code: code ?? -1, message: message.trim().replace(/\s+/g, ' ') });
    }),
  );
}
