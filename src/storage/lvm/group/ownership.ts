// Decides which logical volumes are ours.
import { StorageError } from '../../error.ts';
import type { OwnedRef, StorageRef, UnreadableVolume } from '../../inventory.ts';
import type { BlockCounts } from '../thin/block-counts.ts';
import type { GroupReport, LogicalVolume } from './report.ts';
import {
  copyOfBase,
  fencedName,
  guessKey,
  isOurTag,
  keyOfName,
  nameOf,
  NODE_TAG,
  parseTags,
  volumeName,
  type LvMeta,
} from './tags.ts';

/** Pairs an LV of ours with what its tags say. */
export interface OwnedVolume {
  lv: LogicalVolume;
  meta: LvMeta;
}

/** Adds to LVM's report of a group which of its LVs are ours. */
export interface GroupListing extends GroupReport {
  /** Our volumes, by key. */
  owned: Map<string, OwnedVolume>;
  unreadable: UnreadableVolume[];
  /** The other node whose mark the group bears. */
  heldBy?: string;
  /** The best names that are known for the disks that it lacks. */
  missingNames?: string[];
  blockCounts?: BlockCounts;
}

/**
 * Sorts a group's LVs into ours, unreadable and foreign. Tags that are unchanged since the
 * `previous` listing are not parsed again, since that is most of the work.
 */
export function classifyVolumes(report: GroupReport, previous?: GroupListing): GroupListing {
  const known = new Map(previous?.owned.values().map((volume) => [volume.lv.uuid, volume]));
  const listing: GroupListing = { ...report, owned: new Map(), unreadable: [] };
  for (const lv of report.volumes) {
    const verdict = identify(lv, report.uuid, known.get(lv.uuid));
    if (verdict && 'meta' in verdict) listing.owned.set(verdict.meta.key, verdict);
    else if (verdict) listing.unreadable.push(verdict);
  }
  return listing;
}

/**
 * Decides whether an LV is ours, and returns undefined for a foreign one or a base. An unreadable LV is given a key
 * whenever it might hold that key's data or has its name, so that the key never counts as absent.
 */
export function identify(
  lv: LogicalVolume,
  groupUUID: string,
  before?: OwnedVolume,
): OwnedVolume | UnreadableVolume | undefined {
  const { name } = lv;
  if (copyOfBase(lv)) return undefined;
  const keyByName = keyOfName(name);
  if (!lv.tags.some(isOurTag)) {
    return keyByName ? { name, key: keyByName, problem: 'it is named like our volumes but lacks our tags' } : undefined;
  }
  const isSame = before && (before.lv.tags === lv.tags || before.lv.tags.join() === lv.tags.join());
  const meta = isSame ? before.meta : parseTags(lv.tags);
  if ('problem' in meta) {
    return { name, key: keyByName ?? guessKey(lv.tags), problem: meta.problem };
  }
  if (meta.poolIdentity !== groupUUID) {
    return {
      name,
      key: keyByName,
      problem: `its tags were written in another volume group, ${meta.poolIdentity}`,
    };
  }
  if (meta.lvUUID !== undefined && meta.lvUUID !== lv.uuid) {
    return { name, key: keyByName, problem: `its tags were copied from ${nameOf(meta)}` };
  }
  if (![nameOf(meta), meta.formerName].includes(name) && !(meta.fence && name === fencedName(meta))) {
    return {
      name,
      key: meta.key,
      problem: `it was renamed; lvrename it back to ${nameOf(meta)}`,
    };
  }
  return { lv, meta };
}

/**
 * Finds a volume. It returns undefined only when the listing proves that the storage is not there,
 * and throws when it cannot tell.
 */
export function lookUp(listing: GroupListing, ref: StorageRef): OwnedVolume | undefined {
  if (listing.uuid !== ref.poolIdentity) {
    throw new StorageError(
      'PoolMissing',
      `Volume group ${listing.name} has UUID ${listing.uuid}, but the volume belongs to ${ref.poolIdentity}`,
    );
  }
  const volume = listing.owned.get(ref.key);
  const unreadable = volume ? undefined : listing.unreadable.find(({ key }) => key === ref.key);
  if (unreadable)
    throw new StorageError('NotOwner', `${listing.name}/${unreadable.name} is left alone: ${unreadable.problem}`);
  return volume;
}

/** Does the same as `lookUp`, but throws if the volume is not there. */
export function requireVolume(listing: GroupListing, ref: StorageRef): OwnedVolume {
  const volume = lookUp(listing, ref);
  if (!volume) throw new StorageError('NotFound', `Volume group ${listing.name} has no ${volumeName(ref.key)}`);
  return volume;
}

/** Throws unless the volume's tags name this owner. */
export function requireOwner({ lv, meta: { owner } }: OwnedVolume, uid: string): void {
  if (owner.uid === uid) return;
  throw new StorageError('NotOwner', `${lv.name} belongs to ${owner.name} (UID ${owner.uid}), not to UID ${uid}`);
}

/** Throws unless the volume's tags name this state. */
export function requireState({ lv, meta }: OwnedVolume, state: LvMeta['state']): void {
  if (meta.state !== state) {
    throw new StorageError('WrongState', `${lv.name} is ${meta.state}, not ${state}`);
  }
}

/** Returns the volume, and throws unless its tags name this owner and this state. */
export function requireOwned(volume: OwnedVolume, ownerUID: string, state: LvMeta['state']): OwnedVolume {
  requireOwner(volume, ownerUID);
  requireState(volume, state);
  return volume;
}

/** Returns a volume, and throws unless it is ready and has this owner. */
export function requireReady(listing: GroupListing, ref: OwnedRef): OwnedVolume {
  return requireOwned(requireVolume(listing, ref), ref.ownerUID, 'ready');
}

/** Returns a volume, and throws unless it has this owner and was made to be filled from another node. */
export function requireIncoming(listing: GroupListing, ref: OwnedRef): OwnedVolume {
  const volume = requireVolume(listing, ref);
  requireOwner(volume, ref.ownerUID);
  if (volume.meta.incoming && volume.meta.state !== 'destroying') return volume;
  throw new StorageError('WrongState', `${volume.lv.name} is no unfinished copy, and is never written to`);
}

/** Tells users that an LV is suspended, and how to resume it. */
export function suspendedProblem(groupName: string, lv: LogicalVolume): string | undefined {
  if (!lv.suspended) return undefined;
  const name = `${groupName}/${lv.name}`;
  return `${name} is suspended, so its reads and writes hang. Run lvchange --refresh ${name}.`;
}

/** Throws for a suspended LV. A tool that touched it would hang, and could not be killed. */
export function requireNotSuspended(groupName: string, lv: LogicalVolume): void {
  const problem = suspendedProblem(groupName, lv);
  if (problem) throw new StorageError('Suspended', problem);
}

/** Tells users that the group lacks disks, if it does. */
export function missingDisksProblem(listing: GroupListing): string | undefined {
  if (listing.missingDisks === 0) return undefined;
  const advice = hasGivenUpMissingDisks(listing)
    ? 'Nothing is created or grown until they have been retired.'
    : 'Nothing is changed until it is whole again. Put them back, or retire them.';
  return `${describeMissingDisks(listing)} ${advice}`;
}

/** Says whether disks are missing, and the user has said of each one that it will not come back. */
export function hasGivenUpMissingDisks({ physicalVolumes }: GroupListing): boolean {
  const missing = physicalVolumes.filter((disk) => disk.missing);
  return missing.length > 0 && missing.every(({ retiring, present }) => retiring && !present);
}

/** Says which disks the group lacks. */
export function describeMissingDisks({ name, missingDisks, missingNames = [] }: GroupListing): string {
  return `Volume group ${name} is missing ${missingDisks} of its disks: ${missingNames.join(', ')}.`;
}

/** Tells users that another node holds the group, if one does. */
export function heldProblem({ name, heldBy }: Pick<GroupListing, 'name' | 'heldBy'>): string | undefined {
  if (!heldBy) return undefined;
  return (
    `Volume group ${name} is in use on node ${heldBy}. Two nodes have no common lock, so this one changes nothing. ` +
    `If they share its disks, hide those from one of them. If the disks are a copy or have moved here, run ` +
    `vgchange --deltag ${NODE_TAG}${heldBy} ${name} on this node.`
  );
}

/** Throws while the group lacks a disk. LVM allocates nothing then, and the disk may only be unplugged. */
export function requireNoMissingDisks(listing: GroupListing): void {
  const problem = missingDisksProblem(listing);
  if (problem) throw new StorageError('PoolMissing', problem);
}
