// Where a move commits. Before that, any failure leaves the volumes where they were. After it, the move only goes forward.
import { fails, findCondition, holds, type Finding } from '../../api/conditions.ts';
import type { LocalMove } from '../../api/local-move.ts';
import { localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { isDeleting } from '../../api/owner.ts';
import { isUnderWay } from '../../api/reasons.ts';
import type { Requeue } from '../../kube/queue.ts';
import { orderSwitch } from '../switch/steps.ts';
import type { MoveContext } from './context.ts';
import { switchOf, type Member } from './members.ts';
import { endMove, progressOf, reportMove } from './status.ts';

const COMMITTED = fails('Moving', 'Every copy is verified. The volumes are being published on the target.');

/** This one write decides for all of the move's volumes. `maySwitch` must hold for each of them. */
export async function commit(context: MoveContext, move: LocalMove, members: Member[]): Promise<Requeue> {
  const volumes = members.map(({ entry, volume, replica }) => ({
    ...entry,
    volumeID: replica?.status?.volumeID,
    fence: volume.status?.fence,
  }));
  await reportMove(context, move, COMMITTED, { ...progressOf(members, move), committed: true, volumes });
  return 0;
}

/** Has each volume switched to the storage that the commit names, and ends the move when all are published there. */
export async function afterCommit(context: MoveContext, move: LocalMove): Promise<Requeue> {
  const { uid } = move.metadata;
  const { nodeName = '', volumes: entries = [] } = move.status ?? {};
  const moved: LocalVolume[] = [];
  let unfinished: LocalVolume | undefined;
  for (const { name, poolName, volumeID = '', fence, uid: volumeUID } of entries) {
    // It is read live, because a volume that the cache lacks would fail the move.
    const live = await context.client.get(localVolumes, { name });
    if (live?.metadata.uid !== volumeUID) continue;
    const volume = await orderSwitch(context, live, { uid, to: { nodeName, poolName, volumeID }, fence });
    if (volume.status?.move?.uid === uid && volume.status.move.stage === 'Switching') unfinished = volume;
    else if (volume.spec.volumeID === volumeID) moved.push(volume);
  }
  if (unfinished) return reportMove(context, move, waitingFor(unfinished)).then(() => undefined);
  if (moved.length < entries.length) {
    const message = `${entries.length - moved.length} volume(s) were deleted or changed during the switch. Any others have moved.`;
    return endMove(context, move, fails('VolumeDeleted', message));
  }
  await evictStrays(context, move, moved);
  return endMove(context, move, holds('Moved', `The volumes are on node ${nodeName}.`));
}

/** A scheduler whose cache was behind may have sent a new pod to the node that was left, where it can never start. */
async function evictStrays(context: MoveContext, move: LocalMove, volumes: LocalVolume[]): Promise<void> {
  const departed = volumes.filter(({ spec }) => spec.nodeName !== move.status?.fromNodeName);
  const { findPods, stopPod } = switchOf(context, move, departed);
  for (const pod of await findPods()) if (!isDeleting(pod)) await stopPod(pod);
}

function waitingFor(volume: LocalVolume): Finding {
  const ready = findCondition(volume, 'Ready');
  if (!ready || ready.status === 'True' || isUnderWay(ready)) return COMMITTED;
  return fails(ready.reason, `The volumes are switched, and the move only goes forward. ${ready.message}`);
}
