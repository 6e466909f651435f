import { fails, type Finding } from '../../api/conditions.ts';
import { followsVolume, isBeingFilled, sourceOf, type CopyOwner } from '../../api/copy.ts';
import { localNodes } from '../../api/local-node.ts';
import { describeOwner, isReplica, isSnapshot, ownerDefinition, ownerKey, servingNode } from '../../api/owner.ts';
import type { CopyProgress } from '../../api/volume-move.ts';
import { messageOf } from '../../kube/errors.ts';
import { parseAddress } from '../../runtime/server.ts';
import { StorageError, withFullStop } from '../../storage/error.ts';
import { ownedRef, type StoredVolume } from '../../storage/inventory.ts';
import type { Copy } from '../../transfer/copy.ts';
import type { PeerAddress } from '../../transfer/peer.ts';
import { FatalError, fencedVersion, isFenced, type Version } from '../../transfer/wire.ts';
import type { Context } from '../context.ts';
import type { Pool } from '../pool/pool.ts';
import type { RunningCopy } from './jobs.ts';
import { MountCheck } from './mount-check.ts';
import { createRateLimit, createRoomGuard, isCaughtUp } from './pace.ts';
import type { Transfers } from './transfers.ts';

const RETRY_MS = { first: 100, last: 5000 };
/** Between the passes of a copy that has caught up, wait 10 s or five times the last pass, whichever is longer. */
const REFRESH = { leastMs: 10_000, factor: 5 };
/** Only this many failed passes in a row are reported. One is routine, as when the source is fenced during a pass. */
const FAILURES_TO_REPORT = 3;
/**
 * The copy is given up after this many last passes that made progress and then failed. The pod is down meanwhile, and
 * the controller's timeout would never end them, since it starts anew on any progress.
 */
const MOST_SETBACKS = 5;

/** Fills one piece of incoming storage in the background, pass after pass. */
export class CopyJob implements RunningCopy {
  readonly ended: Promise<void>;
  problem?: Finding;
  readonly #context: Context;
  readonly #transfers: Transfers;
  readonly #pool: Pool;
  readonly #stored: StoredVolume;
  readonly #onChange: () => void;
  readonly #stop = new AbortController();
  readonly #copy: Copy;
  readonly #mountCheck: MountCheck;
  /** The bytes that each pass so far has found changed. */
  readonly #changes: number[] = [];
  /** The fence under which the storage was verified. */
  #fence?: string;
  #wake = () => {};
  #sample = { at: performance.now(), bytesDone: 0, bytesPerSecond: undefined as number | undefined };

  constructor(context: Context, transfers: Transfers, pool: Pool, stored: StoredVolume, onChange: () => void) {
    this.#context = context;
    this.#transfers = transfers;
    this.#pool = pool;
    this.#stored = stored;
    this.#onChange = onChange;
    const { step = 'Filling', offset = 0, fence, ...counts } = this.#owner()?.status?.copy ?? {};
    const progress = { bytesDone: 0, bytesTotal: 0, bytesSent: 0, ...counts, offset, filled: step !== 'Filling' };
    this.#copy = transfers.newCopy(pool.capabilities.moves?.dataKind ?? 'Tree', progress);
    this.#mountCheck = new MountCheck(pool, ownedRef(stored));
    this.#fence = stored.state === 'ready' ? fence : undefined;
    this.#sample.bytesDone = progress.bytesDone;
    this.ended = this.#run();
  }

  wake(): void {
    this.#wake();
  }

  stop(): Promise<void> {
    this.#stop.abort();
    this.#wake();
    return this.ended;
  }

  get progress(): CopyProgress {
    const { filled, offset, bytesDone, bytesTotal, bytesSent } = this.#copy.progress;
    const counts = { bytesDone, bytesTotal, bytesSent };
    if (this.#fence) return { step: 'Verified', ...counts, fence: this.#fence };
    const bytesPerSecond = this.#rate(bytesDone);
    if (!filled) return { step: 'Filling', offset, ...counts, bytesPerSecond };
    return { step: isCaughtUp(this.#changes) ? 'CaughtUp' : 'Checking', ...counts, bytesPerSecond };
  }

  #rate(bytesDone: number): number | undefined {
    const { at, bytesDone: before } = this.#sample;
    const seconds = (performance.now() - at) / 1000;
    if (seconds >= 1) {
      const bytesPerSecond = bytesDone > before ? Math.round((bytesDone - before) / seconds) : undefined;
      this.#sample = { at: performance.now(), bytesDone, bytesPerSecond };
    }
    return this.#sample.bytesPerSecond;
  }

  /** Returns the storage's owner, or undefined once the job is to end. */
  #owner(): CopyOwner | undefined {
    const ref = this.#stored.owner;
    const owner = this.#stop.signal.aborted ? undefined : this.#context.view.owner(ref);
    return owner?.metadata.uid === ref.uid && !isSnapshot(owner) && isBeingFilled(owner) ? owner : undefined;
  }

  async #run(): Promise<void> {
    let [failures, setbacks] = [0, 0];
    for (let owner = this.#owner(); owner; owner = this.#owner()) {
      const ordered = orderOf(owner)?.fence;
      const before = { ...this.#copy.progress };
      let restMs: number | undefined;
      try {
        restMs = this.#fence && (ordered ?? this.#fence) === this.#fence ? REFRESH.leastMs : await this.#pass(owner);
        [failures, this.problem] = [0, undefined];
      } catch (error) {
        const { bytesDone, bytesSent } = this.#copy.progress;
        if (ordered && (bytesDone !== before.bytesDone || bytesSent !== before.bytesSent)) setbacks++;
        const finding = problemOf(error, setbacks >= MOST_SETBACKS);
        if (finding.reason === 'CopyInterrupted') restMs = Math.min(RETRY_MS.first * 2 ** failures++, RETRY_MS.last);
        if (restMs === undefined || failures >= FAILURES_TO_REPORT) this.problem = finding;
        this.#context.log.debug('a pass failed', { key: ownerKey(owner), error: messageOf(error) });
      }
      this.#onChange();
      if (restMs === undefined) return;
      await this.#rest(restMs, ordered);
    }
  }

  /** Waits between passes. It returns early if the job is to end, or the controller orders another fence. */
  async #rest(milliseconds: number, ordered: string | undefined): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<undefined>();
    const timer = setTimeout(() => resolve(undefined), milliseconds);
    this.#wake = () => {
      const owner = this.#owner();
      if (!owner || orderOf(owner)?.fence !== ordered) resolve(undefined);
    };
    this.#wake();
    await promise;
    clearTimeout(timer);
  }

  /** Returns how long to wait before the next pass, or undefined when there is to be none. */
  async #pass(owner: CopyOwner): Promise<number | undefined> {
    const [pool, ref, began] = [this.#pool, ownedRef(this.#stored), performance.now()];
    const { moves } = pool.capabilities;
    if (!moves) throw new FatalError(`Pool ${pool.name} takes no copies`);
    if (moves.dataKind === 'Tree' && this.#transfers.treeProblem) throw new FatalError(this.#transfers.treeProblem);
    this.#fence = undefined;
    const peer = this.#transfers.connect(await findPeer(this.#context, owner), ownerKey(owner), this.#stop.signal);
    try {
      const { handle: target, sizeBytes } = await moves.openIncoming(ref);
      const seal = async ({ id }: Version) => {
        if (isFenced(id)) await pool.change(() => moves.finishIncoming(ref, 'Move'));
      };
      const pass = { peer, target, sizeBytes, pace: this.#pacer(), seal };
      const { version, verified, changedBytes } = await this.#copy.pass(pass).finally(() => target.close());
      if (verified && !followsVolume(owner)) {
        await this.#mountCheck.final();
        await pool.change(() => moves.finishIncoming(ref, 'Clone'));
        // If this message is lost, the source drops its base at its next scan.
        await peer.tell({ action: 'close' }).catch(() => undefined);
        return undefined;
      }
      if (verified && isFenced(version.id)) {
        await this.#mountCheck.final();
        this.#fence = version.id.slice(fencedVersion('').length);
        return 0;
      }
      if (changedBytes !== undefined) await this.#count(changedBytes);
    } finally {
      peer.close();
    }
    const mayRest = isCaughtUp(this.#changes) && !orderOf(owner)?.fence;
    return mayRest ? refreshDelayMs(owner, performance.now() - began) : 0;
  }

  /** Counts a pass towards being caught up. The pod is stopped once the copy is, so the copy must first prove to mount. */
  async #count(changedBytes: number): Promise<void> {
    await this.#mountCheck.early();
    if (!isCaughtUp(this.#changes)) this.#changes.push(changedBytes);
  }

  #pacer(): (bytes: number) => Promise<void> {
    const keepRate = createRateLimit(() => {
      const order = orderOf(this.#owner());
      // The last pass has no limit, since the pod is down until it ends.
      return order?.fence ? undefined : order?.bytesPerSecond;
    }, this.#stop.signal);
    const keepRoom = createRoomGuard(this.#pool);
    return async (bytes) => {
      if (!this.#owner()) throw new Error('The copy is no longer wanted');
      if (bytes > 0) this.problem = undefined;
      await Promise.all([keepRate(bytes), keepRoom(bytes)]);
    };
  }
}

/** Only a replica gets orders. A clone is copied once, as fast as it can be. */
function orderOf(owner: CopyOwner | undefined) {
  return owner && isReplica(owner) ? owner.status?.copyOrder : undefined;
}

function refreshDelayMs(owner: CopyOwner, lastPassMs: number): number {
  return Math.max(REFRESH.leastMs, (orderOf(owner)?.refreshSeconds ?? 0) * 1000, lastPassMs * REFRESH.factor);
}

async function findPeer({ client }: Context, owner: CopyOwner): Promise<PeerAddress> {
  const name = sourceOf(owner);
  const source = await client.get(ownerDefinition(name), name);
  if (!source) throw new FatalError(`${describeOwner(name)} does not exist`);
  const nodeName = servingNode(source);
  const moves = nodeName ? (await client.get(localNodes, { name: nodeName }))?.status?.moves : undefined;
  if (!moves) throw new Error(`The agent on node ${nodeName} takes no part in moves. Set moves.enabled`);
  const { host = '', port } = parseAddress(moves.address);
  return { host, port, publicKey: moves.publicKey };
}

function problemOf(error: unknown, isLastTry: boolean): Finding {
  const message = withFullStop(messageOf(error));
  const isFull = error instanceof StorageError ? error.reason === 'NoRoom' : /^(ENOSPC|EDQUOT)\b/.test(message);
  return error instanceof FatalError || isFull || isLastTry
    ? fails('CopyFailed', message)
    : fails('CopyInterrupted', `${message} It is tried again, from where it was.`);
}
