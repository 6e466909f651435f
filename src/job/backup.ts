// Backs up the claims that the Job has mounted.
import { randomUUID } from 'node:crypto';
import { lstatSync } from 'node:fs';
import { lstat, open, readdir, readFile, stat } from 'node:fs/promises';
import * as z from 'zod';
import { DATA_PATH, type Answer, type BackupTask, type ClaimRecord } from '../api/job-task.ts';
import { readStoredJSON } from '../api/stored-json.ts';
import { listSnapshots, MANIFEST_PATH, shortID, tagArguments, type Manifest } from './catalog.ts';
import { readingProgress, run } from './commands.ts';
import { failsWith, JobError } from './error.ts';
import type { Session } from './restic.ts';
import { quotesAdvice } from './repository.ts';

const summary = z.object({
  message_type: z.literal('summary'),
  snapshot_id: z.string(),
  data_added_packed: z.number(),
  total_bytes_processed: z.number(),
});

const VANISHED =
  'Earlier backups with this Secret had one, so it has been removed or the address has changed. The next backup makes a new one.';

const changedFile = z.object({ action: z.enum(['new', 'modified']), item: z.string() });

export async function backUp(session: Session, task: BackupTask): Promise<Answer<'Backup'>> {
  try {
    return await saveRun(session, task);
  } catch (error) {
    if (!failsWith(error, 'RepositoryNotFound')) throw error;
    if (!task.mayMakeRepository) throw new JobError(error.reason, `${error.message} ${VANISHED}`);
  }
  // With the password as a shell reads it from the same file, stock restic would not open the new repository.
  const advice = quotesAdvice(session.repository);
  if (advice) throw new JobError('InvalidSecret', advice);
  await run(session, ['init']).catch((error: unknown) => {
    // A Job of another namespace, or with another Secret, may have been quicker.
    if (!String(error).includes('already')) throw error;
  });
  return saveRun(session, task);
}

async function saveRun(session: Session, task: BackupTask): Promise<Answer<'Backup'>> {
  const runID = randomUUID();
  const time = task.time.replace('T', ' ').slice(0, 19);
  const common = ['backup', '--json', '--host', task.namespace, '--time', time];
  const argumentsWith = (tags: Parameters<typeof tagArguments>[0]) => [
    ...common,
    ...tagArguments({ run: runID, schedule: task.schedule, ...tags }),
  ];
  const total = { bytesRead: 0, bytesAdded: 0 };
  const claims: Manifest['claims'] = [];
  try {
    for (const [index, { record, uid, since }] of task.claims.entries()) {
      const label = `Claim ${record.name} (${index + 1} of ${task.claims.length})`;
      const save = record.volumeMode === 'Block' ? saveDevice : saveFiles;
      const saved = await save(session, record, argumentsWith({ 'claim-uid': uid, since }), label);
      total.bytesRead += saved.bytesRead;
      total.bytesAdded += saved.data_added_packed;
      claims.push({ ...record, top: saved.top });
    }
  } catch (error) {
    if (!failsWith(error, 'UnreadableFile')) throw error;
    await forgetRun(session, runID);
    throw await withOwner(error);
  }
  const manifest: Manifest = { version: 1, user: task.user, placement: task.placement, claims };
  const args = [...argumentsWith({ parts: String(claims.length) }), '--stdin', '--stdin-filename', MANIFEST_PATH];
  const last = await save(session, args, { label: 'Manifests', input: JSON.stringify(manifest, undefined, 2) });
  return { id: shortID(last.snapshot_id), bytesRead: total.bytesRead, bytesAdded: total.bytesAdded };
}

interface Saving {
  label: string;
  input?: number | string;
  knownBytes?: number;
  onLine?: (line: string) => void;
}

async function save(session: Session, args: string[], { label, input, knownBytes, onLine }: Saving) {
  let last = '';
  const note = (line: string) => {
    last = line;
    onLine?.(line);
  };
  await run(session, args, { input, read: readingProgress(label, note, knownBytes) });
  return summary.parse(JSON.parse(last));
}

async function saveFiles(session: Session, record: ClaimRecord, args: string[], label: string) {
  const path = `${DATA_PATH}/${record.name}`;
  if (!record.live) await requireMounted(path);
  // mkfs makes this folder for root alone, and a restore by another user could not write to it.
  const found = await readdir(`${path}/lost+found`).catch(() => []);
  const exclusion = found.length === 0 ? ['--exclude', `${path}/lost+found`] : [];
  // restic names the files that it reads, and counts only those of their bytes that the repository lacked.
  let bytesRead = 0;
  const onLine = (line: string) => {
    const item = line.includes('"unchanged"') ? undefined : readStoredJSON(changedFile, line)?.item;
    if (item && !item.endsWith('/')) bytesRead += lstatSync(item, { throwIfNoEntry: false })?.size ?? 0;
  };
  const saved = await save(session, [...args, '--verbose', ...exclusion, path], { label, onLine });
  const { uid, gid, mode } = await stat(path);
  return { ...saved, bytesRead, top: { uid, gid, mode: mode & 0o7777 } };
}

async function saveDevice(session: Session, record: ClaimRecord, args: string[], label: string) {
  const path = `${DATA_PATH}/${record.name}`;
  const device = await open(path).catch((error: unknown) => {
    throw new JobError('UnreadableFile', `The device cannot be opened: ${String(error)}.`, path);
  });
  try {
    const saving = { label, input: device.fd, knownBytes: record.capacityBytes };
    const saved = await save(session, [...args, '--stdin', '--stdin-filename', path], saving);
    const { total_bytes_processed: bytesRead } = saved;
    if (bytesRead >= record.capacityBytes) return { ...saved, bytesRead, top: undefined };
    throw new JobError(
      'UnreadableFile',
      `Only ${bytesRead} of ${record.capacityBytes} bytes of ${path} could be read.`,
    );
  } finally {
    await device.close();
  }
}

/** A snapshot that was unmounted before the pod started leaves an empty folder of the node, which is no backup. */
async function requireMounted(path: string): Promise<void> {
  const mounts = (await readFile('/proc/self/mountinfo', 'utf8')).split('\n').map((line) => line.split(' '));
  const [, , , folderInFilesystem] = mounts.findLast(([, , , , mountPoint]) => mountPoint === path) ?? [];
  if (folderInFilesystem !== '/') throw new JobError('JobFailed', `No snapshot is mounted at ${path}.`);
}

/** It does not wait for a lock. What it cannot remove counts for nothing, and a schedule removes that later. */
async function forgetRun(session: Session, runID: string): Promise<void> {
  try {
    const ids = (await listSnapshots(session)).filter(({ tags }) => tags.run === runID).map(({ id }) => id);
    if (ids.length > 0) await run(session, ['forget', ...ids], {}, 0);
  } catch (error) {
    console.error(`The unfinished backup stays in the repository: ${String(error)}`);
  }
}

async function withOwner(error: JobError): Promise<JobError> {
  const owner = await lstat(error.path ?? '').catch(() => undefined);
  const own = process.getuid?.();
  if (!owner || own === 0 || !/permission denied/i.test(error.message)) return error;
  const cause = `The Job runs as user ${own ?? ''}, and ${error.path ?? ''} belongs to user ${owner.uid}.`;
  return new JobError(
    error.reason,
    `${cause} Mend its mode, or set runAsUser (--run-as-user) to a user that can read it. ${error.message}`,
  );
}
