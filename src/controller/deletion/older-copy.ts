// Gathers the facts for judgeNewerCopy. An older copy is a move's kept source, or the copy of a move that was called off.
import { endOfSecond, findCondition, holds, withFindings, type Finding } from '../../api/conditions.ts';
import {
  isAcknowledged,
  isKeptForGood,
  isLastCopy,
  isRecord,
  leakedVolumes,
  purgeBeganAt,
  successorOf,
  type LeakedVolume,
} from '../../api/leaked-volume.ts';
import { isLostOrOrphaned, isMoveCopy, localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { Annotation } from '../../api/names.ts';
import { isReleased, isVolume, preparedID, servingNode, storageID, type StorageOwner } from '../../api/owner.ts';
import { hasReason, isStorageLost } from '../../api/reasons.ts';
import type { Successor } from '../../api/volume-move.ts';
import { updateStatus } from '../../kube/changes.ts';
import { renewalTime } from '../../kube/objects.ts';
import type { WorkQueue } from '../../kube/queue.ts';
import type { Node } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import type { View } from '../view.ts';
import { judgeNewerCopy, NEWER_COPY_DELETED, type NewerCopy } from './judge-newer-copy.ts';

/** An object that names a volume's storage. */
type Holder = LocalVolume | LeakedVolume;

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

/** Returns the volume with the newer data, if this is an older copy. A copy that was never filled is of no use to anyone. */
export function successorFor(view: View, object: StorageOwner | LeakedVolume): Successor | undefined {
  if (isRecord(object)) return successorOf(object);
  if (!isVolume(object) || !isMoveCopy(object) || (object.status?.copy?.step ?? 'Filling') === 'Filling')
    return undefined;
  // A copy that version 0.2.0 made knows its source only by name.
  const name = object.spec.source?.volumeName ?? '';
  return object.status?.successor ?? { name, uid: view.volumes.get(name)?.metadata.uid ?? '' };
}

/** What the caches say of the newer copy. That is enough to keep an older one, but not to destroy it. */
export function cachedVerdict(context: Context, older: StorageOwner | LeakedVolume): Finding | undefined {
  const successor = successorFor(context.view, older);
  if (!successor) return undefined;
  const holder = findHolder(context.view, successor);
  if (!holder) return judgeNewerCopy(absenceOf(older));
  return judgeNewerCopy(newerCopyOf(context, holder, context.view.nodes.get(servingNode(holder)), 'Alive'));
}

/** The same by live reads. An agent counts as alive for a while after it has died, so this also asks for a new heartbeat. */
export async function liveVerdict(context: Context, older: StorageOwner | LeakedVolume): Promise<Finding | undefined> {
  const { client, live, view } = context;
  const successor = successorFor(view, older);
  const cached = successor && findHolder(view, successor);
  if (!cached) return cachedVerdict(context, older);
  const [holder, [node, lease]] = await Promise.all([
    isRecord(cached) ? client.get(leakedVolumes, cached.metadata) : client.get(localVolumes, cached.metadata),
    live.nodeAndLease(servingNode(cached)),
  ]);
  if (holder?.metadata.uid !== cached.metadata.uid || servingNode(holder) !== servingNode(cached))
    throw new Error(`${cached.kind} ${cached.metadata.name} has changed since it was cached`);
  const dueAt = isRecord(older) ? purgeBeganAt(older) : endOfSecond(older.metadata.deletionTimestamp ?? '');
  const renewedAt = Date.parse((lease && renewalTime(lease)) ?? '');
  return judgeNewerCopy(newerCopyOf(context, holder, node, renewedAt >= dueAt ? 'Alive' : 'Overdue'));
}

/** Follows the newer data from its volume to that volume's record, and on to whichever volume has recovered it. */
export function findHolder(view: View, { name, uid, volumeID = '' }: Successor): Holder | undefined {
  const volume = view.volumes.get(name);
  if (volume?.metadata.uid === uid && !isReleased(volume)) return volume;
  // An Unreferenced record may just as well be storage that the volume had left.
  const ownRecords = view
    .leaksOfFormerOwner(name)
    .filter(({ spec }) => spec.formerOwner?.uid === uid && spec.reason !== 'Unreferenced');
  const heirs = view.ownersOfStorage(volumeID).filter(isVolume);
  return (
    [...ownRecords, ...view.leaksOfStorage(volumeID)].find((record) => !successorOf(record)) ??
    heirs.find((heir) => !isReleased(heir))
  );
}

function absenceOf(older: StorageOwner | LeakedVolume) {
  return hasReason(findCondition(older, 'Superseded'), 'NewerCopyDeleted') ? 'Deleted' : 'Missing';
}

function newerCopyOf(
  { heartbeats }: Context,
  holder: Holder,
  node: Node | undefined,
  heard: 'Alive' | 'Overdue',
): NewerCopy {
  const nodeName = servingNode(holder);
  const presence = isOutOfService(node) ? 'OutOfService' : 'Present';
  return {
    description: `${holder.kind} ${holder.metadata.name}`,
    nodeName,
    node: node ? presence : 'Absent',
    agent: heartbeats.isAlive(nodeName) ? heard : 'Silent',
    storage: storageOf(holder),
    wish: wishFor(holder),
  };
}

function storageOf(holder: Holder): NewerCopy['storage'] {
  const storageReady = findCondition(holder, 'StorageReady');
  if (isStorageLost(storageReady) || (!isRecord(holder) && isLostOrOrphaned(holder))) return 'Lost';
  // The sign of a failed filesystem goes when its pod stops, so waiting would only put the destruction off.
  if (hasReason(findCondition(holder, 'FilesystemFault'), 'FilesystemFailed')) return 'Lost';
  const isWhole = isRecord(holder) ? storageReady?.status === 'True' : preparedID(holder) !== undefined;
  return isWhole ? 'Whole' : 'Unknown';
}

/** A deleted volume may still serve its pod, so its deletion counts only once that is approved. */
function wishFor(holder: Holder): NewerCopy['wish'] {
  if (!isRecord(holder)) return findCondition(holder, 'DeletionApproved')?.status === 'True' ? 'Destroy' : 'Keep';
  if (holder.spec.deletionPolicy === 'Delete') return 'Destroy';
  return isAcknowledged(holder) ? 'Abandon' : 'Keep';
}

/** Stores the verdict on a record. One that was kept for good as a last copy goes on saying so, or it would leak silently. */
export async function reportVerdict(context: Context, record: LeakedVolume, verdict: Finding): Promise<LeakedVolume> {
  const wasToBePurged = record.spec.reason !== 'Moved' || record.metadata.annotations?.[Annotation.stopwatch];
  const staysFlagged = isLastCopy(record) && isKeptForGood(record) && wasToBePurged && verdict.status !== 'False';
  if (staysFlagged && verdict.reason !== 'NewerCopyWhole') return record;
  const Superseded = staysFlagged ? NEWER_COPY_RETURNED : verdict;
  return updateStatus(context.client, leakedVolumes, record, {
    conditions: withFindings(record, { Superseded }, context.client.now(), {}),
  });
}

/** Call it before the last trace goes of storage that a person has had destroyed. Its older copies would be kept otherwise. */
export async function noteDeletion(context: Context, holder: Holder): Promise<void> {
  const { client, view } = context;
  for (const older of olderCopiesOf(view, holder)) {
    const successor = successorFor(view, older);
    if (!successor || findHolder(view, successor)?.metadata.uid !== holder.metadata.uid) continue;
    if (isRecord(older)) {
      await reportVerdict(context, older, NEWER_COPY_DELETED);
    } else {
      const conditions = withFindings(older, { Superseded: NEWER_COPY_DELETED }, client.now(), {});
      await updateStatus(client, localVolumes, older, { conditions });
    }
  }
}

/** Includes every older copy whose newer data this object may hold. */
function olderCopiesOf(view: View, holder: Holder): Holder[] {
  const { name = '', uid = '' } = (isRecord(holder) ? holder.spec.formerOwner : holder.metadata) ?? {};
  const volumeID = (isRecord(holder) ? holder.spec.volumeID : storageID(holder)) ?? '';
  return [...new Set([...[uid, volumeID].flatMap(view.leaksOfSuccessor), ...view.copiesOfVolume(name)])];
}

/** Wakes the older copies whenever their newer one, its Node or its agent changes. */
export function watchNewerCopies(
  { view, heartbeats }: Context,
  queues: Record<'leaks' | 'deletions', WorkQueue>,
): void {
  const holderChanged = (holder: Holder) => {
    for (const older of olderCopiesOf(view, holder))
      (isRecord(older) ? queues.leaks : queues.deletions).add(older.metadata.name);
  };
  const nodeChanged = (name: string) => [...view.volumesOnNode(name), ...view.leaksOnNode(name)].forEach(holderChanged);
  view.volumes.onChange(holderChanged);
  view.leaks.onChange((record) => successorOf(record) ?? holderChanged(record));
  heartbeats.onChange(nodeChanged);
  view.nodes.onChange((node, { previous, deleted }) => {
    if (deleted || !previous || isOutOfService(node) !== isOutOfService(previous)) nodeChanged(node.metadata.name);
  });
}

function isOutOfService(node: Node | undefined): boolean {
  return node?.spec?.taints?.some(({ key }) => key === OUT_OF_SERVICE_TAINT) ?? false;
}
