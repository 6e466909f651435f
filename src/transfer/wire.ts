// What two agents say to each other. The target asks over HTTPS, and the source answers.
// docs/design/formats.md has the format.
import * as z from 'zod';

/** Data is compared and sent in chunks of this size. The last one of a device may be shorter. */
export const CHUNK_BYTES = 2 ** 16;
/** One request covers a window, whose chunks are named by the bits of a 32-bit mask. */
export const WINDOW_CHUNKS = 32;
export const WINDOW_BYTES = CHUNK_BYTES * WINDOW_CHUNKS;
export const MAX_JSON_BYTES = 8192;

/** The peer has broken the protocol, or this copy can never succeed, so trying again would not help. */
export class FatalError extends Error {}

const id = z.string().regex(/^[\w!#:-]{1,80}$/);
const size = z.int().nonnegative();

/** One state of the source's data. */
export const versionSchema = z.object({
  id,
  kind: z.enum(['Device', 'Tree']),
  sizeBytes: size,
  /** Its data cannot change: it is a snapshot, or the fenced volume. */
  stable: z.boolean(),
  /** The logical sector size of a block device. */
  sectorBytes: size.optional(),
  /** The source offers a manifest of this tree, and its sparse files window by window. */
  manifest: z.boolean().optional(),
});
export type Version = z.output<typeof versionSchema>;

/** The ID of the version that is the volume itself, while a pod may write to it. */
export const LIVE = 'live';
/** The ID of the version that is the volume itself under this fence. */
export const fencedVersion = (fence: string) => `fence:${fence}`;
export const isFenced = (version: string) => version.startsWith(fencedVersion(''));

/**
 * What one run of rsync does to the target. `prune` deletes what the source no longer has. `update` sends the files whose
 * size or time differs, `update-dense` does so for all but the sparse ones, and `repair` sends those whose checksum
 * differs. `compare` reads everything and writes nothing, and `compare-metadata` leaves out the files' contents.
 */
const rsyncRun = z.enum(['prune', 'update', 'update-dense', 'repair', 'compare', 'compare-metadata']);
export type RsyncRun = z.output<typeof rsyncRun>;
const treeRun = z.enum([...rsyncRun.options, 'manifest']);
export type TreeRun = z.output<typeof treeRun>;

/** A path below the top of a tree. It need not be text, so this is base64url. */
const path = z.base64url().min(1).max(5500);
/** The files of a tree that are mostly holes. `time` is that of the last modification, as seconds with a fraction. */
export const sparseFilesSchema = z.array(z.object({ path, sizeBytes: size, time: z.string().regex(/^\d+\.\d{9}$/) }));
export type SparseFile = z.output<typeof sparseFilesSchema>[number];
export const MAX_SPARSE_FILES = 1000;
export const MAX_SPARSE_FILES_BYTES = 6 * 2 ** 20;

/** What windows are read from: a device, or the first `size` bytes of one `file` of a tree. */
const readable = z.object({
  version: id,
  file: path.optional(),
  size: z
    .string()
    .regex(/^\d{1,15}$/)
    .optional(),
});
export type Readable = z.output<typeof readable>;

/** The progress and the result of a run on the source. */
export const treeStatusSchema = z.object({
  bytesDone: size,
  /** How much it has read. Nothing else shows progress while it works out the checksum of a large file. */
  bytesRead: size.optional(),
  /** This is set once it has exited. */
  code: z.int().optional(),
  message: z.string(),
  /** Its most serious error that a running pod's writes do not explain. */
  fault: z.string().optional(),
  /** What a `compare` run has found. */
  comparison: z
    .union([z.object({ equal: z.literal(true) }), z.object({ equal: z.literal(false), difference: z.string() })])
    .optional(),
});
export type TreeStatus = z.output<typeof treeStatusSchema>;

/** The query of a request, with its path as `action`. */
const requestSchema = z
  .discriminatedUnion('action', [
    z.object({ action: z.literal('open'), have: id.optional(), filled: z.literal('true').optional() }),
    readable.extend({ action: z.literal('changes'), since: id.optional() }),
    readable.extend({ action: z.literal('windows') }),
    z.object({ action: z.literal('tree'), version: id, run: treeRun }),
    z.object({ action: z.enum(['sparse-files', 'tree-status', 'confirm']), version: id }),
    z.object({ action: z.literal('close') }),
  ])
  .and(z.object({ copy: z.string().regex(/^(replica:)?[a-z0-9][-a-z0-9.]{0,252}$/) }));
export type PeerRequest = z.output<typeof requestSchema>;

export function formatRequest({ action, ...fields }: PeerRequest): string {
  const given = Object.entries<string | undefined>(fields).filter((entry): entry is [string, string] => !!entry[1]);
  return `/v1/${action}?${new URLSearchParams(given).toString()}`;
}

export function parseRequest(target: string): PeerRequest | undefined {
  const [, action, query] = /^\/v1\/([a-z-]+)\?(.*)$/.exec(target) ?? [];
  return requestSchema.safeParse({ ...Object.fromEntries(new URLSearchParams(query)), action }).data;
}

/** The positions of the bits that are set. */
export function chunksOf(mask: number): number[] {
  return Array.from({ length: WINDOW_CHUNKS }, (_, chunk) => chunk).filter((chunk) => (mask >>> chunk) & 1);
}

export function maskOf(chunks: number[]): number {
  return chunks.reduce((mask, chunk) => mask | (1 << chunk), 0) >>> 0;
}

/** A window of a device, and the chunks of it that are asked for. */
export interface Window {
  index: number;
  mask: number;
  /** The size of the whole device. */
  sizeBytes: number;
}

/** The mask of all chunks that a device of this size has in the window. */
export function fullMask(index: number, sizeBytes: number): number {
  const count = Math.min(WINDOW_CHUNKS, Math.ceil((sizeBytes - index * WINDOW_BYTES) / CHUNK_BYTES));
  return count > 0 ? 2 ** count - 1 : 0;
}

/** The part of a window's buffer that holds these chunks, from the first to the last. */
export function sliceOf(buffer: Buffer, { index, sizeBytes }: Window, first: number, last = first): Buffer {
  return buffer.subarray(first * CHUNK_BYTES, Math.min((last + 1) * CHUNK_BYTES, sizeBytes - index * WINDOW_BYTES));
}

/** Joins neighbouring chunks into runs, each as its first and last chunk. */
export function runsOf(mask: number): [number, number][] {
  const starts = chunksOf(mask & ~(mask << 1));
  const ends = chunksOf(mask & ~(mask >>> 1));
  return starts.map((first, position) => [first, ends[position] ?? first]);
}

/** Reads a whole body, and throws as soon as it is longer than `maxBytes`. */
export async function readBody(body: AsyncIterable<Buffer>, maxBytes: number): Promise<Buffer> {
  const pieces: Buffer[] = [];
  let length = 0;
  for await (const piece of body) {
    if ((length += piece.length) > maxBytes) throw new FatalError(`The peer has sent more than ${maxBytes} bytes`);
    pieces.push(piece);
  }
  return Buffer.concat(pieces);
}
