// Reads a classic snapshot's table of exceptions: the chunks of its origin that have been written to since it was taken.
// The kernel has each entry on the disk before it lets the write to the origin go on.
import { constants, open, readdir, readFile, type FileHandle } from 'node:fs/promises';
import { StorageError } from '../../error.ts';
import { alignedBuffer } from '../../host/aligned-buffer.ts';
import type { Host } from '../../host/host.ts';
import { SECTOR_BYTES } from '../../host/devices.ts';
import type { LogicalVolume } from '../group/report.ts';
import type { VolumeGroup } from '../group/volume-group.ts';
import { CHUNK_BYTES, ENTRY_BYTES, shareInUse } from '../temporary/classic.ts';

/** A store begins with four little-endian words: this text, whether it is valid, its format, and a chunk's sectors. */
const HEADER = Buffer.concat([Buffer.from('SnAp'), ...[1, 1, CHUNK_BYTES / SECTOR_BYTES].map(littleEndian)]);
const ENTRIES_PER_AREA = CHUNK_BYTES / ENTRY_BYTES;

function littleEndian(value: number): Buffer {
  const word = Buffer.alloc(4);
  word.writeUInt32LE(value);
  return word;
}

/** Returns the numbers of the chunks. It throws unless that is all of them. */
export async function readExceptions(group: VolumeGroup, base: LogicalVolume): Promise<number[]> {
  const store = await open(await storeOf(group.host, base), constants.O_RDONLY | constants.O_DIRECT);
  const chunks = await readTable(store).finally(() => store.close());
  // The kernel stops noting writes once the store has overflowed or failed, and may then be unable to mark its header.
  if ((await shareInUse(group, base)) === undefined)
    throw new StorageError('WrongState', `The snapshot ${base.name} has overflowed`);
  return chunks;
}

/** After the header come areas. Each has one chunk of entries, and then a chunk of data for each entry. */
export async function readTable(store: Pick<FileHandle, 'read'>): Promise<number[]> {
  const buffer = alignedBuffer(CHUNK_BYTES);
  const readChunk = async (index: number) => {
    const { bytesRead } = await store.read(buffer, 0, CHUNK_BYTES, index * CHUNK_BYTES);
    if (bytesRead < CHUNK_BYTES) throw new StorageError('WrongState', "A snapshot's store ends within its table");
  };
  await readChunk(0);
  if (!buffer.subarray(0, HEADER.length).equals(HEADER))
    throw new StorageError('WrongState', "A snapshot's store has overflowed, or has an unknown format");
  const chunks: number[] = [];
  for (let area = 0; ; area++) {
    await readChunk(1 + area * (ENTRIES_PER_AREA + 1));
    for (let at = 0; at < CHUNK_BYTES; at += ENTRY_BYTES) {
      // An entry has a chunk's place in the origin and then its place in the store, where 0 is the header's.
      if (buffer.readBigUInt64LE(at + 8) === 0n) return chunks;
      chunks.push(Number(buffer.readBigUInt64LE(at)));
    }
  }
}

/** The store is a hidden device beneath the snapshot, whose UUID in device-mapper shows that it is the right one. */
async function storeOf(host: Host, { device, name, uuid }: LogicalVolume): Promise<string> {
  const beneath = host.file(`/sys/dev/block/${device}/slaves`);
  for (const entry of await readdir(beneath)) {
    const mappedUUID = await readFile(`${beneath}/${entry}/dm/uuid`, 'utf8');
    if (mappedUUID.trim().endsWith(`${uuid.replaceAll('-', '')}-cow`)) return host.file(`/dev/${entry}`);
  }
  throw new StorageError('NotFound', `The snapshot ${name} has no store`);
}
