// Judges the moves of a world that is at rest: each has ended and left nothing behind, or waits for a true cause.
import { isUnattended } from '../../../src/api/leaked-volume.ts';
import type { Json } from '../../lab/api.ts';
import { claimNamesOf, nodeOf } from '../workload.ts';
import type { World } from '../world.ts';
import { conditionOf, isDeleting, isFinalized, storageOf } from './facts.ts';

const isOver = ({ status }: Json) => status.phase === 'Succeeded' || status.phase === 'Failed';

/** Whether the node, its agent or the disk that holds this storage is away, was given up, or was left before a restore. */
function isAway(world: World, nodeName: string, id?: string): boolean {
  const { agent, disk } = world.machines.find(({ name }) => name === nodeName)!;
  const stored = id === undefined ? undefined : world.stored(id);
  if (stored?.fault?.kind === 'Gone' || (stored?.fence?.moved && world.referee.wasRewound)) return true;
  return !agent || !disk || !world.store.get('Node', nodeName) || (id !== undefined && !id.startsWith(disk.identity));
}

export function unfinishedMove(world: World, move: Json) {
  const { store, workload, machines } = world;
  const { nodeName, fromNodeName, volumes = [], committed } = move.status;
  if (isOver(move)) return isFinalized(move) && 'has ended, but keeps its finalizer';
  const reason = conditionOf(move, 'Complete')?.reason;
  const isSilent = machines.some(({ name, agent }) => !agent && [nodeName, fromNodeName].includes(name));
  const copies = store.list('LocalReplica').filter(({ spec }) => move.spec.volumeNames.includes(spec.volume.name));
  const isTargetAway = (ids: (string | undefined)[]) => ids.some((id) => isAway(world, nodeName, id));
  const isHeldUp = isTargetAway(volumes.map(({ volumeID }) => volumeID));
  const isInUse = workload.pod?.spec.nodeName === fromNodeName && !isDeleting(workload.pod);
  const causes = committed
    ? {
        AgentSilent: isSilent,
        NodeRemoved: !store.get('Node', nodeName),
        PoolMissing: isHeldUp,
        PoolReplaced: isHeldUp,
      }
    : !isDeleting(move) && {
        AgentSilent: isSilent,
        CopyInterrupted: world.linkBroken || isTargetAway(copies.map(storageOf)),
        WaitingUntilUnused: isInUse && move.spec.cutover === 'WhenUnused',
        EvictionBlocked: isInUse && workload.protected,
      };
  return !causes[reason] && `is stuck, saying ${reason}`;
}

const procedureOf = ({ store }: World, mark: Json) =>
  mark && (mark.restore ? store.get('LocalRestore', `db/${mark.name}`) : store.get('LocalMove', mark.name));

/** Whether the volume's move or restore has committed and now waits, for a cause that the move's own check has judged. */
export function waitsWithMove(world: World, { status }: Json): boolean {
  const move = procedureOf(world, status.move);
  return move?.metadata.uid === status.move?.uid && Boolean(move?.status.committed) && !isOver(move);
}

/** A volume can leave its move only by being published, which needs its node. */
export function strayMark(world: World, volume: Json) {
  const { spec, status } = volume;
  const move = procedureOf(world, status.move);
  const isLive = move && move.metadata.uid === status.move.uid && !isOver(move);
  // A person has attached the same data by hand, just as a restore committed. The volume says so.
  if (conditionOf(volume, 'Ready')?.reason === 'VolumeIDInUse') return false;
  return status.move && !isLive && !isAway(world, spec.nodeName, spec.volumeID) && 'is still in a move that has ended';
}

export function strayReplica({ store }: World, { metadata, spec }: Json) {
  const restore = spec.source && store.get('LocalRestore', `db/${spec.source.restore.name}`);
  if (restore && restore.metadata.uid === spec.source.restore.uid && !isOver(restore)) return false;
  const mark = store.get('LocalVolume', spec.volume.name)?.status.move;
  return (mark?.copyName !== metadata.name || mark.stage === 'Returning') && 'is needed by no move';
}

/** Whether this is a kept source or a move's copy, and the storage with the newer data cannot be shown to be whole. */
export function isSuccessorAway(world: World, ownerUID: string): boolean {
  const { referee } = world;
  const { spec } = referee.wishes.of(referee.moves.volumeOfCopy(ownerUID) ?? ownerUID)!.volume;
  return isAway(world, spec.nodeName, spec.volumeID);
}

/** A copy that only the operator has decided to keep must raise the leak alert, or nobody would know of it. */
export function silentLastCopy(world: World, record: Json) {
  const { reason, formerOwner, volumeID } = record.spec;
  const volume = world.store.get('LocalVolume', formerOwner.name);
  const isStranded = volume?.metadata.uid === formerOwner.uid && !world.store.get('Node', volume.spec.nodeName);
  const isLastCopy = reason === 'Moved' && isStranded && !isDeleting(volume) && volume.spec.volumeID !== volumeID;
  return isLastCopy && !isUnattended(record, true) && 'is the last copy, and raises no alert';
}

export function lostClaim(world: World, { metadata, spec, status }: Json) {
  const volume = world.store.get('LocalVolume', spec.volumeName ?? '');
  const isOwn = volume?.spec.claimRef?.uid === metadata.uid && !isDeleting(volume);
  const isSound = isOwn && conditionOf(volume, 'Ready')?.status === 'True';
  return isSound && status.phase === 'Lost' && 'stays Lost, though its volume is ready';
}

/** A pod that has a node never gets another, so one whose volume has gone elsewhere can never start. */
export function strandedPod({ store }: World, pod: Json) {
  const isElsewhere = (name: string) => {
    const claim = store.get('PersistentVolumeClaim', `db/${name}`);
    const pv = claim?.status.phase === 'Bound' && store.get('PersistentVolume', claim.spec.volumeName);
    return pv && nodeOf(pv) !== pod.spec.nodeName;
  };
  return pod.spec.nodeName && !isDeleting(pod) && claimNamesOf(pod).some(isElsewhere) && 'is left on the old node';
}
