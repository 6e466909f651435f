// A base is a read-only thin snapshot that a copy reads. It holds nothing that its origin did not, and is never owned
// by itself: it goes when its copy has ended.
import type { BaseRequest } from '../../capabilities.ts';
import { StorageError } from '../../error.ts';
import type { OwnedRef } from '../../inventory.ts';
import { requireNotSuspended, requireReady, type GroupListing, type OwnedVolume } from '../group/ownership.ts';
import type { LogicalVolume } from '../group/report.ts';
import { baseArguments, copyOfBase } from '../group/tags.ts';
import type { VolumeGroup } from '../group/volume-group.ts';
import { prepareToStart } from '../raid/start.ts';
import { isTrustedThinDelta, readDelta, thinDeltaVersion } from './delta.ts';
import { thinIDs } from './device.ts';
import { dropLeftSnapshot, withMetadataSnapshot } from './metadata.ts';

/** A base keeps the blocks that its origin overwrites, and must not fill the pool under running pods. */
const MOST_PERCENT = { data: 90, metadata: 70 };

function isTooFull({ volumes }: GroupListing, { thinPool }: LogicalVolume): boolean {
  const { dataPercent = 0, metadataPercent = 0 } = volumes.find(({ name }) => name === thinPool) ?? {};
  return dataPercent >= MOST_PERCENT.data || metadataPercent >= MOST_PERCENT.metadata;
}

/** Returns a base of this volume by its ID, and throws if it is gone. */
export function requireBase({ volumes }: GroupListing, { lv }: OwnedVolume, id: string): LogicalVolume {
  const base = volumes.find((other) => other.uuid === id && other.origin === lv.name && copyOfBase(other));
  if (!base) throw new StorageError('NotFound', 'The snapshot that was being copied is gone');
  return base;
}

export async function takeBase(
  group: VolumeGroup,
  ref: OwnedRef,
  { copy, have, unfinished, mayCreate }: BaseRequest,
): Promise<string | undefined> {
  const listing = await group.read();
  const { lv } = requireReady(listing, ref);
  const basesIn = ({ volumes }: GroupListing) =>
    volumes
      .filter((other) => other.origin === lv.name && copyOfBase(other) === copy)
      .sort((first, second) => first.name.localeCompare(second.name));
  const bases = basesIn(listing);
  const newest = bases.at(-1);
  const reused = mayCreate && newest?.uuid !== have ? newest : bases.find(({ uuid }) => uuid === unfinished);
  if (reused) {
    if (!reused.active) await onEach(group, ['lvchange', '--activate', 'y', '--ignoreactivationskip'], [reused]);
    return reused.uuid;
  }
  if (!mayCreate || !lv.thinPool || isTooFull(listing, lv)) return undefined;
  requireNotSuspended(group.name, lv);
  const outdated = bases.filter(({ uuid }) => uuid !== have);
  await onEach(group, ['lvremove', '--yes'], outdated);
  const options = ['--permission', 'r', '--setactivationskip', 'y', '--ignoreactivationskip', '--activate', 'y'];
  const origin = ['--type', 'thin', `${group.name}/${lv.name}`];
  await prepareToStart(group, lv);
  await group.change(['lvcreate', ...baseArguments(copy, listing.sequence), ...options, ...origin]);
  return basesIn(await group.read()).at(-1)?.uuid;
}

export async function dropBases(group: VolumeGroup, copies: string[]): Promise<void> {
  const listing = await group.read();
  const isUnwanted = (lv: LogicalVolume) => {
    const copy = copyOfBase(lv);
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
export async function listChanges(
  group: VolumeGroup,
  ref: OwnedRef,
  { base, since }: { base?: string; since?: string },
  onRange: (offset: number, length: number) => void,
): Promise<boolean> {
  const listing = await group.readUnlessKnown();
  const volume = requireReady(listing, ref);
  if (!volume.lv.thinPool) return false;
  const [newer = volume.lv, older] = [base, since].map((id) => (id ? requireBase(listing, volume, id) : undefined));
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
