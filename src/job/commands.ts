// restic's commands as the tasks use them: with the right spelling of the password, and with patience for locks.
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { formatDuration } from '../api/duration.ts';
import { describeBytes } from '../api/quantity.ts';
import { readStoredJSON } from '../api/stored-json.ts';
import { failsWith } from './error.ts';
import { restic, type Call, type Session } from './restic.ts';

/** restic takes a lock for stale once it has not been renewed for half an hour. */
const LOCK_PATIENCE_MS = 35 * 60_000;
const LONGEST_LOCK_POLL_MS = 30_000;

/** restic meets a wrong password or a lock before it reads or writes any data, so the command can be run again. */
export async function run(session: Session, args: string[], call?: Call, lockPatienceMs = LOCK_PATIENCE_MS) {
  const giveUpAt = performance.now() + lockPatienceMs;
  for (let pauseMs = 0; ; pauseMs = Math.min(Math.max(2 * pauseMs, 1000), LONGEST_LOCK_POLL_MS)) {
    try {
      return await withEitherPassword(session, args, call);
    } catch (error) {
      if (!failsWith(error, 'RepositoryLocked') || performance.now() > giveUpAt) throw error;
    }
    console.log('Waiting for another program to unlock the repository');
    await sleep(pauseMs, undefined, { signal: session.signal });
    // Without --remove-all, this leaves the locks of programs that still run.
    await restic(session, ['unlock']);
  }
}

async function withEitherPassword(session: Session, args: string[], call?: Call) {
  const { repository } = session;
  try {
    return await restic(session, args, call);
  } catch (error) {
    if (!failsWith(error, 'WrongPassword') || repository.untrimmedPassword === undefined) throw error;
    [repository.env.RESTIC_PASSWORD, repository.untrimmedPassword] = [repository.untrimmedPassword, undefined];
    return restic(session, args, call);
  }
}

const status = z.object({
  message_type: z.literal('status'),
  total_bytes: z.number().default(0),
  bytes_done: z.number().optional(),
  bytes_restored: z.number().optional(),
});

/** Returns a function that logs how far the work on a claim is. The plugin shows the last line of the log. */
export function progressOf(label: string): (doneBytes: number, totalBytes: number) => void {
  const startedAt = performance.now();
  return (doneBytes, totalBytes) => {
    if (doneBytes === 0 || doneBytes > totalBytes) return;
    const secondsLeft = Math.ceil((((performance.now() - startedAt) / 1000) * (totalBytes - doneBytes)) / doneBytes);
    const share = `${Math.floor((100 * doneBytes) / totalBytes)}% of ${describeBytes(totalBytes)}`;
    console.log(`${label}: ${share}, ${formatDuration(secondsLeft * 1000)} left`);
  };
}

/** Returns a reader of the lines that a command prints under --json. It logs their progress, and hands on the others. */
export function readingProgress(label: string, onLine: (line: string) => void, knownBytes?: number) {
  return async (output: Readable) => {
    const report = progressOf(label);
    for await (const line of createInterface(output)) {
      const seen = line.includes('"status"') ? readStoredJSON(status, line) : undefined;
      if (seen) report(seen.bytes_done ?? seen.bytes_restored ?? 0, knownBytes ?? seen.total_bytes);
      else onLine(line);
    }
  };
}
