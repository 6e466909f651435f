// What directory and discovery pools write on the disk. Every later release must read version 1.
import * as z from 'zod';
import type { Owner, StorageRef } from '../backend.ts';

export const FORMAT_VERSION = 1;
export const KEY_PATTERN = /^[A-Za-z0-9][\w-]{0,199}$/;
/** Random digits, then how many names the path of the pool's mount point had when the marker was made. */
export const IDENTITY_PATTERN = /^[0-9a-f]{20}-m(\d+)$/;

const version = z.literal(FORMAT_VERSION);
const identity = z.string().regex(IDENTITY_PATTERN);
const text = z.string().min(1);
const absolutePath = z.string().startsWith('/');
const whole = z.int().nonnegative();
/** Fields in this object may be ignored, and are kept on a rewrite. All others must be understood. */
const optional = z.record(z.string(), z.unknown()).optional();

export const markerSchema = z.strictObject({ version, kind: z.enum(['directory', 'discovery']), identity, optional });

const recordFileSchema = z.strictObject({
  version,
  volumeID: text,
  poolName: text,
  owner: z.strictObject({ uid: text, name: text }),
  state: z.enum(['preparing', 'ready', 'destroying']),
  sizeBytes: z.int().positive(),
});

export const directoryRecordSchema = recordFileSchema.extend({ projectID: z.int().positive().optional(), optional });

export const discoveryRecordSchema = recordFileSchema.extend({
  entry: text,
  path: absolutePath,
  /** What tells this disk from any other: a filesystem's UUID, or a device's WWN or serial. */
  diskID: text,
  volumeMode: z.enum(['Filesystem', 'Block']),
  /** How a filesystem's top directory was found, and is left. */
  top: z.strictObject({ mode: whole, uid: whole, gid: whole }).optional(),
  wipe: z.strictObject({ method: z.enum(['Zero', 'Discard', 'Signatures']), doneBytes: whole }).optional(),
  optional,
});

export type Marker = z.infer<typeof markerSchema>;
export type RecordFile = z.infer<typeof recordFileSchema>;
export type DirectoryRecord = z.infer<typeof directoryRecordSchema> & StorageRef;
export type DiscoveryRecord = z.infer<typeof discoveryRecordSchema> & StorageRef;
export type Parsed<Value> = { value: Value } | { problem: string };

export function volumeID({ poolIdentity, key }: StorageRef): string {
  return `${poolIdentity}:${key}`;
}

/** What a new record starts with. */
export function newRecord({ poolIdentity, key, owner }: StorageRef & { owner: Owner }, poolName: string) {
  const ref = { poolIdentity, key };
  return {
    version: FORMAT_VERSION,
    ...ref,
    volumeID: volumeID(ref),
    poolName,
    owner: { uid: owner.uid, name: owner.name },
  } as const;
}

export function serialize(value: Marker | RecordFile, indent = 2): string {
  // The volume ID holds both.
  return `${JSON.stringify({ ...value, poolIdentity: undefined, key: undefined }, null, indent)}\n`;
}

/** A problem reads on from the file's name. */
export function parse<Value>(schema: z.ZodType<Value>, content: string): Parsed<Value> {
  let json: unknown;
  try {
    json = JSON.parse(content);
  } catch (error) {
    return { problem: `is damaged: ${(error as Error).message}` };
  }
  const result = schema.safeParse(json);
  if (result.success) return { value: result.data };
  const newer = z.object({ version: z.int().gt(FORMAT_VERSION) }).safeParse(json).data;
  if (newer) return { problem: `has format version ${newer.version}, which needs a newer release` };
  const { issues } = result.error;
  const unknown = issues.flatMap((issue) =>
    issue.code === 'unrecognized_keys' ? issue.keys.map((key) => [...issue.path, key].join('.')) : [],
  );
  if (issues.every(({ code }) => code === 'unrecognized_keys')) {
    return { problem: `needs a newer release: this one does not know the field ${unknown.join(', ')}` };
  }
  const faults = issues.map(({ path, message }) => [...path.map(String), message].join(': '));
  return { problem: `is damaged: ${faults.join('; ')}` };
}
