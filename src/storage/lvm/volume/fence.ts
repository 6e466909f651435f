// A fenced LV is read-only and has another name, so no PersistentVolume leads to it. LVM renames nothing while the group
// lacks a disk or a pvmove has the LV. The LV then keeps its name and gets LVM's activation skip flag, and its path goes
// when it is deactivated after the switch. All of this is in LVM's metadata, and so outlasts a reboot.
import { setTimeout as sleep } from 'node:timers/promises';
import { StorageError } from '../../error.ts';
import { setXfsApart, unmountClone } from '../../filesystem/prepare.ts';
import { readAllMounts } from '../../host/kubelet.ts';
import type { Fence, OwnedRef } from '../../inventory.ts';
import { endBases } from '../bases/thick.ts';
import { arraysUnder } from '../group/arrays.ts';
import { lookUp, requireReady, requireVolume, type GroupListing, type OwnedVolume } from '../group/ownership.ts';
import { fencedName, nameOf } from '../group/tags.ts';
import type { VolumeGroup } from '../group/volume-group.ts';
import { rebuildBeforeReload } from '../raid/rebuild.ts';
import { activate, protectIfClosed, retag, retagQuickly, retagUnlisted, setReadOnly } from './changes.ts';
import { requireClosed, verifiedPath } from './device.ts';

const UNMOUNT = { patienceMs: 2000, pollMs: 100 };

const isRenamed = ({ lv, meta }: OwnedVolume) => lv.name === fencedName(meta);

function isFenceRaised(volume: OwnedVolume): boolean {
  return volume.meta.fence !== undefined && volume.lv.readOnly && (isRenamed(volume) || volume.lv.skipsActivation);
}

/**
 * Whether a move has left the LV behind under its own name, so that activating it would give a kubelet the old data.
 * A pvmove comes to a halt without its LV, and so is let finish first.
 */
export function mustStayInactive(volume: OwnedVolume): boolean {
  return volume.meta.moved === true && !isRenamed(volume) && !volume.lv.moving;
}

export function describeFence(volume: OwnedVolume): Fence | undefined {
  const { fence: id, moved = false } = volume.meta;
  const isExposed = mustStayInactive(volume) && volume.lv.active;
  return id ? { id, raised: isFenceRaised(volume), moved, ...(isExposed && { exposed: true }) } : undefined;
}

/** Takes the steps that harm no pod which has the LV open: the tag, and the name. */
export async function beginFence(group: VolumeGroup, ref: OwnedRef): Promise<void> {
  const listing = await group.readRecent();
  const volume = requireReady(listing, ref);
  if (!volume.meta.fence && isPlain(group, volume) && canRename(listing, volume)) await takeName(group, volume);
}

/**
 * The step that completes the fence comes after a look for a pod that has slipped in. It also gives the fence a new ID, so
 * that no copy which was verified under an earlier one can pass for current.
 */
export async function raiseFence(group: VolumeGroup, ref: OwnedRef): Promise<void> {
  await awaitUnmount(group, ref);
  // A begun fence lacks only the step in which LVM itself checks the LV, so the last listing will do, however old.
  const known = group.latest && lookUp(group.latest, ref);
  if (known?.meta.owner.uid === ref.ownerUID && (await completeIfBegun(group, known))) return;
  const listing = await group.read();
  let volume = await requireClosed(group, await activate(group, requireReady(listing, ref)));
  if (isFenceRaised(volume)) return;
  if (volume.lv.hasClassicSnapshot) {
    await endBases(group, volume.lv);
    volume = await requireClosed(group, requireReady(await group.readUnlessKnown(), ref));
  }
  if (isPlain(group, volume) && (isRenamed(volume) || canRename(listing, volume))) {
    // The name goes before the permission, so that a pod that slips in is not given errors.
    if (!isRenamed(volume)) volume = await requireClosed(group, await takeName(group, volume));
    if (await completeIfBegun(group, volume)) return;
    volume = await requireClosed(group, requireReady(await group.read(), ref));
  }
  if (!isFenceRaised(volume)) await raiseStepByStep(group, volume);
}

/** Returns true if the fence is now known to stand. */
async function completeIfBegun(group: VolumeGroup, volume: OwnedVolume): Promise<boolean> {
  const isBegun = volume.meta.state === 'ready' && isRenamed(volume) && isPlain(group, volume);
  return isBegun && protectIfClosed(group, volume, newFence());
}

const newFence = () => ({ fence: crypto.randomUUID() });

/** Whether the LV's fence can do with fewer commands. A RAID array may need a rebuild before each step that reloads it. */
function isPlain(group: VolumeGroup, volume: OwnedVolume): boolean {
  const { active, readOnly, skipsActivation, hasClassicSnapshot } = volume.lv;
  if (readOnly || skipsActivation || hasClassicSnapshot) return false;
  return active && !isOnRaid(group, volume) && !group.host.options.metadataOnly;
}

/** The tag comes first, because only that lets the LV have this name. */
async function takeName(group: VolumeGroup, volume: OwnedVolume): Promise<OwnedVolume> {
  const isTagged = await retagUnlisted(group, volume, newFence());
  if (!isTagged) throw new StorageError('CommandFailed', `LVM did not tag the fence of ${volume.lv.name}`);
  return rename(group, volume, fencedName(volume.meta));
}

async function raiseStepByStep(group: VolumeGroup, seen: OwnedVolume): Promise<void> {
  let volume = await retag(group, await setActivationSkip(group, seen, false), newFence());
  if (isRenamed(volume) || canRename(await group.readUnlessKnown(), volume)) {
    volume = await requireClosed(group, await rename(group, volume, fencedName(volume.meta)));
    volume = await requireClosed(group, await setReadOnly(group, volume, true));
    await setActivationSkip(group, volume, isOnRaid(group, volume));
  } else {
    await setActivationSkip(group, await requireClosed(group, await setReadOnly(group, volume, true)), true);
  }
}

/** The kubelet unmounts a moment after its pod has ended. Looking at the mounts is far cheaper than a try that fails. */
async function awaitUnmount({ host, latest }: VolumeGroup, ref: OwnedRef): Promise<void> {
  const device = latest && lookUp(latest, ref)?.lv.device;
  const giveUpAt = performance.now() + UNMOUNT.patienceMs;
  const isMounted = async () => (await readAllMounts(host)).some((mount) => mount.device === device);
  while (performance.now() < giveUpAt && (await isMounted())) await sleep(UNMOUNT.pollMs);
}

export async function markMoved(group: VolumeGroup, seen: OwnedVolume): Promise<void> {
  const volume = await retagQuickly(group, seen, { moved: true });
  if (describeFence(volume)?.exposed) await lvchange(group, volume, ['--activate', 'n']);
}

/** The name comes back after the permission, or the kubelet would mount the volume read-only. */
export async function liftFence(group: VolumeGroup, seen: OwnedVolume): Promise<void> {
  if (!seen.meta.fence) return;
  let volume = await setActivationSkip(group, await setReadOnly(group, seen, false), isOnRaid(group, seen));
  const { moved, fsType, encrypted, key } = volume.meta;
  // The moved volume may be on this node too. An encrypted one is mounted with nouuid.
  if (moved && fsType === 'xfs' && !encrypted && !group.host.options.metadataOnly) {
    await unmountClone(group.host, key);
    volume = await requireClosed(group, await activate(group, requireVolume(await group.read(), volume.meta)));
    await setXfsApart(group.host, await verifiedPath(group, volume.lv), key);
  }
  await retag(group, await rename(group, volume, nameOf(volume.meta)), { fence: undefined, moved: undefined });
}

/** An LV on RAID has the activation skip with or without a fence. */
function isOnRaid({ latest }: VolumeGroup, { lv }: OwnedVolume): boolean {
  return arraysUnder(latest, lv).length > 0;
}

function canRename({ missingDisks }: GroupListing, { lv }: OwnedVolume): boolean {
  return missingDisks === 0 && !lv.moving;
}

async function setActivationSkip(group: VolumeGroup, volume: OwnedVolume, skips: boolean): Promise<OwnedVolume> {
  if (volume.lv.skipsActivation === skips) return volume;
  return lvchange(group, volume, ['--setactivationskip', skips ? 'y' : 'n']);
}

async function lvchange(group: VolumeGroup, { lv, meta }: OwnedVolume, args: string[]): Promise<OwnedVolume> {
  return requireVolume(await group.changeLVs(['lvchange', ...args], [lv]), meta);
}

/** lvrename cannot select an LV by UUID, so that is checked in the listings before and after. */
export async function rename(group: VolumeGroup, volume: OwnedVolume, name: string): Promise<OwnedVolume> {
  if (volume.lv.name === name) return volume;
  await rebuildBeforeReload(group, volume.lv);
  await group.change(['lvrename', group.name, volume.lv.name, name]);
  const renamed = requireVolume(await group.read(), volume.meta);
  if (renamed.lv.name !== name) throw new StorageError('CommandFailed', `LVM did not rename ${volume.lv.name}`);
  return renamed;
}
