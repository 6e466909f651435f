import type { FileHandle } from 'node:fs/promises';
import { digestOf, transferChunks } from './device.ts';
import type { Peer } from './peer.ts';
import * as wire from './wire.ts';

interface Ends {
  peer: Peer;
  source: wire.Readable;
  target: FileHandle;
}

/**
 * Makes the chunks of one window equal to the source's. `Fill` fetches what is not zero. `Compare` fetches what has
 * another checksum, and reads back what it has written.
 */
export async function syncWindow(
  { peer, source, target }: Ends,
  window: wire.Window,
  buffer: Buffer,
  kind: 'Fill' | 'Compare',
): Promise<{ writtenBytes: number; sentBytes: number }> {
  const digestsOf = async (mask: number) => {
    await transferChunks(target, 'read', { ...window, mask }, buffer);
    return Buffer.concat(wire.chunksOf(mask).map((chunk) => digestOf(wire.sliceOf(buffer, window, chunk))));
  };
  const own = kind === 'Compare' ? await digestsOf(window.mask) : undefined;
  const { sent, zero, digests } = await peer.window(source, { ...window, digests: own }, buffer);
  const zeroed = wire.chunksOf(zero).map((chunk) => digestOf(wire.sliceOf(buffer, window, chunk).fill(0)));
  const writtenBytes = await transferChunks(target, 'write', { ...window, mask: (sent | zero) >>> 0 }, buffer);
  const isIntact = async () =>
    (await digestsOf(sent)).equals(digests) && (await digestsOf(zero)).equals(Buffer.concat(zeroed));
  if (own && !(await isIntact()))
    throw new wire.FatalError(
      `What was written near byte ${window.index * wire.WINDOW_BYTES} reads back with another checksum`,
    );
  return { writtenBytes, sentBytes: wire.chunksOf(sent).length * wire.CHUNK_BYTES };
}
