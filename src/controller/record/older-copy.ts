// Gathers the facts for judgeNewerCopy. An older copy is a move's kept source, or a replica that has been deleted.
import { endOfSecond, findCondition, holds, withFindings, type Finding } from '../../api/conditions.ts';
import { followsVolume } from '../../api/copy.ts';
import {
  isAcknowledged,
  isKeptForGood,
  isLastCopy,
  isRecord,
  isWhole,
  leakedVolumes,
  purgeBeganAt,
  successorOf,
  type LeakedVolume,
} from '../../api/leaked-volume.ts';
import { localReplicas, type LocalReplica } from '../../api/local-replica.ts';
import { isLostOrOrphaned, localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { Annotation } from '../../api/names.ts';
import {
  isReleased,
  isReplica,
  isVolume,
  preparedID,
  servingNode,
  storageID,
  type StorageOwner,
} from '../../api/owner.ts';
import { hasReason, isStorageLost } from '../../api/reasons.ts';
import type { Successor } from '../../api/volume-move.ts';
import { updateStatus } from '../../kube/changes.ts';
import { renewalTime } from '../../kube/objects.ts';
import type { Node } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import type { View } from '../view.ts';
import { judgeNewerCopy, NEWER_COPY_DELETED, type NewerCopy } from './judge-newer-copy.ts';

/** The newer data is named by a volume or by a record. */
type DataObject = LocalVolume | LeakedVolume;
type OlderCopy = LocalReplica | LeakedVolume;

const OUT_OF_SERVICE_TAINT = 'node.kubernetes.io/out-of-service';

/** No event tells of a single heartbeat, so a destruction that waits for one looks again this often. */
export const HEARTBEAT_POLL_MS = 1000;

const NEWER_COPY_RETURNED = holds(
  'NewerCopyReturned',
  'This was kept because the newer data was lost. That is back: check it, and then purge this.',
);

export function asSuccessor({ metadata: { name, uid }, spec: { volumeID, claimRef } }: LocalVolume): Successor {
  return { name, uid, volumeID, claim: claimRef && { namespace: claimRef.namespace, name: claimRef.name } };
}

/** Returns the volume with the newer data, if this object is an older copy. A replica that was never filled is none. */
export function successorFor(object: StorageOwner | LeakedVolume): Successor | undefined {
  if (isRecord(object)) return successorOf(object);
  if (!isReplica(object) || !followsVolume(object)) return undefined;
  return (object.status?.copy?.step ?? 'Filling') === 'Filling' ? undefined : object.spec.volume;
}

/** Judges the newer copy from the caches. That is enough to keep the older copy, but not to destroy it. */
export function cachedNewerCopy(context: Context, older: StorageOwner | LeakedVolume): Finding | undefined {
  const successor = successorFor(older);
  if (!successor) return undefined;
  const newer = findNewerData(context.view, successor);
  if (!newer) return judgeNewerCopy(absenceOf(older));
  return judgeNewerCopy(newerCopyOf(context, newer, context.view.nodes.get(servingNode(newer)), 'Alive'));
}

/**
 * Judges the newer copy by live reads. An agent counts as alive for a while after it has died, so this also asks for a
 * heartbeat that was sent after the older copy fell due.
 */
export async function liveNewerCopy(
  context: Context,
  older: StorageOwner | LeakedVolume,
): Promise<Finding | undefined> {
  const { client, live, view } = context;
  const successor = successorFor(older);
  const cached = successor && findNewerData(view, successor);
  if (!cached) return cachedNewerCopy(context, older);
  const [newer, [node, lease]] = await Promise.all([
    isRecord(cached) ? client.get(leakedVolumes, cached.metadata) : client.get(localVolumes, cached.metadata),
    live.nodeAndLease(servingNode(cached)),
  ]);
  if (newer?.metadata.uid !== cached.metadata.uid || servingNode(newer) !== servingNode(cached))
    throw new Error(`${cached.kind} ${cached.metadata.name} has changed since it was cached`);
  const dueAt = isRecord(older) ? purgeBeganAt(older) : endOfSecond(older.metadata.deletionTimestamp ?? '');
  const renewedAt = Date.parse((lease && renewalTime(lease)) ?? '');
  return judgeNewerCopy(newerCopyOf(context, newer, node, renewedAt >= dueAt ? 'Alive' : 'Overdue'));
}

/** Follows the newer data from its volume to that volume's record, and on to whichever volume has recovered it. */
export function findNewerData(view: View, { name, uid, volumeID = '' }: Successor): DataObject | undefined {
  // After a restore the volume has other data, and what it had is on record.
  const replaced = view.recordsOfStorage(volumeID).find(({ spec }) => spec.replacedBy);
  if (replaced) return replaced;
  const volume = view.volumes.get(name);
  if (volume?.metadata.uid === uid && !isReleased(volume)) return volume;
  // An Unreferenced record may be storage that the volume had moved away from, so it is not taken for the newer data.
  const ownRecords = view
    .recordsOfFormerOwner(name)
    .filter(({ spec }) => spec.formerOwner?.uid === uid && spec.reason !== 'Unreferenced' && !spec.replacedBy);
  const volumes = view.ownersOfStorage(volumeID).filter(isVolume);
  return (
    [...ownRecords, ...view.recordsOfStorage(volumeID)].find((record) => !successorOf(record)) ??
    volumes.find((other) => !isReleased(other))
  );
}

function absenceOf(older: StorageOwner | LeakedVolume) {
  return hasReason(findCondition(older, 'Superseded'), 'NewerCopyDeleted') ? 'Deleted' : 'Missing';
}

function newerCopyOf(
  { heartbeats }: Context,
  newer: DataObject,
  node: Node | undefined,
  heard: 'Alive' | 'Overdue',
): NewerCopy {
  const nodeName = servingNode(newer);
  const presence = isOutOfService(node) ? 'OutOfService' : 'Present';
  return {
    description: `${newer.kind} ${newer.metadata.name}`,
    nodeName,
    node: node ? presence : 'Absent',
    agent: heartbeats.isAlive(nodeName) ? heard : 'Silent',
    storage: storageOf(newer),
    wish: wishFor(newer),
  };
}

function storageOf(newer: DataObject): NewerCopy['storage'] {
  const storageReady = findCondition(newer, 'StorageReady');
  if (isStorageLost(storageReady) || (!isRecord(newer) && isLostOrOrphaned(newer))) return 'Lost';
  // This counts as lost, not as unknown: the condition clears when the pod stops, and the older copy would then go.
  if (hasReason(findCondition(newer, 'FilesystemFault'), 'FilesystemFailed')) return 'Lost';
  return (isRecord(newer) ? isWhole(newer) : preparedID(newer)) ? 'Whole' : 'Unknown';
}

/** A deleted volume may still serve its pod, so its deletion counts only once that is approved. */
function wishFor(newer: DataObject): NewerCopy['wish'] {
  if (!isRecord(newer)) return findCondition(newer, 'DeletionApproved')?.status === 'True' ? 'Destroy' : 'Keep';
  if (newer.spec.deletionPolicy === 'Delete') return 'Destroy';
  return isAcknowledged(newer) ? 'Abandon' : 'Keep';
}

/**
 * Writes the verdict into the record's condition Superseded. A record that was kept for good as the last copy goes on
 * saying so after the newer data is back, because it would otherwise leak silently.
 */
export async function reportSuperseded(
  context: Context,
  record: LeakedVolume,
  verdict: Finding,
): Promise<LeakedVolume> {
  const wasToBePurged = record.spec.reason !== 'Moved' || record.metadata.annotations?.[Annotation.stopwatch];
  const staysFlagged = isLastCopy(record) && isKeptForGood(record) && wasToBePurged && verdict.status !== 'False';
  if (staysFlagged && verdict.reason !== 'NewerCopyWhole') return record;
  const Superseded = staysFlagged ? NEWER_COPY_RETURNED : verdict;
  return updateStatus(context.client, leakedVolumes, record, {
    conditions: withFindings(record, { Superseded }, context.client.now(), {}),
  });
}

/**
 * Notes on each older copy that a user has had the newer data destroyed. Call it before the last object that names that
 * data goes, or the older copies would take the data for lost and be kept for good.
 */
export async function tellOlderCopiesOfDeletion(context: Context, newer: DataObject): Promise<void> {
  const { client, view } = context;
  for (const older of olderCopiesOf(view, newer)) {
    const successor = successorFor(older);
    if (!successor || findNewerData(view, successor)?.metadata.uid !== newer.metadata.uid) continue;
    if (isRecord(older)) {
      await reportSuperseded(context, older, NEWER_COPY_DELETED);
    } else {
      const conditions = withFindings(older, { Superseded: NEWER_COPY_DELETED }, client.now(), {});
      await updateStatus(client, localReplicas, older, { conditions });
    }
  }
}

/** Returns every older copy whose newer data this object may hold, and possibly others. */
function olderCopiesOf(view: View, newer: DataObject): OlderCopy[] {
  const { name = '', uid = '' } = (isRecord(newer) ? newer.spec.formerOwner : newer.metadata) ?? {};
  const volumeID = (isRecord(newer) ? newer.spec.volumeID : storageID(newer)) ?? '';
  return [...new Set([...[uid, volumeID].flatMap(view.recordsOfSuccessor), ...view.replicasOfVolume(name)])];
}

/** Calls `wake` for each older copy whenever its newer copy changes, or that copy's Node or agent does. */
export function watchNewerCopies({ view, heartbeats }: Context, wake: (older: OlderCopy) => void): void {
  const newerChanged = (newer: DataObject) => olderCopiesOf(view, newer).forEach(wake);
  const nodeChanged = (name: string) =>
    [...view.volumesOnNode(name), ...view.recordsOnNode(name)].forEach(newerChanged);
  view.volumes.onChange((volume, { previous }) => {
    newerChanged(volume);
    if (previous && storageID(previous) !== storageID(volume)) newerChanged(previous);
  });
  view.records.onChange((record) => successorOf(record) ?? newerChanged(record));
  heartbeats.onChange(nodeChanged);
  view.nodes.onChange((node, { previous, deleted }) => {
    if (deleted || !previous || isOutOfService(node) !== isOutOfService(previous)) nodeChanged(node.metadata.name);
  });
}

function isOutOfService(node: Node | undefined): boolean {
  return node?.spec?.taints?.some(({ key }) => key === OUT_OF_SERVICE_TAINT) ?? false;
}
