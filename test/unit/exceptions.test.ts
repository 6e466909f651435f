import { rejects } from 'node:assert/strict';
import { expect } from 'chai';
import { readTable } from '../../src/storage/lvm/bases/exceptions.ts';
import { ChunkSet } from '../../src/transfer/chunk-set.ts';
import { CHUNK_BYTES, WINDOW_BYTES } from '../../src/transfer/wire.ts';

/** A store of these chunks, with nothing behind the last. */
const storeOf = (...chunks: Buffer[]): never =>
  ({
    read: (buffer, _, __, position) =>
      Promise.resolve({ bytesRead: chunks[position / CHUNK_BYTES]?.copy(buffer.fill(0)) ? CHUNK_BYTES : 0 }),
  }) as never;
const header = (valid = 1, version = 1, sectors = 128) =>
  Buffer.concat([Buffer.from('SnAp'), Buffer.from(Uint32Array.of(valid, version, sectors).buffer)]);
const entries = (chunks: number[]) =>
  Buffer.from(BigUint64Array.from(chunks.flatMap((chunk, at) => [BigInt(chunk), BigInt(at + 2)])).buffer);

describe("a classic snapshot's table", () => {
  it('lists chunk 0, and chunks beyond 32 bits', async () => {
    expect(await readTable(storeOf(header(), entries([7, 0, 2 ** 33])))).to.eql([7, 0, 2 ** 33]);
  });

  it('is refused if it has overflowed, has another format, or is cut short', async () => {
    for (const other of [header(0), header(1, 2), header(1, 1, 8), Buffer.alloc(16)])
      await rejects(readTable(storeOf(other, entries([1]))), /overflowed, or has an unknown format/);
    await rejects(readTable(storeOf(header(), entries([...Array(4096).keys()]))), /ends within its table/);
  });
});

describe('a set of chunks', () => {
  for (const sizeBytes of [2 ** 30 + 512, 2 ** 40, 3 * 2 ** 40 + 4096, 2 ** 44])
    it(`of a device of ${sizeBytes} bytes yields each window that has any, and few others`, () => {
      const offsets = [0, WINDOW_BYTES - 1, WINDOW_BYTES, 77 * WINDOW_BYTES + 5, sizeBytes / 2, sizeBytes - 1];
      const chunks = new ChunkSet(sizeBytes);
      for (const offset of offsets) chunks.add(offset, 1);
      const masks = new Map(chunks.windows().map(({ index, mask }) => [index, mask]));
      for (const offset of offsets) {
        const chunk = Math.floor((offset % WINDOW_BYTES) / CHUNK_BYTES);
        expect((masks.get(Math.floor(offset / WINDOW_BYTES))! >>> chunk) & 1, `byte ${offset}`).to.equal(1);
      }
      expect(masks.size).to.be.at.most(2 * offsets.length);
    });
});
