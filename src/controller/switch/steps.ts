// The switch points a volume at other storage, under the same claim. A move or a restore calls these steps in
// their order. Each only sets the stage in the volume's `status.move`, and volume.ts carries that out:
// 1. `enlist` marks the volume as the procedure's. Its pod goes on running.
// 2. `stopAndFence` has the PV withdrawn, stops the pods, and has the storage fenced.
// 3. Once the procedure has committed, `orderSwitch` names the new storage. The volume's spec is then pointed at it, the
//    volume is published there, and the storage that it has left is recorded.
// If the procedure ends or goes before step 3, the fence is lifted and the volume is published where it was.
import { isEnlisted, localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { isDeleting } from '../../api/owner.ts';
import type { RestoreSwitch, VolumeMove } from '../../api/volume-move.ts';
import { inParallel } from '../../concurrency/all-ended.ts';
import { keyOf, type Pod } from '../../kube/types.ts';
import { isHeldBySnapshot } from '../backup/give-way.ts';
import type { Context } from '../context.ts';

/** Volumes that are switched together. */
export interface Switch {
  volumes: LocalVolume[];
  /** Reads the pods that must be gone before the volumes are fenced. */
  findPods: () => Promise<Pod[]>;
  /** Returns the refusal, if there is one. */
  stopPod: (pod: Pod) => Promise<string | undefined>;
}

/** How far `stopAndFence` has got. */
export type Standstill =
  | { state: 'Withdrawing' }
  /** A pod runs, and was not to be evicted. */
  | { state: 'InUse' }
  | { state: 'EvictionRefused'; refusal: string; hasStoppedNone: boolean }
  | { state: 'Stopping'; pods: Pod[] }
  /** No pod is left. Each volume's `status.fence` tells when its agent has fenced it. */
  | { state: 'Fencing' };

const atStage = (volumes: LocalVolume[], stage: VolumeMove['stage']) =>
  volumes.filter(({ status }) => status?.move?.stage === stage);

export function setStage({ client }: Context, volume: LocalVolume, stage: VolumeMove['stage']): Promise<LocalVolume> {
  return client.patchStatus(localVolumes, volume, { move: { stage } });
}

export async function enlist(
  { client }: Context,
  volume: LocalVolume,
  procedure: Pick<VolumeMove, 'name' | 'uid' | 'copyName' | 'restore'>,
): Promise<LocalVolume> {
  if (isEnlisted(volume)) return volume;
  const { nodeName, poolName, volumeID } = volume.spec;
  // The volume may still bear the mark of a procedure that was called off, which a merge patch would partly keep.
  const { copyName = null, restore = null } = procedure;
  const move = { ...procedure, copyName, restore, stage: 'Copying', from: { nodeName, poolName, volumeID } };
  return client.patchStatus(localVolumes, volume, { move });
}

/** Takes the next step. Without `mayEvict`, a running pod is left alone unless the fencing has begun. */
export async function stopAndFence(
  context: Context,
  { volumes, findPods, stopPod }: Switch,
  mayEvict: boolean,
): Promise<Standstill> {
  const early = atStage(volumes, 'Copying');
  // The backup gives way by itself. No pod is stopped before its snapshot has gone, as that would keep the fence off.
  if (early.some((volume) => isHeldBySnapshot(context, volume))) return { state: 'Withdrawing' };
  await inParallel(early, (volume) => setStage(context, volume, 'Stopping'));
  // Once a claim is Lost, no new pod can be scheduled to the old node. So pods are listed, and stopped, only then.
  if (early.length > 0 || !volumes.every((volume) => isWithdrawn(context, volume))) return { state: 'Withdrawing' };

  const pods = await findPods();
  const running = pods.filter((pod) => !isDeleting(pod));
  const isFencing = atStage(volumes, 'Fencing').length > 0;
  if (running.length > 0 && !mayEvict && !isFencing) return { state: 'InUse' };
  for (const pod of running) {
    const refusal = await stopPod(pod);
    const hasStoppedNone = !isFencing && pod === running[0] && running.length === pods.length;
    if (refusal) return { state: 'EvictionRefused', refusal, hasStoppedNone };
  }
  if (pods.length > 0) return { state: 'Stopping', pods };

  await inParallel(atStage(volumes, 'Stopping'), (volume) => setStage(context, volume, 'Fencing'));
  return { state: 'Fencing' };
}

function isWithdrawn({ view }: Context, { metadata, spec }: LocalVolume): boolean {
  const claim = spec.claimRef && view.claims.get(keyOf(spec.claimRef));
  const isStillBound = claim?.spec.volumeName === metadata.name && claim.status?.phase === 'Bound';
  return !view.persistentVolumes.get(metadata.name) && !isStillBound;
}

/** Undoes the withdrawal of volumes that have not been fenced, so that their pods can start again. */
export async function resume(context: Context, volumes: LocalVolume[]): Promise<void> {
  for (const volume of atStage(volumes, 'Stopping')) await setStage(context, volume, 'Copying');
}

/** A move's copy equals only the source that bore this fence. A restore's data owes nothing to what it replaces. */
type Order = Pick<VolumeMove, 'uid' | 'to'> & ({ fence: string | undefined } | { restore: Partial<RestoreSwitch> });

/** Tells the volume which storage to switch to, if it is still the procedure's. */
export async function orderSwitch({ client }: Context, volume: LocalVolume, order: Order): Promise<LocalVolume> {
  const { uid, ...fields } = order;
  const { move, fence } = volume.status ?? {};
  if (move?.uid !== uid || move.stage !== 'Fencing' || ('fence' in order && fence !== order.fence)) return volume;
  const key = 'restore' in order && { keyFingerprint: order.restore.incoming?.keyFingerprint ?? null };
  return client.patchStatus(localVolumes, volume, { move: { stage: 'Switching', fence, ...fields }, ...key });
}
