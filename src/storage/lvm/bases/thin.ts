// The base of a thin LV is a read-only thin snapshot, and the thin pool's metadata tells how two of them differ.
import type { BaseRequest, OnRange, Versions } from '../../capabilities.ts';
import { StorageError } from '../../error.ts';
import { requireNotSuspended, type GroupListing } from '../group/ownership.ts';
import type { LogicalVolume } from '../group/report.ts';
import { baseArguments, copyOfBase } from '../group/tags.ts';
import type { VolumeGroup } from '../group/volume-group.ts';
import { prepareToStart } from '../raid/start.ts';
import type { AllocationTarget } from '../space/allocate.ts';
import { isTrustedThinDelta, readDelta, thinDeltaVersion } from '../thin/delta.ts';
import { thinIDs } from '../thin/device.ts';
import { dropLeftSnapshot, withMetadataSnapshot } from '../thin/metadata.ts';
import { basesOf, requireBase } from './find.ts';

/** A base keeps the blocks that its origin overwrites, and must not fill the pool under running pods. */
const MOST_PERCENT = { data: 90, metadata: 70 };

function isTooFull({ volumes }: GroupListing, { thinPool }: LogicalVolume): boolean {
  const { dataPercent = 0, metadataPercent = 0 } = volumes.find(({ name }) => name === thinPool) ?? {};
  return dataPercent >= MOST_PERCENT.data || metadataPercent >= MOST_PERCENT.metadata;
}

export async function takeThinBase(
  { group, listing }: AllocationTarget,
  lv: LogicalVolume,
  { copy, have }: BaseRequest,
): Promise<string | undefined> {
  const bases = basesOf(listing, lv, copy);
  const newest = bases.at(-1);
  if (newest && newest.uuid !== have) {
    if (!newest.active) await onEach(group, ['lvchange', '--activate', 'y', '--ignoreactivationskip'], [newest]);
    return newest.uuid;
  }
  if (isTooFull(listing, lv)) return undefined;
  requireNotSuspended(group.name, lv);
  await onEach(group, ['lvremove', '--yes'], bases.slice(0, -1));
  const options = ['--permission', 'r', '--setactivationskip', 'y', '--ignoreactivationskip', '--activate', 'y'];
  const origin = ['--type', 'thin', `${group.name}/${lv.name}`];
  await prepareToStart(group, lv);
  await group.change(['lvcreate', ...baseArguments(copy, listing.sequence, 'Thin'), ...options, ...origin]);
  return basesOf(await group.read(), lv, copy).at(-1)?.uuid;
}

export async function dropThinBases(group: VolumeGroup, listing: GroupListing, copies: string[]): Promise<void> {
  const isUnwanted = (lv: LogicalVolume) => {
    const copy = lv.thinPool && copyOfBase(lv);
    return copy !== undefined && (copies.includes(copy) || isTooFull(listing, lv));
  };
  const unwanted = listing.volumes.filter(isUnwanted);
  // This comes first, because only a base that is still there makes the agent come back here.
  for (const base of unwanted) await dropLeftSnapshot(group, base);
  await onEach(group, ['lvremove', '--yes'], unwanted);
}

async function onEach(group: VolumeGroup, command: string[], lvs: LogicalVolume[]): Promise<void> {
  if (lvs.length === 0) return;
  for (const lv of lvs.filter(({ missingData }) => !missingData)) await prepareToStart(group, lv);
  await group.changeLVs(command, lvs);
}

/** Asks the thin pool's metadata. Compared with itself, a volume has `same` wherever it holds anything. */
export async function listThinChanges(
  { group, listing }: AllocationTarget,
  lv: LogicalVolume,
  { base, since }: Versions,
  onRange: OnRange,
): Promise<boolean> {
  const [newer = lv, older] = [base, since].map((id) => (id ? requireBase(listing, lv, id) : undefined));
  const { host } = group;
  const version = await thinDeltaVersion(host);
  if (!isTrustedThinDelta(version))
    throw new StorageError('Unsupported', `thin_delta ${version} is not known to list every change`);
  const [left = '', right = ''] = await thinIDs(group, [older ?? newer, newer]);
  await withMetadataSnapshot(group, newer, (device) =>
    readDelta(host, { device, left, right }, (kind, offset, length) => {
      if (kind !== 'same' || !older) onRange(offset, length);
    }),
  );
  return true;
}
