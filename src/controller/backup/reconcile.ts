// Takes a LocalBackup through its phases, one step in each pass:
// 1. plan.ts says which claims it is of, once it has its turn.
// 2. It makes a temporary snapshot of each, which their agent cuts at one instant.
// 3. It starts the Job that reads them, and waits for its answer.
// When it has ended, job/setup.ts clears away the Job and the snapshots.
import { fails, holds, timestampOf, withFindings, type Finding } from '../../api/conditions.ts';
import {
  hasEnded,
  localBackups,
  type BackedUpClaim,
  type BackupStatus,
  type LocalBackup,
} from '../../api/local-backup.ts';
import { isDeleting } from '../../api/owner.ts';
import { publishingOf } from '../../api/publishing.ts';
import { isTooLate, TOO_LATE } from '../../api/snapshot-request.ts';
import { inParallel } from '../../concurrency/all-ended.ts';
import { updateStatus } from '../../kube/changes.ts';
import type { Requeue } from '../../kube/queue.ts';
import { keyOf } from '../../kube/types.ts';
import { followJob, JOB_POLL_MS } from '../job/follow.ts';
import { createTemporary, followTemporary } from '../job/temporary.ts';
import type { BackupContext } from './context.ts';
import { reasonToGiveWay } from './give-way.ts';
import { planBackup } from './plan.ts';
import { planJob, type Source } from './task.ts';

const TAKING = fails('TakingSnapshots', 'Its snapshots are being taken.');

export async function reconcileBackup(context: BackupContext, key: string): Promise<Requeue> {
  const backup = context.view.backups.get(key);
  if (!backup || hasEnded(backup) || isDeleting(backup)) return undefined;
  if (backup.status?.phase === 'Preparing') return prepare(context, backup);
  if (backup.status?.phase === 'Running') return follow(context, backup);
  // One backup is planned at a time, so that each sees the turns that the others have taken.
  return context.planning(async () => {
    const verdict = await planBackup(context, backup);
    if (verdict.action !== 'Begin') return (verdict.action === 'Wait' ? report : end)(context, backup, verdict.finding);
    const dataTime = timestampOf(context.client.now());
    return report(context, backup, TAKING, { ...verdict.plan, phase: 'Preparing', dataTime });
  });
}

async function prepare(context: BackupContext, backup: LocalBackup): Promise<Requeue> {
  const { claims = [], dataTime = '' } = backup.status ?? {};
  const sources = claims.map((entry) => sourceOf(context, backup, entry));
  const changed = sources.find((source) => 'reason' in source);
  if (changed) return end(context, backup, changed);
  const found = sources.filter((source) => 'entry' in source);
  await inParallel(found, (source) => takeSnapshot(context, backup, source));

  const { failure, coming } = await standingOf(context, backup);
  if (failure) return end(context, backup, failure);
  if (coming && isTooLate(dataTime, context.client.now()))
    return end(context, backup, fails('NotTaken', `${TOO_LATE} ${coming.message}`));
  if (coming) return report(context, backup, coming).then(() => JOB_POLL_MS);
  return follow(context, backup, await planJob(context, backup, found));
}

/** Returns the claim with its volume, unless one of them is no longer what the backup was planned with. */
function sourceOf({ view }: BackupContext, { metadata }: LocalBackup, entry: BackedUpClaim): Source | Finding {
  const [claim, volume] = [
    view.claims.get(keyOf({ ...metadata, name: entry.name })),
    view.volumes.get(entry.volumeName),
  ];
  const isSame =
    claim?.metadata.uid === entry.uid &&
    volume?.spec.claimRef?.uid === entry.uid &&
    volume.spec.volumeID === entry.volumeID;
  return isSame
    ? { entry, claim, volume }
    : fails('ClaimChanged', `Claim ${entry.name} was deleted first, or has got other storage.`);
}

async function takeSnapshot(context: BackupContext, backup: LocalBackup, { entry, volume }: Source): Promise<void> {
  if (!entry.snapshotName || context.view.volumes.get(entry.snapshotName)) return;
  const { nodeName, poolName, volumeMode, size } = volume.spec;
  const volumeNames = backup.status?.claims?.flatMap(({ snapshotName }) => snapshotName ?? []) ?? [];
  await createTemporary(context, backup, entry.snapshotName, {
    ...{ nodeName, poolName, volumeMode, size: volume.status?.capacity ?? size, ...publishingOf(volume.spec) },
    source: { volumeName: entry.volumeName, instant: { volumeID: entry.volumeID, volumeNames } },
    // The kernel would refuse a second xfs with the UUID of its source.
    mountOptions: volumeMode === 'Filesystem' && volume.status?.fsType === 'xfs' ? ['nouuid'] : undefined,
  });
}

/** Says why the backup's snapshots will not do, or else what one of them still waits for. */
async function standingOf(
  context: BackupContext,
  backup: LocalBackup,
): Promise<{ failure?: Finding; coming?: Finding }> {
  const claims = backup.status?.claims ?? [];
  const way = claims.map((entry) => reasonToGiveWay(context, entry)).find(Boolean);
  if (way) return { failure: way };
  const snapshots = await inParallel(claims, async ({ name, snapshotName }) =>
    snapshotName ? followTemporary(context, backup, snapshotName, `The snapshot of claim ${name}`) : undefined,
  );
  const unusable = snapshots.flatMap((standing) => (standing && standing.state !== 'Usable' ? standing : []));
  const failure = unusable.find(({ state }) => state === 'Failed')?.finding;
  return {
    failure,
    coming: unusable.length > 0 ? (unusable.find(({ finding }) => finding)?.finding ?? TAKING) : undefined,
  };
}

async function follow(context: BackupContext, backup: LocalBackup, plan?: Awaited<ReturnType<typeof planJob>>) {
  const job = await followJob(context, { owner: backup, action: 'Backup', id: '', plan: plan && (() => plan) });
  if (job.state === 'Done')
    return end(context, backup, holds('BackedUp', `The repository has it as ${job.answer.id}.`), job.answer);
  // A snapshot that has overflowed shows in the Job only as files that cannot be read.
  const failure = (await standingOf(context, backup)).failure ?? (job.state === 'Failed' ? job.finding : undefined);
  if (failure) return end(context, backup, failure);
  await report(context, backup, job.finding, { phase: 'Running' });
  return job.state === 'Starting' ? JOB_POLL_MS : undefined;
}

async function report({ client }: BackupContext, backup: LocalBackup, Complete: Finding, fields: BackupStatus = {}) {
  await updateStatus(client, localBackups, backup, {
    ...fields,
    conditions: withFindings(backup, { Complete }, client.now()),
  });
  return undefined;
}

async function end(context: BackupContext, backup: LocalBackup, outcome: Finding, fields: BackupStatus = {}) {
  const { client, events, endedBackups } = context;
  const phase = outcome.status === 'True' ? 'Succeeded' : 'Failed';
  await report(context, backup, outcome, { ...fields, phase, completionTime: timestampOf(client.now()) });
  events[phase === 'Succeeded' ? 'normal' : 'warn'](backup, outcome.reason, outcome.message);
  endedBackups.inc({ phase, reason: outcome.reason });
  return undefined;
}
