// Decides which logical volumes are ours.
import type { StorageRef, UnreadableVolume } from '../backend.ts';
import { StorageError } from '../error.ts';
import type { GroupReport, LogicalVolume } from './report.ts';
import { guessKey, isOurTag, keyOfName, nameOf, parseTags, volumeName, type LvRecord } from './tags.ts';

export interface OwnedVolume {
  lv: LogicalVolume;
  record: LvRecord;
}

export interface GroupListing extends GroupReport {
  /** By key. */
  owned: Map<string, OwnedVolume>;
  unreadable: UnreadableVolume[];
}

/** Parsing tags is most of the work, so those that the `previous` listing had are not parsed again. */
export function classifyVolumes(report: GroupReport, previous?: GroupListing): GroupListing {
  const known = new Map(previous?.owned.values().map((volume) => [volume.lv.uuid, volume]));
  const listing: GroupListing = { ...report, owned: new Map(), unreadable: [] };
  for (const lv of report.volumes) {
    const verdict = identify(lv, report.uuid, known.get(lv.uuid));
    if (verdict && 'record' in verdict) listing.owned.set(verdict.record.key, verdict);
    else if (verdict) listing.unreadable.push(verdict);
  }
  return listing;
}

/** Undefined for a foreign LV. An unreadable one has a key whenever it could be, or stand in for, that key's data. */
export function identify(
  lv: LogicalVolume,
  groupUUID: string,
  before?: OwnedVolume,
): OwnedVolume | UnreadableVolume | undefined {
  const { name } = lv;
  const keyByName = keyOfName(name);
  if (!lv.tags.some(isOurTag)) {
    return keyByName ? { name, key: keyByName, problem: 'it is named like our volumes but lacks our tags' } : undefined;
  }
  const record = before?.lv.tags.join() === lv.tags.join() ? before.record : parseTags(lv.tags);
  if ('problem' in record) return { name, key: keyByName ?? guessKey(lv.tags), problem: record.problem };
  if (record.poolIdentity !== groupUUID) {
    return { name, key: keyByName, problem: `its tags were written in another volume group, ${record.poolIdentity}` };
  }
  if (record.lvUUID !== undefined && record.lvUUID !== lv.uuid) {
    return { name, key: keyByName, problem: `its tags were copied from ${nameOf(record)}` };
  }
  if (name !== nameOf(record)) {
    return { name, key: record.key, problem: `it was renamed; lvrename it back to ${nameOf(record)}` };
  }
  return { lv, record };
}

/** Undefined only when the listing proves that the storage is not there. */
export function lookUp(listing: GroupListing, ref: StorageRef): OwnedVolume | undefined {
  if (listing.uuid !== ref.poolIdentity) {
    throw new StorageError(
      'PoolMissing',
      `volume group ${listing.name} has UUID ${listing.uuid}, but the volume belongs to ${ref.poolIdentity}`,
    );
  }
  const volume = listing.owned.get(ref.key);
  const unreadable = volume ? undefined : listing.unreadable.find(({ key }) => key === ref.key);
  if (unreadable)
    throw new StorageError('NotOwner', `${listing.name}/${unreadable.name} is left alone: ${unreadable.problem}`);
  return volume;
}

export function requireVolume(listing: GroupListing, ref: StorageRef): OwnedVolume {
  const volume = lookUp(listing, ref);
  if (!volume) throw new StorageError('NotFound', `volume group ${listing.name} has no ${volumeName(ref.key)}`);
  return volume;
}

export function requireOwner({ lv, record: { owner } }: OwnedVolume, uid: string): void {
  if (owner.uid === uid) return;
  throw new StorageError('NotOwner', `${lv.name} belongs to ${owner.name} (UID ${owner.uid}), not to UID ${uid}`);
}

export function requireState({ lv, record }: OwnedVolume, state: LvRecord['state']): void {
  if (record.state !== state) throw new StorageError('WrongState', `${lv.name} is ${record.state}, not ${state}`);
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

export function missingDisksProblem({ name, missingDisks }: GroupReport): string | undefined {
  if (missingDisks === 0) return undefined;
  return `volume group ${name} is missing ${missingDisks} of its disks; nothing is changed until it is whole again`;
}

export function requireNoMissingDisks(listing: GroupListing): void {
  const problem = missingDisksProblem(listing);
  if (problem) throw new StorageError('PoolMissing', problem);
}
