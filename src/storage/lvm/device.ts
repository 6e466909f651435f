// The checks before anything writes to a volume's device.
import { setTimeout } from 'node:timers/promises';
import { StorageError } from '../error.ts';
import { blockDeviceAt, findHolders } from '../holders.ts';
import type { Host } from '../host.ts';
import type { VolumeGroup } from './volume-group.ts';
import { requireNotSuspended, requireVolume, requireOwner, requireState, type OwnedVolume } from './ownership.ts';
import type { LogicalVolume } from './report.ts';

const UNKNOWN_HOLDER = 'a user that has no mount or process, such as a lazily unmounted filesystem';
const UDEV_PATIENCE_MS = 3000;
const UDEV_POLL_MS = 100;

export function devicePath(group: VolumeGroup, lv: LogicalVolume): string {
  return `/dev/${group.name}/${lv.name}`;
}

/** The kernel's open count says whether a volume is held; the search only finds the names. */
export async function describeHolders(host: Host, lvs: LogicalVolume[]): Promise<(lv: LogicalVolume) => string[]> {
  const devices = lvs.filter((lv) => lv.open).map((lv) => lv.device);
  const found = await findHolders(host, devices);
  return (lv) => {
    const holders = lv.open ? found.get(lv.device) : [];
    return holders && (holders.length > 0 || !lv.open) ? holders : [UNKNOWN_HOLDER];
  };
}

export async function requireClosed(group: VolumeGroup, seen: OwnedVolume): Promise<OwnedVolume> {
  if (group.host.options.metadataOnly) return seen;
  let volume = seen;
  await untilClosed(group, seen.lv, async () => {
    volume = requireVolume(await group.read(), seen.record);
    requireOwner(volume, seen.record.owner.uid);
    requireState(volume, seen.record.state);
    return volume.lv;
  });
  return volume;
}

/** udev opens a device for a moment after each write to it, which is waited out. Any other holder is an error. */
export async function untilClosed(group: VolumeGroup, seen: LogicalVolume, reread: () => Promise<LogicalVolume>) {
  const giveUpAt = performance.now() + UDEV_PATIENCE_MS;
  let lv = seen;
  while (lv.open !== false) {
    if (lv.open === undefined) {
      throw new StorageError('CommandFailed', `LVM cannot tell whether ${lv.name} is open; is device-mapper loaded?`);
    }
    const holders = (await describeHolders(group.host, [lv]))(lv);
    const isTransient = holders.every((holder) => holder === UNKNOWN_HOLDER || /^process .*udev/.test(holder));
    if (!isTransient || performance.now() > giveUpAt) {
      throw new StorageError('InUse', `${devicePath(group, lv)} is held by ${holders.join(', ')}`);
    }
    await setTimeout(UDEV_POLL_MS);
    lv = await reread();
  }
  return lv;
}

/** The path of an active volume, once it is known not to be a stale link to some other device. */
export async function verifiedPath(group: VolumeGroup, lv: LogicalVolume): Promise<string> {
  requireNotSuspended(group.name, lv);
  const path = devicePath(group, lv);
  const device = await blockDeviceAt(group.host.file(path));
  if (device === lv.device) return path;
  throw new StorageError(
    'CommandFailed',
    `${path} should be device ${lv.device} but is ${device ?? 'absent'}; check udev`,
  );
}
