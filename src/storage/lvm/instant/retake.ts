// LVM takes one snapshot at a time, and cannot take one of a suspended LV. So it makes each snapshot of a group
// beforehand, and the kernel is then told to take that same device anew while hold.ts holds the writes.
import type { Retake } from '../../capabilities.ts';
import { StorageError } from '../../error.ts';
import type { OwnedRef, StorageRef } from '../../inventory.ts';
import { LuksDevice } from '../../luks/device.ts';
import { requireNotSuspended, requireOwned, requireVolume } from '../group/ownership.ts';
import type { LogicalVolume } from '../group/report.ts';
import { isSnapshot } from '../group/tags.ts';
import type { VolumeGroup } from '../group/volume-group.ts';
import { emptyClassic } from '../temporary/classic.ts';
import { messagePool, poolPart, thinIDs } from '../thin/device.ts';
import { verifiedPath } from '../volume/device.ts';

export async function planRetake(
  group: VolumeGroup,
  ref: OwnedRef,
  sourceRef: StorageRef,
): Promise<Retake | undefined> {
  const listing = await group.read();
  const { lv, meta } = requireOwned(requireVolume(listing, ref), ref.ownerUID, 'preparing');
  const {
    lv: source,
    meta: { encrypted, key },
  } = requireVolume(listing, sourceRef);
  requireNotSuspended(group.name, source);
  if (!source.active) return undefined;
  if (!(isSnapshot(meta) || meta.temporary) || lv.origin !== source.name)
    throw new StorageError('WrongState', `${lv.name} is no snapshot of ${source.name}`);
  // Only the suspension of the device that a filesystem is mounted from makes that write out its changes.
  const clear = encrypted && (await new LuksDevice(group.host, key).path());
  const sourcePaths = [...(clear ? [clear] : []), await verifiedPath(group, source)];
  return { sourcePaths, cut: await (lv.isClassicSnapshot ? emptyClassic : emptyThin)(group, lv, source) };
}

async function emptyThin(group: VolumeGroup, lv: LogicalVolume, source: LogicalVolume): Promise<Retake['cut']> {
  const [own, origin] = await thinIDs(group, [lv, source]);
  if (!own || !origin) throw new StorageError('WrongState', `${lv.name} is no thin snapshot of ${source.name}`);
  // Deleting a device takes time in proportion to its data, so it is done before any write is held.
  await messagePool(group, source, `delete ${own}`);
  return ['message', poolPart(group, source, '-tpool'), '0', 'create_snap', own, origin];
}
