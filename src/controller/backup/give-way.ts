// LVM neither grows nor fences a thick LV that has a snapshot. The application comes first, so its backup gives way.
import { fails, findCondition, type Finding } from '../../api/conditions.ts';
import type { BackedUpClaim } from '../../api/local-backup.ts';
import { isLostOrOrphaned, type LocalVolume } from '../../api/local-volume.ts';
import { toBytes } from '../../api/quantity.ts';
import { hasReason } from '../../api/reasons.ts';
import { describeProcedure } from '../../api/volume-move.ts';
import type { Context } from '../context.ts';
import { procedureOf } from '../volume/activity.ts';

export function isThick({ view }: Context, { spec }: LocalVolume): boolean {
  const lvm = view.pools.get(spec.poolName)?.spec.lvm;
  return lvm !== undefined && !lvm.thin;
}

/** Whether a move or a restore has its data ready, and is about to stop the volume's pods, or has done so. */
export function isWantedForSwitch(context: Context, { status }: LocalVolume): boolean {
  return status?.move !== undefined && procedureOf(context, status.move)?.status?.phase === 'Switching';
}

/** Says what the backup of this claim must give way to, if anything. */
export function reasonToGiveWay(context: Context, { name, volumeName, size }: BackedUpClaim): Finding | undefined {
  const volume = context.view.volumes.get(volumeName);
  if (!volume || !isThick(context, volume)) return undefined;
  const gaveWay = (cause: string) => fails('GaveWay', `Claim ${name} ${cause}, which its snapshot would hold up.`);
  if (volume.status?.move && isWantedForSwitch(context, volume))
    return gaveWay(`is to be switched by ${describeProcedure(volume.status.move)}`);
  return toBytes(volume.spec.size) > toBytes(size) ? gaveWay(`is to grow to ${volume.spec.size}`) : undefined;
}

/** Whether a snapshot would keep the volume's agent from fencing it. One that is being wiped has been split off. */
export function isHeldBySnapshot(context: Context, volume: LocalVolume): boolean {
  if (!isThick(context, volume) || isLostOrOrphaned(volume) || !context.heartbeats.isAlive(volume.spec.nodeName))
    return false;
  return context.view
    .temporarySnapshotsOf(volume.metadata.name)
    .some((snapshot) => !hasReason(findCondition(snapshot, 'StorageReady'), 'Destroying', 'NoStorage'));
}
