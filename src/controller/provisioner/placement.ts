import type { LocalPool } from '../../api/local-pool.ts';
import { PROVISIONER } from '../../api/names.ts';
import { describeBytes, toBytes } from '../../api/quantity.ts';
import { matchesSelector } from '../../api/selector.ts';
import { keyOf, type Claim, type StorageClass } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { topologyValue } from '../persistent-volume.ts';
import { nodeRefusal, workingNodes } from '../pool.ts';
import { claimKeysOf } from '../view.ts';
import { poolNameOf } from './request.ts';
import { remainingRoom, reportedRoom } from './room.ts';

export interface Wish {
  claim: Claim;
  storageClass: StorageClass;
  pool: LocalPool;
}

export const provisionedName = (claim: Claim) => `pvc-${claim.metadata.uid}`;
const requestedBytes = (claim: Claim) => toBytes(claim.spec.resources?.requests?.storage ?? 0);

/** Finds nodes for claims. What it remembers only smooths the choice: the agent has the last word on room. */
export class Placement {
  readonly #context: Context;
  /** By claim: a volume that has been created but may not be in the cache yet. */
  readonly #promised = new Map<string, { nodeName: string; wish: Wish }>();
  /** By claim, then node: an agent's refusal, which stands until that agent reports something new. */
  readonly #refusals = new Map<string, Map<string, { reportVersion?: string; message: string }>>();

  constructor(context: Context) {
    this.#context = context;
  }

  promise(wish: Wish, nodeName: string): void {
    this.#promised.set(keyOf(wish.claim.metadata), { nodeName, wish });
  }

  noteRefusal(claimKey: string, nodeName: string, message: string): void {
    const refusals = this.#refusals.get(claimKey) ?? new Map<string, { reportVersion?: string; message: string }>();
    this.#refusals.set(claimKey, refusals.set(nodeName, { reportVersion: this.#reportVersion(nodeName), message }));
  }

  withdrawPromise(claimKey: string): void {
    this.#promised.delete(claimKey);
  }

  forget(claimKey: string): void {
    this.#promised.delete(claimKey);
    this.#refusals.delete(claimKey);
  }

  /** Why the claim cannot have its volume on this node, if it cannot. */
  refusal({ claim, pool }: Wish, nodeName: string): string | undefined {
    const unusable = nodeRefusal(this.#context, pool, nodeName);
    if (unusable) return unusable;
    const earlier = this.#refusals.get(keyOf(claim.metadata))?.get(nodeName);
    if (earlier && earlier.reportVersion === this.#reportVersion(nodeName)) return earlier.message;

    const { freeBytes, largestBytes } = reportedRoom(this.#context, nodeName, pool.metadata.name);
    const noRoom = `No room in pool ${pool.metadata.name} on node ${nodeName}`;
    if (requestedBytes(claim) > largestBytes) {
      return `${noRoom}: the claim needs ${describeBytes(requestedBytes(claim))}, and ${describeBytes(largestBytes)} fits.`;
    }
    // The scheduler checks each claim alone, and the first volume would tie the pod to a node too small for the rest.
    const together = this.#podClaims(claim, pool).reduce((sum, sibling) => sum + requestedBytes(sibling), 0);
    if (together <= freeBytes) return undefined;
    return `${noRoom}: the pod's claims need ${describeBytes(together)} together, and ${describeBytes(freeBytes)} is free.`;
  }

  /** The eligible node with most room, for a claim that does not wait for a pod. */
  choose(wish: Wish): string | undefined {
    const rooms = workingNodes(this.#context, wish.pool)
      .filter((nodeName) => this.#isAllowed(wish.storageClass, nodeName) && !this.refusal(wish, nodeName))
      .map((nodeName) => ({ nodeName, bytes: this.#freeBytes(nodeName, wish.pool) }));
    return rooms.sort((first, second) => second.bytes - first.bytes)[0]?.nodeName;
  }

  #reportVersion(nodeName: string): string | undefined {
    return this.#context.view.localNodes.get(nodeName)?.metadata.resourceVersion;
  }

  #isAllowed({ allowedTopologies = [] }: StorageClass, nodeName: string): boolean {
    const node = this.#context.view.nodes.get(nodeName);
    if (node?.spec?.unschedulable || topologyValue(this.#context, nodeName) === undefined) return false;
    const selectors = allowedTopologies.map(({ matchLabelExpressions = [] }) => ({
      matchExpressions: matchLabelExpressions.map((expression) => ({ ...expression, operator: 'In' as const })),
    }));
    return selectors.length === 0 || selectors.some((selector) => matchesSelector(selector, node?.metadata.labels));
  }

  #freeBytes(nodeName: string, { metadata: { name } }: LocalPool): number {
    const unseen = [...this.#promised.values()].filter(
      ({ wish, ...promise }) =>
        promise.nodeName === nodeName && wish.pool.metadata.name === name && !this.#hasVolume(wish.claim),
    );
    const promisedBytes = unseen.reduce((sum, { wish }) => sum + requestedBytes(wish.claim), 0);
    return remainingRoom(this.#context, nodeName, name).freeBytes - promisedBytes;
  }

  #hasVolume(claim: Claim): boolean {
    return this.#context.view.volumes.get(provisionedName(claim)) !== undefined;
  }

  /** The claims of this claim's pods that still need a volume from the same pool. */
  #podClaims(claim: Claim, pool: LocalPool): Claim[] {
    const { view } = this.#context;
    const keys = new Set(view.pendingPodsOfClaim(keyOf(claim.metadata)).flatMap(claimKeysOf));
    return [...keys]
      .flatMap((key) => view.claims.get(key) ?? [])
      .filter((sibling) => {
        const storageClass = view.classes.get(sibling.spec.storageClassName ?? '');
        const ours = storageClass?.provisioner === PROVISIONER && poolNameOf(storageClass) === pool.metadata.name;
        return ours && !sibling.spec.volumeName && !this.#hasVolume(sibling);
      });
  }
}
