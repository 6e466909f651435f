import type { Duplex } from 'node:stream';
import { conclude, type Copy, type Pass, type PassResult, type Progress } from './copy.ts';
import type { WindowBuffers } from './device.ts';
import { canHaveManifest, type Manifests } from './manifest.ts';
import { graverFault, isLackOfRoom } from './rsync-output.ts';
import { receiveTree } from './rsync.ts';
import { copySparseFile } from './sparse.ts';
import { OutOfRoom, TreeRoom } from './tree-room.ts';
import { runAtBothEnds } from './tree-run.ts';
import { backdateDiffering, emptyTree, flushFilesystem, unlinkDuplicates } from './tree.ts';
import { FatalError, MAX_SPARSE_FILES_BYTES, sparseFilesSchema, versionSchema } from './wire.ts';
import type { RsyncRun, SparseFile, TreeStatus, Version } from './wire.ts';

/** rsync exits with these when it has left out a file, or one has gone, as happens under a running pod. */
const PARTIAL = [23, 24];
const NO_ROOM = "The target has no room for the source's files";

/** Copies a directory. */
export class TreeCopy implements Copy {
  readonly progress: Progress;
  readonly #buffers: WindowBuffers;
  readonly #manifests: Manifests;
  readonly #room = new TreeRoom();
  /** What the last pass could not copy. */
  #fault?: string;
  /** What this pass has read for its manifests, on the end that has read more. */
  #readBytes = 0;

  constructor(buffers: WindowBuffers, manifests: Manifests, progress: Progress) {
    this.#buffers = buffers;
    this.#manifests = manifests;
    this.progress = progress;
  }

  async pass(pass: Pass): Promise<PassResult> {
    const { progress } = this;
    const have = progress.filled ? 'some' : undefined;
    const offered = await pass.peer.json({ action: 'open', have }, versionSchema);
    if (offered.kind !== 'Tree') throw new FatalError('The source is no directory');
    const version = { ...offered, manifest: offered.manifest && (await canHaveManifest(pass.target)) };
    if (version.stable) await unlinkDuplicates(pass.target);
    if (!progress.filled) progress.bytesTotal = version.sizeBytes;

    const sentBefore = progress.bytesSent;
    this.#readBytes = 0;
    await this.#pruneAndUpdate(pass, version);
    this.#fault = undefined;
    if (version.stable) {
      await this.#verify(pass, version);
      await conclude(pass, version);
    } else if (version.manifest && progress.filled) await this.#compareContents(pass, version);
    const changedBytes = progress.filled ? Math.max(progress.bytesSent - sentBefore, this.#readBytes) : undefined;
    [progress.filled, progress.bytesDone] = [true, progress.bytesTotal];
    return { version, verified: version.stable, changedBytes };
  }

  /** Deletes before it writes, because the target may have room for the source's files but not for old ones as well. */
  async #pruneAndUpdate(pass: Pass, version: Version): Promise<void> {
    if (this.progress.bytesSent === 0) return this.#update(pass, version);
    try {
      await this.#run(pass, version, 'prune');
      await this.#update(pass, version);
    } catch (error) {
      if (!(error instanceof OutOfRoom)) throw error;
      // Files that have shrunk on the source still take their old space here, until rsync comes to them.
      const { sizeBytes } = await pass.peer.json({ action: 'open' }, versionSchema);
      if (!(await this.#room.couldHold(pass, sizeBytes))) throw error;
      this.progress.filled = false;
      await emptyTree(pass.target);
      await this.#update(pass, version);
    }
  }

  /** rsync makes the folders for the sparse files, and in the last pass gives those their owners and attributes. */
  #update(pass: Pass, version: Version): Promise<void> {
    return this.#write(pass, async () => {
      const ask = { action: 'sparse-files', version: version.id } as const;
      const sparse = version.manifest ? await pass.peer.json(ask, sparseFilesSchema, MAX_SPARSE_FILES_BYTES) : [];
      if (sparse.length > 0) {
        await this.#run(pass, version, 'update-dense');
        await this.#copySparse(pass, version, sparse);
      }
      if (sparse.length === 0 || version.stable) await this.#run(pass, version, 'update');
    });
  }

  async #copySparse(pass: Pass, version: Version, files: SparseFile[]): Promise<void> {
    const { progress } = this;
    const pace = async (bytes: number) => {
      progress.bytesSent += bytes;
      // A window that is found equal is progress too, or a long file would let the switch time out.
      progress.bytesDone += Math.max(bytes, 1);
      progress.bytesTotal = Math.max(progress.bytesTotal, progress.bytesDone);
      await Promise.all([this.#room.watch(pass), pass.pace(bytes)]);
    };
    try {
      for (const file of files) await copySparseFile({ ...pass, pace }, version.id, file, this.#buffers);
    } catch (error) {
      const { code = '', message } = error as NodeJS.ErrnoException;
      if (['ENOSPC', 'EDQUOT'].includes(code)) throw new OutOfRoom(`${NO_ROOM}: ${message}`);
      // A running pod may remove a file or cut it short. The next pass goes on from there.
      if (version.stable || error instanceof FatalError) throw error;
    }
  }

  /** Only a comparison after the last write shows that the copy is whole. rsync's exit code does not. */
  async #verify(pass: Pass, version: Version): Promise<void> {
    if (await (version.manifest ? this.#isEqualByManifest(pass, version) : this.#isEqual(pass, version, 'compare')))
      return;
    await this.#write(pass, () => this.#run(pass, version, 'repair'));
    const { comparison } = await this.#run(pass, version, 'compare');
    if (!comparison) throw new Error("The source's agent has not compared the copy. Upgrade it");
    if (!comparison.equal) throw new FatalError(`The copy still differs from its source: ${comparison.difference}`);
  }

  async #isEqual(pass: Pass, version: Version, run: 'compare' | 'compare-metadata'): Promise<boolean> {
    return (await this.#run(pass, version, run)).comparison?.equal === true;
  }

  /** A file can change and keep its size and time, as through a mapping. Only its checksum gets it sent again. */
  async #isEqualByManifest(pass: Pass, version: Version): Promise<boolean> {
    let contents = await this.#compareContents(pass, version);
    if (contents === 'Backdated') {
      await this.#update(pass, version);
      contents = await this.#compareContents(pass, version);
    }
    return contents === 'Equal' && this.#isEqual(pass, version, 'compare-metadata');
  }

  /** Has both ends read the files that they do not know yet. Only behind the fence are their manifests compared. */
  async #compareContents(pass: Pass, { id, stable }: Version) {
    let readHere = 0;
    const receive = async (channel: Duplex, signal: AbortSignal) => {
      const listing = { isFenced: stable, signal, onRead: (bytes: number) => (readHere = bytes) };
      const compare = async (own: string) => stable && backdateDiffering(pass.target, own, channel);
      // Without a manifest, as when there is no room for it, rsync compares everything.
      const differs = await this.#manifests.use(pass.target, listing, compare).catch(() => undefined);
      channel.resume();
      return differs;
    };
    const watch = (status: TreeStatus) => {
      this.#countReads(status, readHere);
      return pass.pace(0);
    };
    const { received, sent } = await runAtBothEnds(pass.peer, { version: id, run: 'manifest', receive, watch });
    this.#readBytes += Math.max(sent.bytesRead ?? 0, readHere);
    if (received === undefined || sent.code !== 0) return 'Unknown';
    return received ? 'Backdated' : 'Equal';
  }

  async #write(pass: Pass, work: () => Promise<unknown>): Promise<void> {
    await this.#room.measure(pass);
    await work();
    await this.#room.measure(pass);
    await flushFilesystem(pass.target);
  }

  /** Throws unless rsync has done all that it can be expected to. */
  async #run(pass: Pass, version: Version, run: RsyncRun): Promise<TreeStatus> {
    const status = await this.#runRsync(pass, version, run);
    const { code = -1, message, fault } = status;
    if (code === 0) return status;
    if (fault && isLackOfRoom(fault)) throw new OutOfRoom(`${NO_ROOM}: ${fault}`);
    if (!PARTIAL.includes(code)) throw new Error(`rsync exited with code ${code}: ${message}`);
    const leftOut = `Not everything can be copied: ${fault ?? message}`;
    // Nothing changes behind the fence, so a file that was left out there would be left out again.
    if (version.stable || (fault && this.#fault)) throw new FatalError(leftOut);
    if (!fault) return status;
    // The pass does not count, so no pod is stopped until another has shown whether the fault lasts.
    this.#fault = fault;
    throw new Error(leftOut);
  }

  async #runRsync(pass: Pass, { id }: Version, run: RsyncRun): Promise<TreeStatus> {
    const { progress } = this;
    const onPiece = (bytes: number) => {
      progress.bytesSent += bytes;
      return pass.pace(bytes);
    };
    let readHere = 0;
    const receive = (channel: Duplex) => receiveTree(pass.target, channel, onPiece, (bytes) => (readHere = bytes));
    const present = progress.filled ? 0 : this.#room.usedBytes;
    const watch = async (status: TreeStatus) => {
      if (run === 'repair' || run.startsWith('compare')) this.#countReads(status, readHere);
      else progress.bytesDone = Math.min(Math.max(present, status.bytesDone), progress.bytesTotal);
      await Promise.all([this.#room.watch(pass), pass.pace(0)]);
    };
    const { received, sent } = await runAtBothEnds(pass.peer, { version: id, run, receive, watch });
    // The receiver does not pass its errors on to the sender, which may even exit with 0 despite them.
    const { code } = sent.code === 0 ? received : sent;
    const message = `${received.message} ${sent.message}`.trim();
    return { ...sent, code, message, fault: graverFault(received.fault, sent.fault) };
  }

  /** What both ends read for a comparison may be more than the first pass had to send. */
  #countReads({ bytesRead = 0 }: TreeStatus, readHere: number): void {
    const { progress } = this;
    progress.bytesDone = Math.round((bytesRead + readHere) / 2);
    progress.bytesTotal = Math.max(progress.bytesTotal, progress.bytesDone);
  }
}
