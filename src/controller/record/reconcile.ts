// Follows a record, that is a LeakedVolume, from its delay to the approval of its purge. The agent then destroys the
// storage and deletes the record.
import { endOfSecond, fails, findCondition, holds, withFindings, type Finding } from '../../api/conditions.ts';
import { formatDuration } from '../../api/duration.ts';
import { leakedVolumes, purgeBeganAt, type LeakedVolume } from '../../api/leaked-volume.ts';
import { Annotation } from '../../api/names.ts';
import { hasFinalizer, isDeleting, servingNode } from '../../api/owner.ts';
import { isStorageAway } from '../../api/reasons.ts';
import { decideFate, type Fate } from '../../binding/fate.ts';
import { classFacts } from '../../binding/policy-facts.ts';
import { updateStatus } from '../../kube/changes.ts';
import type { Requeue } from '../../kube/queue.ts';
import { keyOf, type PersistentVolume } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { judgeApproval } from '../deletion/approval.ts';
import { isUnedited, recordFacts } from '../deletion/fate-facts.ts';
import { DELAYED } from '../deletion/judge-destruction.ts';
import { liveClassPolicy } from '../volume/policy.ts';
import { assignAgent } from '../volume/status.ts';
import { cachedNewerCopy, HEARTBEAT_POLL_MS, reportSuperseded, tellOlderCopiesOfDeletion } from './older-copy.ts';
import { mayBeHandedOver } from './tombstones.ts';
import { formerOwnerOf, recordUnreleased } from './write.ts';

const LONGEST_WAIT_MS = 3_600_000;
const REBUILD_RECHECK_MS = 2000;

/** Approves the purge of a record that an agent can reach, and expires one that none can. */
export async function reconcileRecord(context: Context, name: string): Promise<Requeue> {
  const cached = context.view.records.get(name);
  if (!cached || isDeleting(cached)) return;
  const newerCopy = cachedNewerCopy(context, cached);
  const judged = newerCopy ? await reportSuperseded(context, cached, newerCopy) : cached;
  const { record, waitMs, hold } = await followFate(context, judged, newerCopy);
  if (waitMs === 0) return 0;
  if (record.spec.deletionPolicy === 'Delete') await tellOlderCopiesOfDeletion(context, record);
  const expiresInMs = await reportOrExpire(
    context,
    await assignAgent(context, record, leakedVolumes),
    waitMs === undefined ? (heldByRestore(context, record) ?? hold) : DELAYED,
  );
  // Timers run on the monotonic clock, and the API server's may be set forward meanwhile.
  return waitMs === undefined ? expiresInMs : Math.min(waitMs, LONGEST_WAIT_MS);
}

function heldByRestore({ view }: Context, record: LeakedVolume): Finding | undefined {
  const [restore] = view.restoresOfRecord(record.metadata.name);
  if (!restore || record.spec.deletionPolicy !== 'Delete') return undefined;
  return fails('VolumeIDInUse', `LocalRestore ${keyOf(restore.metadata)} is bringing the data back.`);
}

interface FollowedRecord {
  record: LeakedVolume;
  /** The time that is left until its purgeAfter. */
  waitMs?: number;
  /** Set if the purge is due, and waits only for proof that the newer copy is whole. */
  hold?: Finding;
}

/**
 * Writes the record's fate into its policy. Until a user edits that policy it is only inherited, so a later Retain on
 * the former owner or the class carries over. `newerCopy` is what `judgeNewerCopy` says, if this is an older copy.
 */
async function followFate(context: Context, record: LeakedVolume, newerCopy?: Finding): Promise<FollowedRecord> {
  const { deletionPolicy, purgeAfter } = record.spec;
  if (deletionPolicy === 'Retain' && !purgeAfter) return { record };
  if (purgeAfter && (await context.stopwatch.restartIfForeign(record))) return { record, waitMs: 0 };
  // A user who has set the policy needs no proof of a newer copy.
  const proof = isUnedited(record) ? newerCopy : undefined;
  const newerCopyLost = proof?.status === 'False';
  const fate = await currentFate(context, record, newerCopyLost);
  if (fate.action === 'KeepUntil') return { record, waitMs: fate.delayMs };
  if (fate.action === 'Destroy' && proof?.status === 'Unknown') return { record, hold: { ...proof, status: 'False' } };
  if (fate.action === 'Destroy') return { record: purgeAfter ? await beginPurge(context, record) : record };
  const kept = await context.client.patch(leakedVolumes, record, {
    spec: { deletionPolicy: 'Retain', purgeAfter: null },
  });
  context.events.warn(
    record,
    fate.reason,
    newerCopyLost ? proof.message : 'Its former owner or its StorageClass does not say Delete, so the data is kept.',
  );
  return { record: kept };
}

async function currentFate(context: Context, record: LeakedVolume, newerCopyLost: boolean): Promise<Fate> {
  const { client, view, stopwatch, tombstones } = context;
  const { poolName, volumeID, purgeAfter } = record.spec;
  const className = isUnedited(record) ? view.pools.get(poolName)?.spec.discovery?.storageClassName : undefined;
  const classPolicy = classFacts(record, await liveClassPolicy(context, className));
  const countedTime = purgeAfter ? await stopwatch.countedTime(record) : undefined;
  const now = client.now();
  const facts = recordFacts(record, {
    // The approval reads the CRD. This fate only changes the record's policy, and destroys nothing.
    crdDeleted: false,
    newerCopyLost,
    classPolicy,
    purge: purgeAfter ? { after: Date.parse(purgeAfter), now, countedTime: countedTime ?? now } : 'NotScheduled',
    owners: view.ownersOfStorage(volumeID),
    tombstone: tombstones.get(volumeID),
  });
  return decideFate(facts);
}

/**
 * Sets the policy to Delete. `purgeAfter` is removed in the same write, so that a later Retain keeps the data for good.
 */
async function beginPurge({ client, events }: Context, record: LeakedVolume): Promise<LeakedVolume> {
  const { uid, generation = 0 } = record.metadata;
  const annotations = {
    [Annotation.purgeBegan]: new Date(client.now()).toISOString(),
    [Annotation.unedited]: isUnedited(record) ? `${uid}/${generation + 1}` : null,
  };
  const due = await client.patch(leakedVolumes, record, {
    metadata: { annotations },
    spec: { deletionPolicy: 'Delete', purgeAfter: null },
  });
  if (record.spec.deletionPolicy === 'Retain')
    events.normal(record, 'DelayOver', 'Its delay is over, so it is purged.');
  return due;
}

async function reportOrExpire(context: Context, record: LeakedVolume, hold?: Finding): Promise<Requeue> {
  const nodeName = servingNode(record);
  const storageReady = findCondition(record, 'StorageReady');

  if (storageReady && !isStorageAway(storageReady) && context.heartbeats.isAlive(nodeName)) {
    const approval = hold ?? (await judgeApproval(context, record));
    await report(context, record, holds('AgentAnswers', `The agent on node ${nodeName} answers for it.`), approval);
    return approval.reason === 'WaitingForAgent' ? HEARTBEAT_POLL_MS : undefined;
  }
  // A record that no agent has ever reached needs no status, so a large backlog costs no writes.
  if (!storageReady && !findCondition(record, 'Reachable')) return expire(context, record);
  const away = fails('StorageAway', `Node ${nodeName}, its agent or its disk is away. Bring it back to go on.`);
  return expire(context, await report(context, record, away, away));
}

function report({ client }: Context, record: LeakedVolume, Reachable: Finding, DeletionApproved: Finding) {
  return updateStatus(client, leakedVolumes, record, {
    conditions: withFindings(record, { Reachable, DeletionApproved }, client.now()),
  });
}

/** Deletes a record whose storage has stayed away for the retention, unless its data is meant to be kept. */
async function expire({ client, events, settings }: Context, record: LeakedVolume): Promise<Requeue> {
  if (record.spec.deletionPolicy === 'Retain' && !record.spec.ephemeral) return;
  const awaySince = findCondition(record, 'Reachable')?.lastTransitionTime ?? record.metadata.creationTimestamp;
  // The delay does not count as time away. Otherwise the record could expire just as its purge falls due.
  const since = Math.max(endOfSecond(awaySince), purgeBeganAt(record));
  const remainingMs = since + settings.leakRetentionMs - client.now();
  if (remainingMs > 0) return remainingMs;
  await client.delete(leakedVolumes, record);
  const stayed = `Storage ${record.spec.volumeID} stayed away for ${formatDuration(settings.leakRetentionMs)}.`;
  events.warn(record, 'Expired', `${stayed} If it comes back, it is recorded anew and kept.`);
  return undefined;
}

/** Writes the record for an owner that went without being released. */
export async function reconcileTombstone(context: Context, volumeID: string): Promise<Requeue> {
  const owner = context.tombstones.get(volumeID);
  if (!owner) return undefined;
  // A volume that has left its PV behind is rebuilt or recorded from that, unless another has taken its name.
  const isOwnerless = (pv: PersistentVolume) => hasFinalizer(pv) && !context.view.volumes.get(pv.metadata.name);
  if (context.view.persistentVolumesOfStorage(volumeID).some(isOwnerless)) return REBUILD_RECHECK_MS;
  if (context.view.ownersOfStorage(volumeID).some(mayBeHandedOver)) return REBUILD_RECHECK_MS;
  await recordUnreleased(context, formerOwnerOf(owner));
  context.tombstones.forget(volumeID);
  return undefined;
}
