import { ChunkSet, MAX_SET_BYTES } from './chunk-set.ts';
import { conclude, type Copy, type Pass, type PassResult, type Progress } from './copy.ts';
import { sectorBytesOf, WINDOWS_AT_ONCE, WriteCount, type WindowBuffers } from './device.ts';
import { syncWindow } from './sync-window.ts';
import * as wire from './wire.ts';

/** One walk over the windows of one version. */
interface Walk {
  version: wire.Version;
  /** Fill: fetch what is not zero. Compare: checksum everything. Delta: checksum what the source says has changed. */
  kind: 'Fill' | 'Compare' | 'Delta';
  chunks?: ChunkSet;
  /** The windows before this one are done. */
  next: number;
  changedBytes: number;
}

/** Copies a block device. */
export class DeviceCopy implements Copy {
  readonly progress: Progress;
  readonly #buffers: WindowBuffers;
  #walk?: Walk;
  /** The stable version that the target was equal to before the present walk. */
  #equalVersion?: string;
  #firstVersion?: string;
  /** Counts the writes to the target since the last Fill or Compare walk began. */
  readonly #writes = new WriteCount();

  constructor(buffers: WindowBuffers, progress: Progress) {
    this.#buffers = buffers;
    this.progress = progress;
  }

  async pass(pass: Pass): Promise<PassResult> {
    const filled = this.progress.filled ? 'true' : undefined;
    const version = await pass.peer.json({ action: 'open', have: this.#equalVersion, filled }, wire.versionSchema);
    await requireFit(version, pass);
    if (this.#walk?.version.id !== version.id) this.#walk = await this.#plan(pass, version);
    const walk = this.#walk;
    await this.#finish(pass, walk);
    await pass.target.sync();
    [this.#walk, this.#equalVersion, this.progress.filled] = [undefined, undefined, true];
    this.#firstVersion ??= version.id;
    if (walk.kind !== 'Fill' && version.stable) await conclude(pass, version);
    const writers = await this.#writes.writers(pass.target);
    if (walk.kind === 'Fill') return { version, verified: false };

    if (writers === 'Others' && wire.isFenced(version.id))
      throw new Error('Something else has written to the copy, so it is checked anew');
    // The next pass may be a Delta only if the kernel's count rules out a stray write. Otherwise it compares everything.
    if (version.stable && writers === 'CopyAlone') this.#equalVersion = version.id;
    const showsChanges = !version.stable || version.id !== this.#firstVersion || walk.kind === 'Delta';
    const verified = version.stable && writers !== 'Others';
    return { version, verified, changedBytes: showsChanges ? walk.changedBytes : undefined };
  }

  /** Returns the chunks in which the target may differ from this version, if the source can tell. */
  async #askForChanges({ peer }: Pass, version: wire.Version): Promise<ChunkSet | undefined> {
    const { filled } = this.progress;
    // A Delta that was left half done has made the target equal to its version, apart from the chunks of its list.
    const walk = this.#walk;
    const delta = walk?.kind === 'Delta' && walk.version.sizeBytes === version.sizeBytes ? walk : undefined;
    const since = walk ? delta?.version.id : this.#equalVersion;
    if (!version.stable || (filled && !since)) return undefined;
    const bits = await wire.readBody(await peer.send({ action: 'changes', version: version.id, since }), MAX_SET_BYTES);
    const chunks = bits.length > 0 ? new ChunkSet(version.sizeBytes, bits) : undefined;
    if (delta?.chunks) chunks?.addAll(delta.chunks);
    return chunks;
  }

  async #plan(pass: Pass, version: wire.Version): Promise<Walk> {
    const { progress } = this;
    const chunks = await this.#askForChanges(pass, version);
    const comparing = chunks ? 'Delta' : 'Compare';
    const kind = progress.filled ? comparing : 'Fill';
    if (kind === 'Compare') this.#equalVersion = undefined;
    if (kind !== 'Delta') await this.#writes.restart(pass.target);
    progress.bytesTotal = chunks?.sizeBytes ?? version.sizeBytes;
    if (kind !== 'Fill') progress.bytesDone = 0;
    const next = kind === 'Fill' ? Math.floor(progress.offset / wire.WINDOW_BYTES) : 0;
    return { version, kind, chunks, next, changedBytes: 0 };
  }

  /** Works on several windows at once, and waits for them all even if one fails. */
  async #finish(pass: Pass, walk: Walk): Promise<void> {
    const { progress } = this;
    const { sizeBytes } = walk.version;
    const maskAt = (index: number) => walk.chunks?.mask(index) ?? wire.fullMask(index, sizeBytes);
    const after = (index: number) => walk.chunks?.skipEmpty(index + 1) ?? index + 1;
    const done = new Set<number>();
    let [cursor, failed] = [walk.next, false];
    const work = async () => {
      while (!failed && cursor * wire.WINDOW_BYTES < sizeBytes) {
        const window = { index: cursor, mask: maskAt(cursor), sizeBytes };
        cursor = after(cursor);
        const written = window.mask && (await this.#buffers.use((buffer) => this.#sync(pass, walk, window, buffer)));
        for (done.add(window.index); done.delete(walk.next); walk.next = after(walk.next)) {
          const bytes = wire.chunksOf(maskAt(walk.next)).length * wire.CHUNK_BYTES;
          progress.bytesDone = Math.min(progress.bytesDone + bytes, progress.bytesTotal);
        }
        if (walk.kind === 'Fill') progress.offset = walk.next * wire.WINDOW_BYTES;
        // The window counts as done before the wait for the rate, or a restart during that wait would fetch it again.
        if (window.mask) await pass.pace(written);
      }
    };
    const workers = Array.from({ length: WINDOWS_AT_ONCE }, work);
    await Promise.all(workers).catch(async (error: unknown) => {
      failed = true;
      await Promise.allSettled(workers);
      throw error;
    });
    progress.bytesDone = progress.bytesTotal;
  }

  /** Returns how many bytes it has written. */
  async #sync({ peer, target }: Pass, walk: Walk, window: wire.Window, buffer: Buffer): Promise<number> {
    const ends = { peer, target, source: { version: walk.version.id } };
    const { writtenBytes, sentBytes } = await syncWindow(
      ends,
      window,
      buffer,
      walk.kind === 'Fill' ? 'Fill' : 'Compare',
    );
    this.#writes.addOwn(writtenBytes);
    this.progress.bytesSent += sentBytes;
    walk.changedBytes += sentBytes;
    return writtenBytes;
  }
}

async function requireFit({ kind, sizeBytes, sectorBytes = Infinity }: wire.Version, pass: Pass): Promise<void> {
  if (kind !== 'Device') throw new wire.FatalError('The source is no device');
  if (sizeBytes > pass.sizeBytes)
    throw new wire.FatalError(`The source has ${sizeBytes} bytes, and the target only ${pass.sizeBytes}`);
  const ownSectorBytes = (await sectorBytesOf(pass.target)) ?? 0;
  if (ownSectorBytes > sectorBytes)
    throw new wire.FatalError(
      `The target's sectors have ${ownSectorBytes} bytes and the source's ${sectorBytes}, so the copy might not mount`,
    );
}
