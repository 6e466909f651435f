// The program of the Jobs that the controller makes in tenants' namespaces. It has no API token.
import { writeFile } from 'node:fs/promises';
import { formatPage, TERMINATION_PATH, unpack, type Order, type Task } from '../api/job-task.ts';
import { backUp } from './backup.ts';
import { JobError } from './error.ts';
import { readRepository } from './repository.ts';
import type { Session } from './restic.ts';
import { restore } from './restore.ts';
import { survey } from './survey.ts';
import { keepUp } from './upkeep.ts';

const LONGEST_MESSAGE = 1500;

function carryOut(session: Session, task: Task): Promise<object> {
  switch (task.action) {
    case 'Backup':
      return backUp(session, task);
    case 'Survey':
      return survey(session, task);
    case 'Restore':
      return restore(session, task);
    case 'Upkeep':
      return keepUp(session, task);
  }
}

export async function runJob(packed: string): Promise<void> {
  const { task, secretName, patienceMs, page } = unpack(packed) as Order;
  const stop = new AbortController();
  const stopped = new JobError('JobFailed', 'Its pod was stopped.');
  for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => stop.abort(stopped));
  try {
    const session = { repository: readRepository(secretName, process.env), patienceMs, signal: stop.signal };
    await writeFile(TERMINATION_PATH, formatPage({ answer: await carryOut(session, task) }, page));
  } catch (error) {
    const { reason, message } = error instanceof JobError ? error : new JobError('JobFailed', String(error));
    console.error(message);
    await writeFile(
      TERMINATION_PATH,
      formatPage({ failure: { reason, message: message.slice(0, LONGEST_MESSAGE) } }, 0),
    );
    process.exitCode = 1;
  }
}
