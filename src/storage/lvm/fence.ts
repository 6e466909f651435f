// A fenced LV has another name, so no PersistentVolume leads to it, and is read-only. Both are in LVM's metadata, and
// so outlast a reboot.
import { StorageError } from '../error.ts';
import { activate, retag, setReadOnly } from './changes.ts';
import { requireClosed } from './device.ts';
import { requireVolume, type OwnedVolume } from './ownership.ts';
import { fencedName, nameOf } from './tags.ts';
import type { VolumeGroup } from './volume-group.ts';

export function isFenceRaised({ lv, record }: OwnedVolume): boolean {
  return record.fence !== undefined && lv.name === fencedName(record) && lv.readOnly;
}

/** The name goes before the permission, so that a pod that slips in is not given errors, and is seen. */
export async function raiseFence(group: VolumeGroup, seen: OwnedVolume): Promise<void> {
  let volume = await requireClosed(group, await activate(group, seen));
  if (isFenceRaised(volume)) return;
  volume = await retag(group, volume, { fence: crypto.randomUUID() });
  volume = await requireClosed(group, await rename(group, volume, fencedName(volume.record)));
  await requireClosed(group, await setReadOnly(group, volume, true));
}

/** The name comes back after the permission, or the kubelet would mount the volume read-only. */
export async function liftFence(group: VolumeGroup, seen: OwnedVolume): Promise<void> {
  if (!seen.record.fence) return;
  const volume = await rename(group, await setReadOnly(group, seen, false), nameOf(seen.record));
  await retag(group, volume, { fence: undefined, moved: undefined });
}

/** lvrename cannot select an LV by UUID, so that is checked in the listings before and after. */
export async function rename(group: VolumeGroup, volume: OwnedVolume, name: string): Promise<OwnedVolume> {
  if (volume.lv.name === name) return volume;
  await group.change(['lvrename', group.name, volume.lv.name, name]);
  const renamed = requireVolume(await group.read(), volume.record);
  if (renamed.lv.name !== name) throw new StorageError('CommandFailed', `LVM did not rename ${volume.lv.name}`);
  return renamed;
}
