// Where a restore commits. Before that, any failure leaves each claim with the data that it had. After it, the restore
// only goes forward, so that no pod gets a mix of the two.
import { endOfSecond, fails, findCondition, holds, type Finding } from '../../api/conditions.ts';
import { mountOptionsOf } from '../../api/leaked-volume.ts';
import { undeletedRecordOf, type LocalRestore } from '../../api/local-restore.ts';
import { localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { isDeleting, servingNode } from '../../api/owner.ts';
import type { RestoreSwitch } from '../../api/volume-move.ts';
import { inParallel } from '../../concurrency/all-ended.ts';
import { isConflict, messageOf } from '../../kube/errors.ts';
import type { Requeue } from '../../kube/queue.ts';
import type { Context } from '../context.ts';
import { orderSwitch } from '../switch/steps.ts';
import { noteDataSince } from './backup/fill.ts';
import type { RestoreContext } from './context.ts';
import { isOutOfReach, type Member } from './judge-restore.ts';
import { COMMITTED, waitingFor, type Outcome } from './outcome.ts';
import { stopStrays } from './pods.ts';
import { memberOf } from './prepare.ts';
import { undeleteSnapshot } from './snapshots.ts';
import { endRestore, progressOf, reportRestore } from './status.ts';
import { policyFor, serveClaim, wasKeptMeanwhile } from './volumes.ts';

/** A restore that is deleted after its commit waits this long for its volumes, which then go on without it. */
const LAST_WAIT_MS = 30_000;
const POLL_MS = 500;

/** This one write decides for all of the restore's claims. Their data must be ready, and `mayReplace` must hold. */
export async function commit(context: RestoreContext, restore: LocalRestore, members: Member[]): Promise<Requeue> {
  const claims = members.map((member) => ({
    ...member.entry,
    claimUID: member.claim?.metadata.uid,
    volumeID: member.entry.volumeID ?? member.replica?.status?.volumeID,
    reclaimPolicy: member.entry.action === 'Replace' ? undefined : policyFor(context, member).reclaimPolicy,
  }));
  await reportRestore(context, restore, COMMITTED, { phase: 'Switching', committed: true, claims, progress: '50%' });
  return 0;
}

/** Gives each claim the storage that the commit names, and ends the restore when all are bound to it. */
export async function afterCommit(context: RestoreContext, restore: LocalRestore): Promise<Requeue> {
  const { claims = [], snapshots = [] } = restore.status ?? {};
  const members = claims.map((entry) => memberOf(context, restore, entry));
  const wasKept = await inParallel(members, (member) => wasKeptMeanwhile(context, member));
  if (wasKept.includes(true)) {
    const kept = claims.map((entry, index) =>
      wasKept[index] ? { ...entry, reclaimPolicy: 'Retain' as const } : entry,
    );
    await reportRestore(context, restore, COMMITTED, { claims: kept });
    return 0;
  }
  await inParallel(members, (member) => noteDataSince(context, member));
  const replaced = members.filter(({ entry }) => entry.action === 'Replace');
  // A failure here ends the pass. So the restore never ends with some of these volumes ordered and others not.
  const switched = await inParallel(replaced, (member) => switchVolume(context, restore, member));
  const others = await inParallel(
    [
      ...members.filter(({ entry }) => entry.action !== 'Replace').map((it) => () => serveClaim(context, restore, it)),
      ...snapshots.map((entry) => () => undeleteSnapshot(context, restore, entry)),
    ],
    (step) => step().catch(asOutcome),
  );
  const outcomes = [...switched, ...others];
  const waits = outcomes.filter((outcome) => typeof outcome === 'object');
  const wait = waits.find((each) => each.reason !== COMMITTED.reason) ?? waits[0];
  if (wait) return keepWaiting(context, restore, wait, outcomes);

  const lost = outcomes.filter((outcome) => outcome === 'Gone').length;
  if (lost > 0) {
    const message = `${lost} claim(s) or snapshot(s) were deleted or changed during the switch. Any others have their data.`;
    return endRestore(context, restore, fails('ClaimChanged', message));
  }
  const volumes = replaced.flatMap(({ volume }) => volume ?? []);
  await stopStrays(context, restore, volumes);
  for (const { entry, claim } of members)
    if (claim)
      context.events.normal(claim, 'Restored', `LocalRestore ${restore.metadata.name} gave it ${entry.source}.`);
  const kept = replaced.length > 0 ? ' What they held before is on record.' : '';
  return endRestore(context, restore, holds('Restored', `The data is back.${kept}`), { progress: '100%' });
}

/** One claim's failure must not hold up the others. A conflict is no failure, and passes with the next try. */
function asOutcome(error: unknown): Finding {
  return isConflict(error)
    ? { ...COMMITTED }
    : fails('PublishFailed', `A write failed, and is tried again: ${messageOf(error)}`);
}

async function keepWaiting(context: RestoreContext, restore: LocalRestore, wait: Finding, outcomes: Outcome[]) {
  const leftMs = endOfSecond(restore.metadata.deletionTimestamp ?? '') + LAST_WAIT_MS - context.client.now();
  if (leftMs <= 0) {
    const message = `It was deleted after its commit, so its volumes go on without it. It waited with: ${wait.message}`;
    return endRestore(context, restore, fails('Cancelled', message));
  }
  const progress = progressOf(outcomes.map((outcome) => (typeof outcome === 'string' ? 1 : 0.5)));
  await reportRestore(context, restore, wait, { progress });
  // No watch tells when a failed write can succeed, or when a VolumeSnapshot is ready.
  const needsPoll = outcomes.some((outcome) => typeof outcome === 'object' && outcome !== COMMITTED);
  return needsPoll || isDeleting(restore) ? POLL_MS : undefined;
}

async function switchVolume(context: Context, restore: LocalRestore, member: Member): Promise<Outcome> {
  const { uid } = restore.metadata;
  const { nodeName, poolName, volumeID = '', volumeName, claimUID } = member.entry;
  const isOurs = (volume?: LocalVolume) =>
    volume?.spec.volumeID === volumeID ||
    (volume?.status?.move?.uid === uid && volume.status.move.stage !== 'Returning');
  // Only a live read may show that the volume has gone.
  const found = isOurs(member.volume) ? member.volume : await context.client.get(localVolumes, { name: volumeName });
  if (!found || !isOurs(found)) return 'Gone';
  const order = { uid, to: { nodeName, poolName, volumeID }, restore: changeOfData(context, found, member) };
  const volume = await orderSwitch(context, found, order);
  if (volume.status?.move?.uid === uid) return waitingFor(member.entry.name, volume);
  const { claim } = member;
  if (!claim || claim.metadata.uid !== claimUID || isDeleting(claim) || isDeleting(volume)) return 'Gone';
  return claim.status?.phase === 'Bound' ? 'Done' : waitingFor(member.entry.name, volume);
}

/** Says what the volume takes on with its new data, and what it must remember of the old for that data's record. */
function changeOfData(context: Context, volume: LocalVolume, { entry, record, replica }: Member) {
  const { spec, status = {} } = volume;
  const hasOtherFilesystem = replica !== undefined && replica.status?.fsType !== status.fsType;
  const incoming: RestoreSwitch['incoming'] = {
    disk: record?.spec.volumeTemplate?.disk,
    // Options of another kind of filesystem would keep this one from being mounted.
    mountOptions: record ? optionsOf(record, spec) : hasOtherFilesystem ? [] : undefined,
    secretRef: entry.key?.secretRef,
    keyFingerprint: entry.key?.fingerprint,
    recordName: undeletedRecordOf(entry),
    retain: record && !entry.backup && record.spec.reason !== 'Deleted',
    restores: record?.spec.restores,
  };
  const replaced: RestoreSwitch['replaced'] = {
    ...{ disk: spec.disk, mountOptions: spec.mountOptions, diskID: status.diskID },
    ...{ secretRef: spec.encryption?.secretRef, keyFingerprint: status.keyFingerprint },
    size: status.capacity ?? String(spec.size),
    reason: reasonOfRecord(context, volume, undeletedRecordOf(entry) !== undefined),
  };
  return { incoming, replaced };
}

/** A record that was made from the disk alone knows no options, so the volume keeps its own. */
function optionsOf(record: NonNullable<Member['record']>, { mountOptions }: LocalVolume['spec']): string[] | undefined {
  const recorded = mountOptionsOf(record) ?? (record.spec.volumeTemplate && []);
  return recorded?.join() === (mountOptions ?? []).join() ? undefined : recorded;
}

/** What an undelete replaces counts as deleted in its turn. What a snapshot or a backup replaces is kept until someone purges it. */
function reasonOfRecord({ heartbeats }: Context, volume: LocalVolume, isUndelete: boolean) {
  if (findCondition(volume, 'NodePresent')?.status === 'False') return 'NodeRemoved';
  if (isOutOfReach(volume, heartbeats.isAlive(servingNode(volume)))) return 'StorageMissing';
  return isUndelete ? 'Deleted' : 'Retained';
}
