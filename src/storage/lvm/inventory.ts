// Turns a listing of a volume group into a pool's inventory.
import type { LvmPool } from '../config.ts';
import { readAllMounts } from '../host/kubelet.ts';
import { nestedMountsByDevice } from '../host/mounts.ts';
import type { Fault, Member, PoolPresent, StoredVolume } from '../inventory.ts';
import { describeMembers, describeRaid, describeRedundancy } from './disks/describe.ts';
import { someOf } from './group/naming.ts';
import {
  describeMissingDisks,
  hasGivenUpMissingDisks,
  suspendedProblem,
  type GroupListing,
  type OwnedVolume,
} from './group/ownership.ts';
import type { LogicalVolume } from './group/report.ts';
import { CLAIM_TAG, copyOfBase, isSnapshot, nameOf, NODE_TAG, valuesOf } from './group/tags.ts';
import type { VolumeGroup } from './group/volume-group.ts';
import { capacity, nearLimit, volumeLimitProblem, type Capacity } from './space/capacity.ts';
import { originOf } from './temporary/classic.ts';
import { whyUndeletable } from './volume/destroy.ts';
import { describeHolders, devicePath } from './volume/device.ts';
import { describeFence } from './volume/fence.ts';

const OVERFLOWED = 'Its source was written to faster than the snapshot could grow, or the pool ran out of room.';

/** Describes the group's room, problems and volumes. */
export async function describeGroup(
  pool: LvmPool,
  group: VolumeGroup,
  listing: GroupListing,
  skipUsers: boolean,
): Promise<Omit<PoolPresent, 'disks'>> {
  const { host, reader } = group;
  const members = describeMembers(group, listing);
  const room = await describeRoom(pool, group, listing, members);
  const raid = describeRaid(pool, group, listing);
  const owned = [...listing.owned.values()];
  const lvs = skipUsers ? [] : owned.map(({ lv }) => lv);
  const holdersOf = await describeHolders(host, lvs);
  const nested = nestedMountsByDevice(lvs.some((lv) => lv.open) ? await readAllMounts(host) : []);
  const withUsers = ({ lv }: OwnedVolume) => ({
    holders: skipUsers || host.options.metadataOnly || lv.open === undefined ? undefined : holdersOf(lv),
    nestedMounts: nested.get(lv.device) ?? [],
  });
  const crowded = nearLimit(listing);
  const basesFor = [...new Set(listing.volumes.flatMap((lv) => copyOfBase(lv) ?? []))];
  return {
    present: true,
    identity: listing.uuid,
    ...room,
    ...(crowded && { nearLimit: crowded }),
    ...(raid && { raid }),
    groupMetadata: listing.metadata,
    group: {
      members,
      sequence: listing.sequence,
      holder: valuesOf(listing.tags, NODE_TAG)[0],
      sameNameGroups: reader.survey?.sameNameGroups ?? [],
    },
    volumes: owned.map((volume) => ({ ...describeVolume(group, listing, volume), ...withUsers(volume) })),
    unreadable: listing.unreadable,
    ...(basesFor.length > 0 && { basesFor }),
  };
}

async function describeRoom(
  pool: LvmPool,
  group: VolumeGroup,
  listing: GroupListing,
  members: Member[],
): Promise<Capacity> {
  const space = capacity(pool, listing, group.reservations);
  const atLimit = volumeLimitProblem(listing, group.reservations);
  const obstacle = (await whyUndeletable(pool, group.host)) ?? group.creationFailures.problem(pool.lvm.thin?.name);
  const waiting = members.find((member) => member.obstacle);
  const retirement = waiting && `Disk ${waiting.name} is not retired yet. ${waiting.obstacle ?? ''}`;
  const faults = [obstacle, group.backupProblem, retirement, ...volumeProblems(group, listing)].filter(Boolean);
  const problem = [space.problem, atLimit, ...faults].filter(Boolean).join(' ');
  return {
    ...space,
    ...((atLimit ?? obstacle) && { availableBytes: 0, largestVolumeBytes: 0 }),
    ...(problem && { problem, full: faults.length === 0 && space.full !== false }),
  };
}

function describeVolume(
  group: VolumeGroup,
  listing: GroupListing,
  { lv, meta }: OwnedVolume,
): Omit<StoredVolume, 'holders' | 'nestedMounts'> {
  const { poolIdentity, key, poolName, owner, state, volumeMode, fsType, importedName = meta.formerName } = meta;
  const claim = valuesOf(lv.tags, CLAIM_TAG).join();
  const fence = describeFence({ lv, meta });
  return {
    ...{ poolIdentity, key, poolName, owner, state, volumeMode, ...(fsType && { fsType }) },
    ...(importedName && { importedName }),
    ...(meta.encrypted && { encrypted: true }),
    ...(claim && { claim }),
    ...(isSnapshot(meta) && state !== 'preparing' && { createdAt: meta.cutAt ?? lv.createdAt }),
    sizeBytes: (originOf(listing, lv) ?? lv).sizeBytes,
    ...(meta.temporary && { temporary: true }),
    path: devicePath(group, { name: meta.fence ? nameOf(meta) : lv.name }),
    ...(meta.incoming && { incoming: true }),
    ...(fence && { fence }),
    active: lv.active || group.host.options.metadataOnly || isSnapshot(meta),
    sizeEnforced: true,
    ...describeHealth(group, listing, lv),
    ...describeBlocks(listing, { lv, meta }),
  };
}

function describeBlocks(listing: GroupListing, { lv, meta }: OwnedVolume): Pick<StoredVolume, 'thinBytes' | 'blocks'> {
  if (!lv.thinPool) return {};
  const blocks = lv.readOnly && listing.blockCounts?.of(lv.thinPool)?.shares.get(meta.key);
  const thinBytes = lv.dataPercent && Math.round((lv.sizeBytes * lv.dataPercent) / 100);
  return { ...(blocks && { blocks }), ...(thinBytes !== undefined && { thinBytes }) };
}

function describeHealth(
  group: VolumeGroup,
  listing: GroupListing,
  lv: LogicalVolume,
): Pick<StoredVolume, 'fault' | 'redundancy'> {
  if (lv.missingData) {
    const message = `Part of ${lv.name} is on a missing disk. ${describeMissingDisks(listing)}`;
    if (hasGivenUpMissingDisks(listing)) return { fault: { kind: 'Gone', message } };
    return { fault: { kind: 'Away', message: `${message} Put the disk back.` } };
  }
  if (lv.hasOverflowed) return { fault: { kind: 'Overflowed', message: OVERFLOWED } };
  if (lv.whyWaiting) return { fault: { kind: 'Away', message: lv.whyWaiting } };
  const [fault, redundancy] = [mappingFault(group, lv), describeRedundancy(group, listing, lv)];
  return { ...(fault && { fault }), ...(redundancy && { redundancy }) };
}

function mappingFault(group: VolumeGroup, lv: LogicalVolume): Fault | undefined {
  const suspension = suspendedProblem(group.name, lv);
  if (group.stale.has(lv.uuid)) return { kind: 'Stale', suspension };
  return suspension ? { kind: 'Suspended', message: suspension } : undefined;
}

/** Names the volumes that need an administrator although their data is all there. */
function volumeProblems(group: VolumeGroup, { owned }: GroupListing): string[] {
  const naming = (state: string, isAffected: (volume: OwnedVolume) => boolean) => {
    const names = [...owned.values()].filter(isAffected).map(({ lv }) => `${group.name}/${lv.name}`);
    return names.length > 0 ? [`These LVs are ${state}: ${someOf(names)}.`] : [];
  };
  return [
    ...naming('working with a RAID leg missing', ({ lv }) => lv.health === 'p' && !lv.missingData && !lv.whyWaiting),
    ...naming('waiting, as their RAID legs may not be the newest', ({ lv }) => lv.whyWaiting !== undefined),
    ...naming('suspended', ({ lv }) => lv.suspended),
    ...naming('mapped to a device that has failed or gone', ({ lv }) => group.stale.has(lv.uuid)),
  ];
}
