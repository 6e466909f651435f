// Runs restic, and says in our own words why it failed.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import * as z from 'zod';
import { formatDuration } from '../api/duration.ts';
import { readStoredJSON } from '../api/stored-json.ts';
import { JobError } from './error.ts';
import { quotesAdvice, type Repository } from './repository.ts';

const EXIT = { incomplete: 3, noRepository: 10, locked: 11, wrongPassword: 12 };
/** restic removes its lock when it is interrupted, which it cannot do while the store is away. */
const LAST_WORDS_MS = 10_000;
const MOST_LINES = 5;

const complaint = z.union([
  z.object({ message_type: z.literal('exit_error'), message: z.string() }),
  z.object({ message_type: z.literal('error'), error: z.object({ message: z.string() }), item: z.string().optional() }),
]);

export interface Call {
  /** A file descriptor, or the text itself. */
  input?: number | string;
  /** Takes restic's standard output in place of the result. */
  read?: (output: Readable) => Promise<void>;
}

export interface Session {
  repository: Repository;
  /** For how long a request to the store may keep failing. restic alone would try each for a quarter of an hour. */
  patienceMs: number;
  signal: AbortSignal;
}

/** What restic has said on its standard error. */
class Complaints {
  readonly lines: string[] = [];
  /** The first file that it could not read or write. */
  item: string | undefined;
  /** By operation: the error of each request that it is retrying, and since when. */
  readonly retrying = new Map<string, { since: number; error: string }>();

  add(line: string): void {
    const [, operation = '', error] = /^(.*?) returned error, retrying after \S+: (.*)$/.exec(line) ?? [];
    const [, mended] = /^(.*?) operation successful after/.exec(line) ?? [];
    if (error) this.retrying.set(operation, { since: this.retrying.get(operation)?.since ?? performance.now(), error });
    else if (mended) this.retrying.delete(mended);
    else this.#note(line);
  }

  #note(line: string): void {
    const parsed = readStoredJSON(complaint, line);
    if (parsed?.message_type === 'error') this.item ??= parsed.item;
    const text = parsed?.message_type === 'error' ? parsed.error.message : (parsed?.message ?? line);
    // The first errors are the cause, and the last line is restic's verdict.
    if (text.trim()) this.lines.splice(MOST_LINES - 1, 1, text.trim());
  }
}

/** Runs one command, and returns its output. */
export async function restic({ repository, patienceMs, signal }: Session, args: string[], call: Call = {}) {
  signal.throwIfAborted();
  const { input, read } = call;
  const stuck = ['--stuck-request-timeout', `${Math.ceil(patienceMs / 1000)}s`];
  const child = spawn('restic', [...stuck, ...args], {
    env: repository.env,
    stdio: [typeof input === 'number' ? input : 'pipe', 'pipe', 'pipe'],
  });
  const [stdout, stderr] = [child.stdout, child.stderr] as [Readable, Readable];
  child.stdin?.on('error', () => undefined).end(input);
  const complaints = new Complaints();
  createInterface(stderr).on('line', (line) => {
    console.error(repository.redact(line));
    complaints.add(line);
  });
  const interrupt = () => {
    child.kill('SIGINT');
    setTimeout(() => child.kill('SIGKILL'), LAST_WORDS_MS).unref();
  };
  let lasting: string | undefined;
  const watchdog = setInterval(() => {
    const request = [...complaints.retrying.values()].find(({ since }) => performance.now() - since > patienceMs);
    if (!request || lasting) return;
    lasting = `${request.error} (for ${formatDuration(patienceMs)})`;
    interrupt();
  }, 250);
  signal.addEventListener('abort', interrupt);
  const output: Buffer[] = [];
  const reading = read?.(stdout) ?? Promise.resolve(void stdout.on('data', (chunk: Buffer) => output.push(chunk)));
  reading.catch(interrupt);
  const [code] = (await once(child, 'close').finally(() => {
    clearInterval(watchdog);
    signal.removeEventListener('abort', interrupt);
  })) as [number | null];
  await reading;
  if (code === 0) return Buffer.concat(output).toString();
  signal.throwIfAborted();
  throw failureOf(repository, code, complaints, lasting);
}

const STORE_FULL = /no space left|quota|insufficient storage|storage ?full|minimum free|\b507\b/i;
const STORE_REFUSED =
  /access ?denied|forbidden|unauthorized|access ?key|no such key: |signature|\b40[13]\b|certificate/i;
const STORE_AWAY = /dial tcp|connection re|no such host|time(d )?out|\bEOF\b|unreachable|\b50[0-4]\b/i;
const DAMAGED =
  /repository contains errors|ciphertext verification failed|damaged|(not found|missing) (in|from) (the )?(index|repo)/i;

function failureOf(repository: Repository, code: number | null, complaints: Complaints, lasting?: string) {
  const { redact, name } = repository;
  const said = redact(lasting ?? complaints.lines.join('; ')).replace(/\s+/g, ' ');
  const error = (reason: JobError['reason'], cause: string) =>
    new JobError(reason, `${cause} restic said: ${said}`, complaints.item);
  if (code === EXIT.noRepository) return new JobError('RepositoryNotFound', `There is no repository at ${name}.`);
  if (code === EXIT.wrongPassword)
    return new JobError('WrongPassword', `RESTIC_PASSWORD does not open ${name}. ${quotesAdvice(repository)}`.trim());
  if (code === EXIT.locked) return error('RepositoryLocked', `Another program has locked ${name}.`);
  if (code === EXIT.incomplete && complaints.item) return error('UnreadableFile', 'Not all files could be read.');
  if (complaints.item && /no space left|quota/i.test(said)) return error('NoRoom', 'The volume is too small.');
  if (STORE_FULL.test(said)) return error('StoreFull', `The store of ${name} is full.`);
  if (STORE_REFUSED.test(said)) return error('StoreRefused', `The store of ${name} refuses. Check the Secret.`);
  // A file that is cut short gives the same EOF as a connection that is, but restic does not keep retrying it.
  if (!lasting && DAMAGED.test(said)) return error('RepositoryDamaged', `${name} is damaged. Run restic check on it.`);
  if (lasting ?? STORE_AWAY.test(said)) return error('StoreUnreachable', `The store of ${name} cannot be reached.`);
  return error('JobFailed', code === null ? 'restic was killed, perhaps for lack of memory.' : 'restic has failed.');
}
