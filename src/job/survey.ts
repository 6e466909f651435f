// Lists a repository, and reads what a restore must know of the backups that it is to take.
import pLimit from 'p-limit';
import * as z from 'zod';
import { timestampOf } from '../api/conditions.ts';
import type { Answer, ChosenClaim, SurveyTask } from '../api/job-task.ts';
import { MAX_LISTED_BACKUPS, type HeldBackup } from '../api/restored-backup.ts';
import { readStoredJSON } from '../api/stored-json.ts';
import { backupsAmong, listSnapshots, manifest, MANIFEST_PATH, shortID, type Backup, type Part } from './catalog.ts';
import { chooseBackups, type Choice } from './choose.ts';
import { run } from './commands.ts';
import { JobError } from './error.ts';
import type { Session } from './restic.ts';

const MIB = 2 ** 20;
const READS_AT_ONCE = 2;

export async function survey(session: Session, task: SurveyTask): Promise<Answer<'Survey'>> {
  const backups = backupsAmong(await listSnapshots(session));
  const isOwn = ({ namespace }: Backup) => Number((namespace ?? task.namespace) === task.namespace);
  const listed = backups.toSorted((a, b) => isOwn(b) - isOwn(a) || b.time - a.time || a.id.localeCompare(b.id));
  const held = listed.slice(0, MAX_LISTED_BACKUPS).map(describeBackup);
  let choice;
  try {
    choice = chooseBackups(listed, task);
  } catch (error) {
    if (!(error instanceof JobError)) throw error;
    return { held, chosen: [], warnings: [], refusal: { reason: error.reason, message: error.message } };
  }
  const chosen = await pLimit(READS_AT_ONCE).map(choice.choices, (each) => readClaims(session, each));
  return { held, chosen: chosen.flat(), warnings: choice.warnings };
}

function describeBackup({ id, time, namespace, schedule, parts }: Backup): HeldBackup {
  const claimNames = parts.map(({ claimName }) => claimName).sort();
  const bytes = parts.reduce((sum, part) => sum + (part.bytes ?? 0), 0);
  return { id: shortID(id), time: timestampOf(time), namespace, schedule, claimNames, bytes };
}

/** A filesystem needs more than its files: for its journal, its tables, and the unused end of each file's last block. */
const roomFor = (bytes: number) => Math.ceil((1.5 * bytes) / MIB + 64) * MIB;

async function readClaims(session: Session, { backup, parts }: Choice): Promise<ChosenClaim[]> {
  const common = ({ claimName: name, snapshotID, path, since }: Part) => ({
    claim: { name, time: timestampOf(backup.time) },
    data: { id: shortID(backup.id), snapshotID, path, since: timestampOf(since) },
  });
  if (backup.namespace === undefined) {
    const stats = await run(session, ['stats', '--json', '--no-lock', backup.id]);
    const sizeBytes = roomFor(z.object({ total_size: z.number() }).parse(JSON.parse(stats)).total_size);
    return parts
      .map(common)
      .map(({ claim, data }) => ({ ...claim, data: { ...data, volumeMode: 'Filesystem', sizeBytes } }));
  }
  const read = readStoredJSON(manifest, await run(session, ['dump', '--no-lock', backup.id, MANIFEST_PATH]));
  return parts.map((part) => {
    const { claim, data } = common(part);
    const found = read?.claims.find(({ name }) => name === claim.name);
    if (!read || !found)
      throw new JobError('RepositoryDamaged', `The manifests of backup ${data.id} cannot be read by this release.`);
    const { top, ...record } = found;
    // A directory may hold more than its size.
    const isOverfull = record.live && record.volumeMode === 'Filesystem' && (part.bytes ?? 0) > record.capacityBytes;
    const sizeBytes = isOverfull ? roomFor(part.bytes ?? 0) : record.capacityBytes;
    const { user, placement } = read;
    return { ...claim, record, user, placement, data: { ...data, volumeMode: record.volumeMode, sizeBytes, top } };
  });
}
