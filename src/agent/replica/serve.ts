// The source's side of a copy: who may read from this node, and what they are given. fill.ts has the target's side.
import pLimit from 'p-limit';
import { findCondition } from '../../api/conditions.ts';
import { followsVolume, isBeingFilled, sourceOf, type CopyOwner } from '../../api/copy.ts';
import { localNodes } from '../../api/local-node.ts';
import { localReplicas } from '../../api/local-replica.ts';
import { localVolumes, wantsFence } from '../../api/local-volume.ts';
import { describeOwner, isVolume, ownerKey, parseOwnerKey, storageID, type StorageOwner } from '../../api/owner.ts';
import { hasReason } from '../../api/reasons.ts';
import { ignoreMissingKind } from '../../kube/errors.ts';
import { messageOf } from '../../kube/errors.ts';
import type { OpenData } from '../../storage/capabilities.ts';
import { ownedRef } from '../../storage/inventory.ts';
import { ChunkSet } from '../../transfer/chunk-set.ts';
import type { Authorize, Source, TargetState } from '../../transfer/source.ts';
import { usedBytes } from '../../transfer/tree.ts';
import { fencedVersion, isFenced, LIVE, type Version } from '../../transfer/wire.ts';
import type { Context } from '../context.ts';
import { locateVolume } from '../pool/locate.ts';
import type { Pool } from '../pool/pool.ts';
import { holdOrigin } from '../snapshot/hold-origin.ts';
import { mayServe } from './may-serve.ts';

/** A copy and its node's public key are read from the API server once, and then trusted for this long. */
const TRUST_MS = 2000;
/** Anybody can send a request, so this bounds the reads that requests cause on the API server. */
const READS_AT_ONCE = 2;
const MOST_REMEMBERED = 256;

interface Target {
  copy?: CopyOwner;
  publicKey?: string;
}

/** Returns the function that gives a peer the source of the copy that it names, if `mayServe` allows that. */
export function createAuthorizer(context: Context): Authorize {
  const limit = pLimit(READS_AT_ONCE);
  const recent = new Map<string, { at: number; target: Promise<Target> }>();
  const targetOf = (key: string): Promise<Target> => {
    const now = performance.now();
    for (const [other, { at }] of recent) if (now - at > TRUST_MS) recent.delete(other);
    const known = recent.get(key);
    if (known) return known.target;
    if (recent.size + limit.pendingCount >= MOST_REMEMBERED) return Promise.resolve({});
    const target = limit(() => readTarget(context, key));
    recent.set(key, { at: now, target });
    return target;
  };
  return async (key, peerKey) => {
    const { copy, publicKey } = await targetOf(key);
    const source = copy && context.view.owner(sourceOf(copy));
    if (!copy || !source || !mayServe({ copy, source, publicKey, peerKey })) return undefined;
    return new Outgoing(context, source, copy);
  };
}

async function readTarget(context: Context, key: string): Promise<Target> {
  const copy = await readCopy(context, key);
  const node = copy && (await context.client.get(localNodes, { name: copy.spec.nodeName }));
  return { copy, publicKey: node?.status?.moves?.publicKey };
}

/** Requests and bases name a copy by its `ownerKey`. */
function readCopy({ client }: Context, key: string): Promise<CopyOwner | undefined> {
  const name = parseOwnerKey(key);
  return name.kind === 'LocalReplica'
    ? client.get(localReplicas, name).catch(ignoreMissingKind)
    : client.get(localVolumes, name);
}

/** Answers one request of a copy's agent about that copy's source on this node. */
class Outgoing implements Source {
  readonly #context: Context;
  readonly #owner: StorageOwner;
  readonly #copy: CopyOwner;

  constructor(context: Context, owner: StorageOwner, copy: CopyOwner) {
    this.#context = context;
    this.#owner = owner;
    this.#copy = copy;
  }

  async open({ have, filled }: TargetState): Promise<Version> {
    const { pool, moves, bases, ref, stored } = this.#locate();
    const fenced = this.#isFenceWanted();
    const request = { copy: ownerKey(this.#copy), have, filled: Boolean(filled) };
    // Only thin storage can be cloned.
    const mayHaveBase = bases && !fenced && (followsVolume(this.#copy) || pool.resource.spec.lvm?.thin);
    const base = mayHaveBase
      ? await this.#locked(() => pool.change(() => bases.takeBase(ref, request))).catch((error: unknown) =>
          this.#withoutBase(error),
        )
      : undefined;
    const id = base ?? (fenced ? fencedVersion(stored.fence?.id ?? '') : LIVE);
    this.check(id);
    const version = { id, stable: id !== LIVE, sizeBytes: stored.sizeBytes };
    if (moves.dataKind === 'Device') return { ...version, kind: 'Device' };

    const problem = this.#context.transfers?.treeProblem;
    if (problem) throw new Error(problem);
    if (have) return { ...version, kind: 'Tree' };
    const { handle } = await moves.openOutgoing(ref);
    return { ...version, kind: 'Tree', sizeBytes: await usedBytes(handle).finally(() => handle.close()) };
  }

  check(version: string): void {
    const { fence } = this.#locate().stored;
    if (isFenced(version)) {
      if (this.#isFenceWanted() && fence?.raised && version === fencedVersion(fence.id)) return;
      throw new Error('The volume does not bear that fence.');
    }
    if (version === LIVE && !followsVolume(this.#copy))
      throw new Error('A clone needs a snapshot of its source, whose pool is not thin or is too full to keep one.');
    // Reading the volume or its base holds that open, which would keep the fence from being raised.
    if (this.#isFenceWanted()) throw new Error('The volume is being fenced.');
  }

  data(version: string): Promise<OpenData> {
    this.check(version);
    const { moves, ref } = this.#locate();
    return moves.openOutgoing(ref, baseOf(version));
  }

  async changes(version: string, since?: string): Promise<ChunkSet | undefined> {
    this.check(version);
    const { bases, ref, stored } = this.#locate();
    if (version === LIVE || !bases || (since && !baseOf(since))) return undefined;
    const chunks = new ChunkSet(stored.sizeBytes);
    try {
      const versions = { base: baseOf(version), since };
      const isWhole = await bases.listChanges(ref, versions, (offset, length) => chunks.add(offset, length));
      return isWhole ? chunks : undefined;
    } catch (error) {
      this.#context.log.warn('cannot list what has changed, so all is compared', { error: messageOf(error) });
      return undefined;
    }
  }

  async confirm(version: string): Promise<void> {
    await this.#locate().pool.refresh();
    await (await this.data(version)).handle.close();
  }

  async close(): Promise<void> {
    const { pool, bases } = this.#locate();
    if (bases) await pool.change(() => bases.dropBases([ownerKey(this.#copy)], holdOrigin(this.#context)));
  }

  /** Handles a failure to take a base. A replica can read the volume itself, with a longer pause, but a clone cannot. */
  #withoutBase(error: unknown): undefined {
    if (!followsVolume(this.#copy)) throw error;
    this.#context.log.warn('cannot take a snapshot, so the volume itself is read', { error: messageOf(error) });
    return undefined;
  }

  #isFenceWanted(): boolean {
    return followsVolume(this.#copy) && isVolume(this.#owner) && wantsFence(this.#owner);
  }

  #locked<T>(work: () => Promise<T>): Promise<T> {
    return this.#context.storageLock.run(storageID(this.#owner) ?? '', work);
  }

  #locate() {
    const { metadata, spec } = this.#owner;
    const pool = this.#context.pools.get(spec.poolName ?? '');
    const { moves, bases } = pool?.capabilities ?? {};
    if (!pool || !moves) throw new Error(`Pool ${spec.poolName ?? ''} cannot be read from.`);
    const { stored, finding } = locateVolume(pool.reading, storageID(this.#owner) ?? '');
    if (!stored) throw new Error(finding.message);
    if (stored.owner.uid !== metadata.uid || stored.state !== 'ready' || stored.fence?.moved)
      throw new Error(`${describeOwner(this.#owner)} has no storage that is ready.`);
    return { pool, moves, bases, stored, ref: ownedRef(stored) };
  }
}

function baseOf(version: string): string | undefined {
  return version === LIVE || isFenced(version) ? undefined : version;
}

/** Removes the bases of copies that have ended, and those that are in the way. Each scan calls this. */
export async function sweepBases(context: Context, pool: Pool): Promise<void> {
  const { reading } = pool;
  const { bases } = pool.capabilities;
  if (!reading.present || !reading.basesFor || !bases) return;
  const ended: string[] = [];
  for (const key of reading.basesFor) {
    const copy = await readCopy(context, key);
    if (!copy || !isBeingFilled(copy) || hasReason(findCondition(copy, 'StorageReady'), 'CopyFailed')) ended.push(key);
  }
  await pool.change(() => bases.dropBases(ended, holdOrigin(context)));
}
