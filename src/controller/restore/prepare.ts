// Makes a restore's data ready and holds its claims, while their pods go on running. All of this can be undone.
import { fails, findCondition, type Finding } from '../../api/conditions.ts';
import { derivedName } from '../../api/identity.ts';
import { isKeptForGood, leakedVolumes, type LeakedVolume } from '../../api/leaked-volume.ts';
import { localReplicas } from '../../api/local-replica.ts';
import { noteOf, type LocalRestore, type RestoredClaim } from '../../api/local-restore.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { FINALIZER } from '../../api/names.ts';
import { isDeleting, isVolume, preparedID, servingNode } from '../../api/owner.ts';
import { toBytes, toQuantity } from '../../api/quantity.ts';
import { isStorageAway, isUnderWay, hasReason } from '../../api/reasons.ts';
import { provisionedName } from '../../binding/request.ts';
import { keyOf } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { sizeOfReplica } from '../replica/reconcile.ts';
import { enlist } from '../switch/steps.ts';
import { createClaim } from './claims.ts';
import type { RestoreContext } from './context.ts';
import { isOutOfReach, isSecured, type Member } from './judge-restore.ts';
import { PREPARING } from './status.ts';

export function replicaNameOf({ metadata }: LocalRestore, { name }: RestoredClaim): string {
  return derivedName(`restore-of-${name}`, metadata.uid, name);
}

export function memberOf({ view }: Context, restore: LocalRestore, entry: RestoredClaim): Member {
  const claim = view.claims.get(keyOf({ ...restore.metadata, name: entry.name }));
  const ownName = claim && provisionedName(claim);
  const isRival = (owner: LocalVolume) => owner.metadata.name !== entry.volumeName && !isDeleting(owner);
  return {
    ...{ entry, claim },
    volume: view.volumes.get(entry.volumeName),
    blank: ownName === entry.volumeName ? undefined : view.volumes.get(ownName ?? ''),
    record: view.records.get(entry.recordName ?? ''),
    rival: view.ownersOfStorage(entry.volumeID ?? '').find((owner) => isVolume(owner) && isRival(owner)),
    snapshot: entry.snapshot && view.snapshots.get(keyOf(entry.snapshot)),
    replica: entry.snapshot && view.replicas.get(replicaNameOf(restore, entry)),
  };
}

/** The user has asked for the data, so it is kept for good from now on, even if the restore fails. */
export async function callOffPurge({ client }: Context, record: LeakedVolume | undefined): Promise<void> {
  if (record && !isKeptForGood(record))
    await client.patch(leakedVolumes, record, { spec: { deletionPolicy: 'Retain', purgeAfter: null } });
}

/**
 * Enlists the claim's volume, or makes a claim that is gone. That claim comes this early so that a quota refuses it
 * before anything is taken away, and so that a StatefulSet makes no blank one.
 */
export async function prepare(context: RestoreContext, restore: LocalRestore, member: Member): Promise<void> {
  const { entry, claim, volume } = member;
  const { name, namespace = '', uid } = restore.metadata;
  if (!claim) await createClaim(context, restore, member);
  if (entry.action === 'Replace' && volume) {
    const copyName = entry.snapshot && replicaNameOf(restore, entry);
    await enlist(context, volume, { name, uid, copyName, restore: { namespace, note: noteOf(restore) } });
  }
  if (entry.snapshot && !member.replica) await createReplica(context, restore, member);
}

async function createReplica({ client }: Context, restore: LocalRestore, member: Member) {
  const { entry, volume, snapshot } = member;
  if (!snapshot || !entry.snapshot) return;
  const { name, namespace = '', uid } = restore.metadata;
  const { nodeName, poolName } = entry;
  const { volumeID, ...snapshotName } = entry.snapshot;
  const { capacity = 1, volumeMode = 'Filesystem', fsType } = snapshot.status ?? {};
  const copyAcrossNodes = nodeName !== snapshot.spec.nodeName || poolName !== snapshot.spec.poolName || undefined;
  await client.create(localReplicas, {
    metadata: { name: replicaNameOf(restore, entry), finalizers: [FINALIZER] },
    spec: {
      volume: { name: entry.volumeName, uid: volume?.metadata.uid ?? '', claim: { namespace, name: entry.name } },
      source: { snapshot: snapshotName, volumeID, copyAcrossNodes, restore: { namespace, name, uid } },
      ...{ nodeName, poolName, volumeMode, fsType, deletionPolicy: 'Delete' },
      size: toQuantity(Math.max(toBytes(capacity), presentSize(member))),
      encryption: entry.key && { secretRef: entry.key.secretRef },
    },
  });
}

/** The claim may have grown since the snapshot was taken. */
export function presentSize({ claim, volume }: Member): number {
  return volume ? sizeOfReplica(volume) : toBytes(claim?.spec.resources?.requests?.storage ?? 0);
}

/** Says what the claim still waits for before its pods may be stopped, if anything. */
export function awaited(context: Context, { entry, claim, volume, record, replica }: Member): Finding | undefined {
  const data = record ?? replica;
  if (!data || !claim) return PREPARING;
  const away = absenceOf(context, servingNode(data));
  if (away) return away;
  if (!(record ? isSecured(record) : replica && preparedID(replica))) return troubleOf(entry.source, data) ?? PREPARING;
  return entry.action === 'Replace' && volume ? awaitedOfPresent(context, entry, volume) : undefined;
}

function awaitedOfPresent(context: Context, entry: RestoredClaim, volume: LocalVolume): Finding | undefined {
  const nodeName = servingNode(volume);
  const agentAlive = context.heartbeats.isAlive(nodeName);
  if (!volume.status?.move) return PREPARING;
  if (isOutOfReach(volume, agentAlive)) return undefined;
  if (!agentAlive) {
    const advice = 'If the machine is gone for good, an administrator can delete its Node.';
    return fails('AgentSilent', `The agent on node ${nodeName}, which has claim ${entry.name}, is silent. ${advice}`);
  }
  // The fence of an earlier switch must not be taken for this one's.
  return volume.status.fence && volume.status.move.stage === 'Copying' ? PREPARING : undefined;
}

/** Says why no volume could be published on the node at present, if so. */
export function absenceOf({ view, heartbeats }: Context, nodeName: string): Finding | undefined {
  const end = 'The restore goes on when it is back.';
  if (!view.nodes.get(nodeName)) return fails('NodeRemoved', `Node ${nodeName}, which has the data, is gone. ${end}`);
  if (heartbeats.isAlive(nodeName)) return undefined;
  return fails('AgentSilent', `The agent on node ${nodeName}, which has the data, is silent. ${end}`);
}

function troubleOf(source: string, data: NonNullable<Member['record'] | Member['replica']>): Finding | undefined {
  const storageReady = findCondition(data, 'StorageReady');
  if (!storageReady || storageReady.status === 'True' || isUnderWay(storageReady)) return undefined;
  if (hasReason(storageReady, 'MovedAway', 'Destroying')) return undefined;
  const state = isStorageAway(storageReady) ? 'is away' : 'is not ready';
  return fails(storageReady.reason, `The data of ${source} ${state}. ${storageReady.message}`);
}

/** How much of the claim's data is ready, from 0 to 1. */
export function shareReady({ record, replica }: Member): number {
  if (isSecured(record) || (replica && preparedID(replica))) return 1;
  const { bytesDone = 0, bytesTotal = 0, step } = replica?.status?.copy ?? {};
  // A copy from another node is sent, and then compared.
  return ((step === 'Checking' ? 1 : 0) + Math.min(0.98, bytesDone / Math.max(bytesTotal, 1))) / 2;
}
