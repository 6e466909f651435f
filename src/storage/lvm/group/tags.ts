// What we write on a logical volume. docs/design/formats.md describes the format; version 1 must stay readable for good.
import { createHash } from 'node:crypto';
import * as z from 'zod';
import type { WipeMethod } from '../../config.ts';
import { StorageError } from '../../error.ts';
import type { FilesystemType, Owner, StorageRef, StorageState, VolumeMode } from '../../inventory.ts';

const PREFIX = 'localvolume.io/';
/** Tags under this prefix may be ignored. Those under `PREFIX` must all be understood. */
const OPTIONAL_PREFIX = 'optional.localvolume.io/';
const NAME_PREFIX = 'localvolume-';
/** This is the version of the tag format. A new tag does not raise it; a changed meaning of an old tag does. */
export const VERSION = '1';

/** Holds what our tags on one LV say. */
export interface LvMeta extends StorageRef {
  poolName: string;
  owner: Owner;
  state: StorageState;
  volumeMode: VolumeMode;
  fsType?: FilesystemType;
  encrypted?: true;
  /** The LV that these tags were written for. LVM picks it, so it is added when the volume becomes ready. */
  lvUUID?: string;
  /** The name that an imported LV came with, and has in place of ours. */
  importedName?: string;
  /** The name that an imported LV gives up for ours. It has either of the two. */
  formerName?: string;
  incoming?: true;
  temporary?: true;
  /** The ID of a move's fence. Such an LV has either its own name or `fencedName`. */
  fence?: string;
  moved?: true;
  /** When a snapshot of a group got its data, which is after its LV was made. */
  cutAt?: Date;
  wiped?: { method: WipeMethod; bytes: number };
}

const word = z.string().regex(/^[\w.+:-]{1,253}$/);
const fieldsSchema = z
  .strictObject({
    version: z.literal(VERSION),
    id: z.string().regex(/^[A-Za-z0-9!#-]{1,64}:[A-Za-z0-9-]{1,64}$/),
    pool: word,
    // Earlier releases must go on opening volumes and snapshots, so those have no such tag: see `ownerOf`.
    kind: z.literal('LocalReplica').optional(),
    owner: word,
    name: word,
    namespace: word.optional(),
    state: z.enum(['preparing', 'ready', 'destroying']),
    mode: z.enum(['Filesystem', 'Block']),
    fs: z.enum(['ext4', 'xfs']).optional(),
    encrypted: z.literal('true').optional(),
    lv: word.optional(),
    imported: word.optional(),
    incoming: z.literal('true').optional(),
    temporary: z.literal('true').optional(),
    fence: word.optional(),
    moved: z.literal('true').optional(),
    wiped: z
      .string()
      .regex(/^(Zero|Discard|Signatures):\d{1,16}$/)
      .optional(),
  })
  .refine(({ state, lv }) => state !== 'ready' || lv !== undefined, { path: ['lv'] })
  .refine(({ mode, fs }) => (mode === 'Filesystem') === (fs !== undefined), { path: ['fs'] });

/** Returns the name of the LV that we make for a key. */
export function volumeName(key: string): string {
  return NAME_PREFIX + key;
}

/** Returns the name that the LV with these tags must have. */
export function nameOf(meta: LvMeta): string {
  return meta.importedName ?? volumeName(meta.key);
}

/** Returns the name of a fenced LV. It lacks our prefix, since what follows that prefix is read as a key. */
export function fencedName({ key }: StorageRef): string {
  return `fenced-${key}`;
}

/** Returns the key in an LV's name, if it is named like ours. */
export function keyOfName(name: string): string | undefined {
  return name.startsWith(NAME_PREFIX) ? name.slice(NAME_PREFIX.length) : undefined;
}

/** Returns the tag for one field. */
export function tag(field: keyof z.infer<typeof fieldsSchema>, value: string): string {
  return `${PREFIX}${field}=${value}`;
}

/** Says whether a tag is one of ours that must be understood. */
export function isOurTag(text: string): boolean {
  return text.startsWith(PREFIX);
}

/** Says whether a tag is one of ours that a version may ignore, and must keep. */
export function isOptionalTag(text: string): boolean {
  return text.startsWith(OPTIONAL_PREFIX);
}

/** This tag on an LV names the claim that it serves, for people who read `lvs`. Nothing rests on it. */
export const CLAIM_TAG = `${OPTIONAL_PREFIX}claim=`;
const FORMER_NAME_TAG = `${OPTIONAL_PREFIX}former-name=`;
const CUT_TAG = `${OPTIONAL_PREFIX}cut=`;
/** This tag on a volume group names the one node that may change it. */
export const NODE_TAG = `${OPTIONAL_PREFIX}node=`;

/** This tag on a RAID LV says that it is to have checksums, should it have lost them. */
export const INTEGRITY_TAG = `${OPTIONAL_PREFIX}integrity=true`;
/** This tag on a RAID LV says when its last scrub ended and what it found, as SECONDS:MISMATCHES. */
export const SCRUB_TAG = `${OPTIONAL_PREFIX}scrubbed=`;
/** This tag on a thin pool, or on its parts, says that an agent has built it. */
export const BUILT_TAG = `${OPTIONAL_PREFIX}built=true`;

/** This tag on a volume group says where a leg had its integrity journal, until that has been replayed and wiped. */
export const JOURNAL_TAG = `${OPTIONAL_PREFIX}journal=`;
/** This tag on a volume group names a disk, by UUID, that was retired while RAID was running on it. */
export const RETIRED_AT_WORK_TAG = `${OPTIONAL_PREFIX}retired-at-work=`;

/** This tag on a thin pool says that the snapshot of its metadata, if it has one, is the agent's. */
export const METADATA_SNAPSHOT_TAG = `${OPTIONAL_PREFIX}metadata-snapshot=true`;

/** This tag on a volume group names a disk, by UUID, whose free extents may hold data that was moved away. */
export const VACATED_TAG = `${OPTIONAL_PREFIX}vacated=`;
/** This tag on an LV names the volume, by key, that gets the LV's extents once they have been wiped. */
export const WIPING_FOR_TAG = `${OPTIONAL_PREFIX}wiping-for=`;
/** This tag on an LV says how far a wipe of its extents has got, as DIGEST:BYTES. */
export const WIPE_PROGRESS_TAG = `${OPTIONAL_PREFIX}wiped=`;

/** Returns the start of the tag on a volume group that says which disk a retired path stood for. */
export function retiredAsTag(path?: string): string {
  const digest = path && `${createHash('sha256').update(path).digest('hex').slice(0, 16)}:`;
  return `${OPTIONAL_PREFIX}retired-as=${digest ?? ''}`;
}

/** This tag on a base names the copy that reads it. */
const BASE_TAG = `${OPTIONAL_PREFIX}base-for=`;
/** A thick LV's base has this in its place. A release that would remove it unwiped then reports it as unreadable. */
const THICK_BASE_TAG = `${OPTIONAL_PREFIX}thick-base-for=`;
/** This tag on a thick LV's base names that LV by its UUID, also once the base has been split off. */
export const BASE_OF_TAG = `${OPTIONAL_PREFIX}base-of=`;
/** This tag on a thick LV's base names the activation of that LV in which it was taken. */
export const ACTIVATION_TAG = `${OPTIONAL_PREFIX}activation=`;
/** With our prefix, a base that has lost its tag is reported as unreadable, and so cannot leak unseen. */
const BASE_PREFIX = `${NAME_PREFIX}base-`;

/** Returns the `lvcreate` arguments that name and tag a new base. Its name sorts after those of earlier ones. */
export function baseArguments(copy: string, groupSequence: number, kind: 'Thin' | 'Thick'): string[] {
  const name = `${BASE_PREFIX}${String(groupSequence).padStart(10, '0')}-${crypto.randomUUID().slice(0, 8)}`;
  return ['--name', name, '--addtag', (kind === 'Thin' ? BASE_TAG : THICK_BASE_TAG) + copy];
}

/** Returns the copy for which an LV is a base, if it is one. */
export function copyOfBase({ name, tags }: { name: string; tags: string[] }): string | undefined {
  if (!name.startsWith(BASE_PREFIX) || tags.some(isOurTag)) return undefined;
  return valuesOf(tags, BASE_TAG)[0] ?? valuesOf(tags, THICK_BASE_TAG)[0];
}

/** Returns the sorted values of the tags that have this start. */
export function valuesOf(tags: string[], start: string): string[] {
  return tags.flatMap((text) => (text.startsWith(start) ? text.slice(start.length) : [])).sort();
}

/** Returns the arguments of `lvchange` or `vgchange` that leave `value` as the only one of that tag. */
export function replaceArguments(tags: string[], start: string, value: string | undefined): string[] {
  const stale = valuesOf(tags, start).filter((other) => other !== value);
  return [...stale.flatMap((other) => ['--deltag', start + other]), ...(value ? ['--addtag', start + value] : [])];
}

/** Returns the key in the ID tag, for use when `parseTags` refuses the tags as a whole. */
export function guessKey(tags: string[]): string | undefined {
  return tags.find((text) => text.startsWith(tag('id', '')))?.split(':')[1];
}

/** Returns the tags that say this, and throws if a value cannot be part of a tag. */
export function formatTags(meta: LvMeta): string[] {
  const fields = {
    version: VERSION,
    id: `${meta.poolIdentity}:${meta.key}`,
    pool: meta.poolName,
    kind: meta.owner.kind === 'LocalReplica' ? meta.owner.kind : undefined,
    owner: meta.owner.uid,
    name: meta.owner.name,
    namespace: meta.owner.namespace,
    state: meta.state,
    mode: meta.volumeMode,
    fs: meta.fsType,
    encrypted: meta.encrypted && 'true',
    lv: meta.lvUUID,
    imported: meta.importedName,
    incoming: meta.incoming && 'true',
    temporary: meta.temporary && 'true',
    fence: meta.fence,
    moved: meta.moved && 'true',
    wiped: meta.wiped && `${meta.wiped.method}:${meta.wiped.bytes}`,
  };
  const field = fieldsSchema.safeParse(fields).error?.issues[0]?.path[0] as keyof typeof fields | undefined;
  if (field) throw new StorageError('Unsupported', `${field} ${JSON.stringify(fields[field])} cannot be an LVM tag`);
  const tags = Object.entries(fields).flatMap(([name, value]) =>
    value === undefined ? [] : `${PREFIX}${name}=${value}`,
  );
  return [...tags, ...formatOptionalTags(meta)];
}

function formatOptionalTags({ formerName, cutAt }: LvMeta): string[] {
  return [
    ...(formerName ? [FORMER_NAME_TAG + formerName] : []),
    ...(cutAt ? [`${CUT_TAG}${Math.floor(cutAt.getTime() / 1000)}`] : []),
  ];
}

/**
 * Reads what an LV's tags say, or says why it cannot. Other people's tags are ignored,
 * and so are the optional ones that are no part of it.
 */
export function parseTags(tags: string[]): LvMeta | { problem: string } {
  const pairs = tags.filter(isOurTag).map((text) => {
    const [name = '', ...value] = text.slice(PREFIX.length).split('=');
    return [name, value.join('=')] as const;
  });
  const raw = Object.fromEntries(pairs);
  if (raw.version !== undefined && raw.version !== VERSION) {
    return {
      problem: `its tags have format version ${raw.version}, and this release reads version ${VERSION}`,
    };
  }
  if (Object.keys(raw).length !== pairs.length) {
    return { problem: 'its tags are damaged: one has two values' };
  }
  const { data: fields, error } = fieldsSchema.safeParse(raw);
  if (error) return { problem: describeFaults(error) };
  const [poolIdentity = '', key = ''] = fields.id.split(':');
  const [method, bytes] = fields.wiped?.split(':') ?? [];
  return {
    poolIdentity,
    key,
    poolName: fields.pool,
    owner: ownerOf(fields),
    state: fields.state,
    volumeMode: fields.mode,
    ...(fields.fs && { fsType: fields.fs }),
    ...(fields.encrypted && { encrypted: true }),
    ...(fields.temporary && { temporary: true }),
    ...(fields.lv && { lvUUID: fields.lv }),
    ...importFields(fields, tags),
    ...moveFields(fields),
    ...cutField(tags),
    ...(method && { wiped: { method: method as WipeMethod, bytes: Number(bytes) } }),
  };
}

function ownerOf({ kind, owner: uid, name, namespace }: z.infer<typeof fieldsSchema>): Owner {
  return { kind: kind ?? (namespace ? 'LocalSnapshot' : 'LocalVolume'), uid, name, ...(namespace && { namespace }) };
}

function importFields({ imported }: z.infer<typeof fieldsSchema>, tags: string[]): Partial<LvMeta> {
  const [formerName] = valuesOf(tags, FORMER_NAME_TAG);
  return { ...(imported && { importedName: imported }), ...(formerName && { formerName }) };
}

function cutField(tags: string[]): Partial<LvMeta> {
  const seconds = valuesOf(tags, CUT_TAG).find((text) => /^[1-9]\d{0,10}$/.test(text));
  return seconds ? { cutAt: new Date(Number(seconds) * 1000) } : {};
}

function moveFields({ incoming, fence, moved }: z.infer<typeof fieldsSchema>): Partial<LvMeta> {
  return { ...(incoming && { incoming: true }), ...(fence && { fence }), ...(moved && { moved: true }) };
}

export function isSnapshot(meta: { owner: Owner }): boolean {
  return meta.owner.kind === 'LocalSnapshot';
}

function describeFaults({ issues }: z.ZodError): string {
  const show = (names: PropertyKey[]) => names.map((name) => PREFIX + String(name)).join(', ');
  const unknown = issues.flatMap((issue) => (issue.code === 'unrecognized_keys' ? issue.keys : []));
  if (unknown.length > 0) {
    return `it needs a newer release: this one does not know the tag ${show(unknown)}`;
  }
  return `its tags are damaged: see ${show(issues.flatMap(({ path }) => path))}`;
}
