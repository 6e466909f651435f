// LVM takes one snapshot at a time, and cannot take one of a suspended LV. So it makes each snapshot of a group
// beforehand, and the pool is then told to take that same device anew while hold.ts holds the writes.
import type { Retake } from '../../capabilities.ts';
import { StorageError } from '../../error.ts';
import type { OwnedRef, StorageRef } from '../../inventory.ts';
import { requireNotSuspended, requireOwned, requireVolume } from '../group/ownership.ts';
import { isSnapshot } from '../group/tags.ts';
import type { VolumeGroup } from '../group/volume-group.ts';
import { verifiedPath } from '../volume/device.ts';
import { messagePool, poolPart, thinIDs } from './device.ts';

export async function planRetake(
  group: VolumeGroup,
  ref: OwnedRef,
  sourceRef: StorageRef,
): Promise<Retake | undefined> {
  const listing = await group.read();
  const [snapshot, { lv: source }] = [requireVolume(listing, ref), requireVolume(listing, sourceRef)];
  requireOwned(snapshot, ref.ownerUID, 'preparing');
  requireNotSuspended(group.name, source);
  if (!source.active) return undefined;
  const [own, origin] = await thinIDs(group, [snapshot.lv, source]);
  if (!isSnapshot(snapshot.meta) || snapshot.lv.origin !== source.name || !own || !origin)
    throw new StorageError('WrongState', `${snapshot.lv.name} is no snapshot of ${source.name}`);
  const sourcePath = await verifiedPath(group, source);
  // Deleting a device takes time in proportion to its data, so it is done before any write is held.
  await messagePool(group, source, `delete ${own}`);
  return { sourcePath, poolDevice: poolPart(group, source, '-tpool'), message: `create_snap ${own} ${origin}` };
}
