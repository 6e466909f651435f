// Forgets a schedule's expired backups, frees their space, and checks the repository.
import type { Answer, UpkeepTask } from '../api/job-task.ts';
import { listSnapshots } from './catalog.ts';
import { run } from './commands.ts';
import { snapshotsToForget } from './judge-forgetting.ts';
import type { Session } from './restic.ts';

/** The schedule's backups wait for this Job, so it does not wait long for a lock. It runs again after the next backup. */
const LOCK_PATIENCE_MS = 60_000;
const CHECKED_SHARE = '2%';
/** This keeps a command line short. */
const FORGOTTEN_AT_ONCE = 1000;

export async function keepUp(session: Session, task: UpkeepTask): Promise<Answer<'Upkeep'>> {
  const exclusively = (...args: string[]) => run(session, args, {}, LOCK_PATIENCE_MS);
  if (task.depth === 'Recheck') console.log(await exclusively('check', '--read-data'));
  const ids = snapshotsToForget(await listSnapshots(session), task).slice(0, FORGOTTEN_AT_ONCE);
  if (ids.length > 0) await exclusively('forget', ...ids);
  if (task.depth === 'Forget') return { pruned: false };
  console.log(await exclusively('prune'));
  console.log(await exclusively('check', '--read-data-subset', CHECKED_SHARE));
  return { pruned: true };
}
