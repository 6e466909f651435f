// Changes to LVs that exist. Each command selects its LV by UUID and by the tags last seen, which
// LVM compares under its own lock. LVM silently skips an LV that does not match, so a change counts
// only when the command has succeeded and a new listing shows the result, or LVM names the LV as changed.
import { batch } from '../../../concurrency/batch.ts';
import { StorageError } from '../../error.ts';
import { isTimeout } from '../group/command.ts';
import { mappedName } from '../group/naming.ts';
import { lookUp, requireVolume, type GroupListing, type OwnedVolume } from '../group/ownership.ts';
import type { LogicalVolume } from '../group/report.ts';
import {
  CLAIM_TAG,
  formatTags,
  isOptionalTag,
  replaceArguments,
  tag,
  valuesOf,
  VERSION,
  type LvMeta,
} from '../group/tags.ts';
import type { ChangeOutcome, VolumeGroup } from '../group/volume-group.ts';
import { activationArguments, prepareToStart } from '../raid/start.ts';
import { rebuildBeforeReload } from '../raid/rebuild.ts';
import { discard, ownSnapshotsOf } from '../temporary/classic.ts';
import { refresh } from './refresh.ts';

const BATCH_SIZE = 100;
const RETAG = 'change the tags of';

interface Change {
  command: string[];
  /** What the command does, worded to follow "LVM did not" and to precede the LV's name. */
  intent: string;
  isDone: (listing: GroupListing, volume: OwnedVolume) => boolean;
  /** The command line is the same for many volumes, which can therefore share one run. */
  batched?: boolean;
}

/** Changes what a volume's tags say. Tags that do not change, known or not, are left in place. */
export async function retag(group: VolumeGroup, volume: OwnedVolume, update: Partial<LvMeta>): Promise<OwnedVolume> {
  const { removed, added, command, isDone } = tagChange(volume, update);
  if (removed.length + added.length === 0) return volume;
  const batched = update.state === 'destroying';
  const listing = await applyChange(group, volume, { command, intent: RETAG, isDone, batched });
  return requireVolume(listing, volume.meta);
}

/**
 * Does the same as `retag` where a pod waits. It spares the listing if it can, so it tells nothing new of whether the LV
 * is open.
 */
export async function retagQuickly(group: VolumeGroup, volume: OwnedVolume, update: Partial<LvMeta>) {
  const { removed, added, tags, command, isDone } = tagChange(volume, update);
  if (removed.length + added.length === 0) return volume;
  const isChanged = await runOnOne(group, volume, command);
  const listing = (isChanged ? group.amend(volume.lv.uuid, { tags }) : undefined) ?? (await group.read());
  if (!isDone(listing, volume)) throw notDone(RETAG, volume.lv);
  return requireVolume(listing, volume.meta);
}

/** Changes a volume's tags, and returns whether LVM names the LV as changed. The caller must list the group afterwards. */
export function retagUnlisted(group: VolumeGroup, volume: OwnedVolume, update: Partial<LvMeta>): Promise<boolean> {
  return runOnOne(group, volume, tagChange(volume, update).command);
}

/**
 * Changes a volume's tags and makes it read-only in one commit. LVM does neither if something has it open. Returns true
 * if that is done, the LV is still closed, and the last listing now says so. Otherwise the caller must list the group.
 */
export async function protectIfClosed(group: VolumeGroup, volume: OwnedVolume, update: Partial<LvMeta>) {
  const { tags, command } = tagChange(volume, update);
  if (!(await runOnOne(group, volume, [...command, '--permission', 'r'], ' && lv_device_open=0'))) return false;
  // Something may have opened the LV between LVM's look and its change. The kernel tells that far sooner than a listing.
  const question = ['dmsetup', 'info', '--columns', '--noheadings', '-o', 'open', mappedName(group, volume.lv.name)];
  const { stdout: openCount } = await group.host.run(question, { expectedCodes: [1] });
  return openCount.trim() === '0' && group.amend(volume.lv.uuid, { tags, readOnly: true, open: false }) !== undefined;
}

async function runOnOne(group: VolumeGroup, volume: OwnedVolume, command: string[], condition?: string) {
  const output = await group.change([...command, ...selectingOwned(group, [volume], condition)]);
  return output.includes(`Logical volume ${group.name}/${volume.lv.name} changed.`);
}

function tagChange(volume: OwnedVolume, update: Partial<LvMeta>) {
  const before = formatTags(volume.meta);
  const after = formatTags({ ...volume.meta, ...update });
  const removed = before.filter((text) => !after.includes(text));
  const added = after.filter((text) => !before.includes(text));
  const isDone: Change['isDone'] = (now, { meta }) => {
    const { tags: present } = requireVolume(now, meta).lv;
    const wanted = formatTags({ ...meta, ...update });
    const stale = formatTags(meta).filter((text) => !wanted.includes(text));
    return wanted.every((text) => present.includes(text)) && !stale.some((text) => present.includes(text));
  };
  const command = ['lvchange', ...flagEach('--deltag', removed), ...flagEach('--addtag', added)];
  const tags = [...volume.lv.tags.filter((text) => !removed.includes(text)), ...added];
  return { removed, added, tags, command, isDone };
}

/** Activates a volume, unless it is active already. */
export async function activate(group: VolumeGroup, volume: OwnedVolume): Promise<OwnedVolume> {
  if (group.stale.has(volume.lv.uuid)) volume = await refresh(group, volume);
  if (volume.lv.active || group.host.options.metadataOnly) return volume;
  if (volume.lv.isClassicSnapshot) return activateWithOrigin(group, volume);
  const prepared = await prepareToStart(group, volume.lv);
  // LVM would not activate the volume without its snapshots, and one that lacks a disk is of no use any more.
  for (const lv of ownSnapshotsOf(group.latest, prepared)) if (lv.missingData) await discard(group, lv, prepared);
  const listing = await applyChange(group, volume, {
    command: activationArguments(prepared),
    intent: 'activate',
    isDone: (now, { meta }) => requireVolume(now, meta).lv.active,
    batched: true,
  });
  return requireVolume(listing, volume.meta);
}

/** LVM would activate the origin too, with no look at the legs of its RAID. */
async function activateWithOrigin(group: VolumeGroup, { lv, meta }: OwnedVolume): Promise<OwnedVolume> {
  const origin = [...(await group.read()).owned.values()].find((other) => other.lv.name === lv.origin);
  if (origin) await activate(group, origin);
  return requireVolume(await group.readUnlessKnown(), meta);
}

/** Makes a volume read-only or writable, unless it is so already. */
export async function setReadOnly(group: VolumeGroup, volume: OwnedVolume, readOnly: boolean): Promise<OwnedVolume> {
  if (volume.lv.readOnly === readOnly) return volume;
  await rebuildBeforeReload(group, volume.lv);
  const listing = await applyChange(group, volume, {
    command: ['lvchange', '--permission', readOnly ? 'r' : 'rw'],
    intent: 'change the permission of',
    isDone: (now, { meta }) => requireVolume(now, meta).lv.readOnly === readOnly,
  });
  return requireVolume(listing, volume.meta);
}

/** Makes a volume's tags name this claim, or none. */
export async function tagClaim(group: VolumeGroup, volume: OwnedVolume, claim: string | undefined): Promise<void> {
  await applyChange(group, volume, {
    command: ['lvchange', ...replaceArguments(volume.lv.tags, CLAIM_TAG, claim)],
    intent: 'write the claim on',
    isDone: (now, { meta }) => valuesOf(requireVolume(now, meta).lv.tags, CLAIM_TAG).join() === (claim ?? ''),
  });
}

/** Deactivates and removes a volume. LVM refuses one that is open, despite `--yes`. */
export async function remove(group: VolumeGroup, volume: OwnedVolume): Promise<void> {
  if (volume.lv.thinPool && !volume.lv.missingData) await prepareToStart(group, volume.lv);
  const command = ['lvremove', '--yes'];
  await applyChange(group, volume, { command, intent: 'remove', isDone: isNotOurs, batched: true });
}

/** Removes all of our tags from a volume, which makes the LV foreign and leaves it to the host to activate. */
export async function untag(group: VolumeGroup, volume: OwnedVolume): Promise<void> {
  const tags = [...formatTags(volume.meta), ...volume.lv.tags.filter(isOptionalTag)];
  const command = ['lvchange', '--setactivationskip', 'n', ...flagEach('--deltag', tags)];
  await applyChange(group, volume, { command, intent: 'untag', isDone: isNotOurs });
}

/** Writes all of our tags on a foreign LV at once, unless another import has tagged it first. */
export async function tagForeign(group: VolumeGroup, lv: LogicalVolume, meta: LvMeta): Promise<void> {
  const command = ['lvchange', ...flagEach('--addtag', formatTags(meta))];
  const listing = await changeForeign(group, command, lv, meta.poolIdentity);
  if (!lookUp(listing, meta)) throw notDone('tag', lv);
}

/** Activates an LV that is about to be imported, unless it is active already. */
export async function activateForeign(
  group: VolumeGroup,
  lv: LogicalVolume,
  groupUUID: string,
): Promise<LogicalVolume> {
  if (lv.active) return lv;
  const listing = await changeForeign(group, activationArguments(await prepareToStart(group, lv)), lv, groupUUID);
  const activated = listing.volumes.find(({ uuid, active }) => uuid === lv.uuid && active);
  if (!activated) throw notDone('activate', lv);
  return activated;
}

async function changeForeign(
  group: VolumeGroup,
  command: string[],
  lv: LogicalVolume,
  groupUUID: string,
): Promise<GroupListing> {
  const untagged = `!(lv_tags={"${tag('version', VERSION)}"})`;
  const selection = `lv_uuid="${lv.uuid}" && vg_uuid="${groupUUID}" && ${untagged}`;
  await group.change([...command, '--select', selection, `${group.name}/${lv.name}`]);
  return group.read();
}

async function applyChange(group: VolumeGroup, volume: OwnedVolume, change: Change): Promise<GroupListing> {
  const { command, intent, isDone, batched } = change;
  const { volumes, listing, failure } = await (batched
    ? joinBatch(group, command, volume)
    : run(group, command, [volume]));
  if (!isDone(listing, volume)) throw failure ?? notDone(intent, volume.lv);
  // A command fails as a whole when one of its LVs does, which is no failure of the others. If it
  // changed them all, it failed at a later step that the listing does not show.
  if (failure && volumes.every((other) => wasChanged(change, listing, other))) throw failure;
  return listing;
}

function wasChanged({ isDone }: Change, listing: GroupListing, volume: OwnedVolume): boolean {
  try {
    return isDone(listing, volume);
  } catch {
    // The LV has gone or is no longer ours, which its own caller reports.
    return false;
  }
}

function joinBatch(group: VolumeGroup, command: string[], volume: OwnedVolume): Promise<ChangeOutcome> {
  const name = command.join(' ');
  const join =
    group.batches.get(name) ??
    batch((volumes: OwnedVolume[]) => run(group, command, volumes), { maxItems: BATCH_SIZE });
  group.batches.set(name, join);
  return join(volume);
}

function selectingOwned(group: VolumeGroup, volumes: OwnedVolume[], condition = ''): string[] {
  const selection = volumes.map(({ lv, meta }) => {
    const tags = `"${tag('owner', meta.owner.uid)}" && "${tag('state', meta.state)}"`;
    return `(lv_uuid="${lv.uuid}" && vg_uuid="${meta.poolIdentity}" && lv_tags={${tags}}${condition})`;
  });
  return ['--select', selection.join(' || '), ...volumes.map(({ lv }) => `${group.name}/${lv.name}`)];
}

async function run(group: VolumeGroup, command: string[], volumes: OwnedVolume[]): Promise<ChangeOutcome> {
  // lvchange would write LVM's backup file once for each LV, and the lvremove that follows writes it anyway.
  const skipBackup = command.includes(tag('state', 'destroying'));
  let failure;
  try {
    await group.change([...command, ...selectingOwned(group, volumes)], { skipBackup });
  } catch (error) {
    if (isTimeout(error)) throw error;
    failure = error as StorageError;
  }
  return { volumes, listing: await group.read(), failure };
}

function isNotOurs(listing: GroupListing, { meta }: OwnedVolume): boolean {
  return !lookUp(listing, meta);
}

function notDone(intent: string, lv: LogicalVolume): StorageError {
  return new StorageError('CommandFailed', `LVM did not ${intent} ${lv.name}`);
}

function flagEach(flag: string, values: string[]): string[] {
  return values.flatMap((value) => [flag, value]);
}
