// Changes to volumes that exist. Each names its LV by UUID and by the tags last seen, which LVM compares under its own
// lock. LVM skips what does not match without a word, so a change counts only once a listing shows it.
import { StorageError } from '../error.ts';
import { batch } from '../../concurrency/batch.ts';
import type { VolumeGroup } from './volume-group.ts';
import { lookUp, requireVolume, type GroupListing, type OwnedVolume } from './ownership.ts';
import type { LogicalVolume } from './report.ts';
import { formatTags, tag, VERSION, type LvRecord } from './tags.ts';

const BATCH_SIZE = 100;

export async function retag(group: VolumeGroup, volume: OwnedVolume, update: Partial<LvRecord>): Promise<OwnedVolume> {
  const before = formatTags(volume.record);
  const after = formatTags({ ...volume.record, ...update });
  const edits = [
    ...before.filter((text) => !after.includes(text)).flatMap((text) => ['--deltag', text]),
    ...after.filter((text) => !before.includes(text)).flatMap((text) => ['--addtag', text]),
  ];
  if (edits.length === 0) return volume;
  // Only the mark of destruction is the same edit for many volumes.
  const command = ['lvchange', ...edits];
  const change = update.state === 'destroying' ? inBatch(group, command, volume) : apply(group, command, [volume]);
  const listing = await confirm(group, change, `change the tags of ${volume.lv.name}`, (now) =>
    after.every((text) => requireVolume(now, volume.record).lv.tags.includes(text)),
  );
  return requireVolume(listing, volume.record);
}

/** Does nothing to a volume that is active already. */
export async function activate(group: VolumeGroup, volume: OwnedVolume): Promise<OwnedVolume> {
  if (volume.lv.active || group.host.options.metadataOnly) return volume;
  const change = inBatch(group, ['lvchange', '--activate', 'y', '--ignoreactivationskip'], volume);
  const isActive = (now: GroupListing) => requireVolume(now, volume.record).lv.active;
  return requireVolume(await confirm(group, change, `activate ${volume.lv.name}`, isActive), volume.record);
}

/** `--yes` agrees to deactivating the volume. LVM still refuses one that is open. */
export async function remove(group: VolumeGroup, volume: OwnedVolume): Promise<void> {
  const change = inBatch(group, ['lvremove', '--yes'], volume);
  await confirm(group, change, `remove ${volume.lv.name}`, (now) => !lookUp(now, volume.record));
}

/** Writes all the tags at once, unless someone else's import has got there first. */
export async function tagForeign(group: VolumeGroup, lv: LogicalVolume, record: LvRecord): Promise<void> {
  const edits = formatTags(record).flatMap((text) => ['--addtag', text]);
  const change = applyToForeign(group, ['lvchange', ...edits], lv, record.poolIdentity);
  await confirm(group, change, `tag ${lv.name}`, (now) => lookUp(now, record) !== undefined);
}

export async function untag(group: VolumeGroup, volume: OwnedVolume): Promise<void> {
  const edits = formatTags(volume.record).flatMap((text) => ['--deltag', text]);
  const change = apply(group, ['lvchange', ...edits], [volume]);
  await confirm(group, change, `untag ${volume.lv.name}`, (now) => !lookUp(now, volume.record));
}

export async function activateForeign(
  group: VolumeGroup,
  lv: LogicalVolume,
  groupUUID: string,
): Promise<LogicalVolume> {
  if (lv.active) return lv;
  const find = (now: GroupListing) => now.volumes.find(({ uuid, active }) => uuid === lv.uuid && active);
  const change = applyToForeign(group, ['lvchange', '--activate', 'y'], lv, groupUUID);
  return find(await confirm(group, change, `activate ${lv.name}`, (now) => find(now) !== undefined)) ?? lv;
}

function applyToForeign(group: VolumeGroup, command: string[], lv: LogicalVolume, groupUUID: string): Promise<unknown> {
  const selection = `lv_uuid="${lv.uuid}" && vg_uuid="${groupUUID}" && !(lv_tags={"${tag('version', VERSION)}"})`;
  return group.change([...command, '--select', selection, `${group.name}/${lv.name}`]);
}

/** A batch fails as a whole when one of its volumes does, so the listing decides for each. */
async function confirm(
  group: VolumeGroup,
  change: Promise<unknown>,
  intent: string,
  isDone: (listing: GroupListing) => boolean,
): Promise<GroupListing> {
  const failure = await change.then(
    () => undefined,
    (error: unknown) => error as StorageError,
  );
  if (failure?.reason === 'CommandTimedOut') throw failure;
  const listing = await group.read();
  if (isDone(listing)) return listing;
  throw failure ?? new StorageError('CommandFailed', `LVM did not ${intent}`);
}

function inBatch(group: VolumeGroup, command: string[], volume: OwnedVolume): Promise<unknown> {
  const name = command.join(' ');
  const join =
    group.batches.get(name) ??
    batch((volumes: OwnedVolume[]) => apply(group, command, volumes), { maxItems: BATCH_SIZE });
  group.batches.set(name, join);
  return join(volume);
}

function apply(group: VolumeGroup, command: string[], volumes: OwnedVolume[]): Promise<unknown> {
  const selection = volumes.map(({ lv, record }) => {
    const tags = `"${tag('owner', record.owner.uid)}" && "${tag('state', record.state)}"`;
    return `(lv_uuid="${lv.uuid}" && vg_uuid="${record.poolIdentity}" && lv_tags={${tags}})`;
  });
  const names = volumes.map(({ lv }) => `${group.name}/${lv.name}`);
  // LVM still holds the group's lock when it prints these, so the listing that follows sees the outcome.
  const isComplete = (stdout: string) => stdout.match(/ (changed|successfully removed)\.?\n/g)?.length === names.length;
  // lvchange would write one backup for each volume, and the removal that follows this mark writes it anyway.
  const skipBackup = command.includes(tag('state', 'destroying'));
  return group.change([...command, '--select', selection.join(' || '), ...names], { isComplete, skipBackup });
}
