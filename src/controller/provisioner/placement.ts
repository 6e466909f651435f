import { poolReport, whyNoCSI } from '../../api/local-node.ts';
import { isShared, type LocalPool } from '../../api/local-pool.ts';
import { describeBytes, toBytes } from '../../api/quantity.ts';
import { matchesSelector } from '../../api/selector.ts';
import { asksForCSI } from '../../binding/class-publishing.ts';
import { provisionedName } from '../../binding/request.ts';
import { isNodeSilent } from '../../kube/objects.ts';
import { keyOf, type Claim, type Node, type StorageClass } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { nodeRefusal, workingNodes } from '../pool/nodes.ts';
import { topologyValue } from '../publish/persistent-volume.ts';
import { companionsOf, copyElsewhere } from './pod-claims.ts';
import { creatingNode, deletedSpaceAdvice, remainingRoom, reportedRoom, type Room } from './room.ts';

/** A claim that waits for a volume, with its class and that class's pool. */
export interface Provisioning {
  claim: Claim;
  storageClass: StorageClass;
  pool: LocalPool;
}

export const requestedBytes = (claim: Claim) => toBytes(claim.spec.resources?.requests?.storage ?? 0);
const totalBytes = (claims: Claim[]) => claims.reduce((sum, claim) => sum + requestedBytes(claim), 0);

/** Finds nodes for claims. What it remembers only smooths the choice: the agent has the last word on room. */
export class Placement {
  readonly #context: Context;
  /** By claim: room that is set aside until the claim's volume shows in the cache. */
  readonly #reserved = new Map<string, { claim: Claim; poolName: string; creator: string }>();
  /**
   * By claim, then node: the version of the LocalNode when the claim was placed there, and the agent's refusal if one
   * came. The refusal counts only while the LocalNode is unchanged, because a later report may show its cause gone.
   */
  readonly #attempts = new Map<string, Map<string, { reportVersion?: string; refusal?: string }>>();

  /** By claim: the nodes that have ever refused or failed it, which are tried again only when no other will do. */
  readonly #failedOn = new Map<string, Set<string>>();

  constructor(context: Context) {
    this.#context = context;
  }

  /** Sets room aside for the claim and for its pod's other claims, because the first volume ties the pod to the node. */
  reserve(provisioning: Provisioning, nodeName: string): void {
    const place = { poolName: provisioning.pool.metadata.name, creator: creatingNode(provisioning.pool, nodeName) };
    for (const claim of this.#together(provisioning)) this.#reserved.set(keyOf(claim.metadata), { claim, ...place });
    const key = keyOf(provisioning.claim.metadata);
    const attempts = this.#attempts.get(key) ?? new Map<string, { reportVersion?: string }>();
    this.#attempts.set(key, attempts.set(nodeName, { reportVersion: this.#reportVersion(nodeName) }));
  }

  noteRefusal(claimKey: string, nodeName: string, refusal: string): void {
    const attempt = this.#attempts.get(claimKey)?.get(nodeName);
    if (attempt) attempt.refusal = refusal;
    this.noteFailure(claimKey, nodeName);
  }

  /** A failure may pass with no sign in the node's report, so it only puts the node last. */
  noteFailure(claimKey: string, nodeName: string): void {
    this.#failedOn.set(claimKey, new Set(this.#failedOn.get(claimKey)).add(nodeName));
  }

  unreserve(claimKey: string): void {
    this.#reserved.delete(claimKey);
  }

  forget(claimKey: string): void {
    this.#reserved.delete(claimKey);
    this.#attempts.delete(claimKey);
    this.#failedOn.delete(claimKey);
  }

  /** Why the claim cannot have its volume on this node, if it cannot. */
  refusal(provisioning: Provisioning, nodeName: string): string | undefined {
    const { claim, pool, storageClass } = provisioning;
    const unusable = nodeRefusal(this.#context, pool, nodeName) ?? copyElsewhere(this.#context, claim, nodeName);
    if (unusable) return unusable;
    const noCSI = asksForCSI(storageClass) && whyNoCSI(nodeName, this.#context.view.localNodes.get(nodeName));
    if (noCSI) return noCSI;
    if (!isAllowed(storageClass, this.#context.view.nodes.get(nodeName))) {
      return `Node ${nodeName} is outside the allowedTopologies of StorageClass ${storageClass.metadata.name}.`;
    }
    const earlier = this.#attempts.get(keyOf(claim.metadata))?.get(nodeName);
    if (earlier?.refusal && earlier.reportVersion === this.#reportVersion(nodeName)) return earlier.refusal;
    const noRoom = this.#lackOfRoom(provisioning, nodeName);
    const advice =
      noRoom && deletedSpaceAdvice(this.#context, pool, [nodeName], totalBytes(this.#together(provisioning)));
    return advice ? `${noRoom} ${advice}` : noRoom;
  }

  /** The eligible node with most room, for a claim that does not wait for a pod. */
  choose(provisioning: Provisioning): string | undefined {
    const hasFailed = (nodeName: string) => this.#hasFailed(provisioning, nodeName);
    return this.#roomiest(provisioning, (nodeName) => !hasFailed(nodeName)) ?? this.#roomiest(provisioning, hasFailed);
  }

  /**
   * Whether a claim whose volume fails on this node should try another. It leaves each node once at most; after that it
   * stays, and the agent's back-off sets the pace.
   */
  mayTryElsewhere(provisioning: Provisioning, nodeName: string): boolean {
    const isUntried = (other: string) => other !== nodeName && !this.#hasFailed(provisioning, other);
    if (isShared(provisioning.pool) || this.#hasFailed(provisioning, nodeName)) return false;
    return this.#roomiest(provisioning, isUntried) !== undefined;
  }

  #hasFailed({ claim }: Provisioning, nodeName: string): boolean {
    return this.#failedOn.get(keyOf(claim.metadata))?.has(nodeName) ?? false;
  }

  #roomiest(provisioning: Provisioning, isCandidate: (nodeName: string) => boolean): string | undefined {
    const context = this.#context;
    const bytes = requestedBytes(provisioning.claim);
    // The full checks are costly, so they skip the nodes that are plainly too full, and stop at the first that fits.
    return workingNodes(context, provisioning.pool)
      .filter(
        (nodeName) => isCandidate(nodeName) && reportedRoom(context, provisioning.pool, nodeName).largestBytes >= bytes,
      )
      .map((nodeName) => ({ nodeName, ...this.#room(provisioning, nodeName) }))
      .sort((first, second) => second.freeBytes - first.freeBytes)
      .find(({ nodeName }) => this.#takesPods(nodeName) && !this.refusal(provisioning, nodeName))?.nodeName;
  }

  #lackOfRoom(provisioning: Provisioning, nodeName: string): string | undefined {
    const { freeBytes, largestBytes } = this.#room(provisioning, nodeName);
    const [alone, together] = [requestedBytes(provisioning.claim), totalBytes(this.#together(provisioning))];
    const noRoom = `No room in pool ${provisioning.pool.metadata.name} on node ${nodeName}`;
    if (alone > largestBytes) {
      const report = poolReport(this.#context.view.localNodes.get(nodeName), provisioning.pool.metadata.name);
      const cause = report?.message ?? report?.limit ?? '';
      return `${noRoom}: the claim needs ${provisioning.claim.spec.resources?.requests?.storage}, and ${describeBytes(largestBytes)} fits. ${cause}`.trim();
    }
    if (together <= freeBytes) return undefined;
    return `${noRoom}: the pod's claims need ${describeBytes(together)} together, and ${describeBytes(freeBytes)} is free.`;
  }

  #room({ claim, pool }: Provisioning, nodeName: string): Room {
    const { view } = this.#context;
    const here = [...this.#reserved.values()]
      .filter(({ poolName, creator }) => poolName === pool.metadata.name && creator === creatingNode(pool, nodeName))
      .map((reserved) => reserved.claim);
    // Whatever has been admitted since this claim's room was reserved has left that room free.
    if (here.some(({ metadata }) => metadata.uid === claim.metadata.uid)) {
      return reportedRoom(this.#context, pool, nodeName);
    }
    const unseen = here.filter((other) => !view.volumes.get(provisionedName(other)));
    return remainingRoom(this.#context, pool, nodeName, totalBytes(unseen));
  }

  #together({ claim, storageClass, pool }: Provisioning): Claim[] {
    const followsPod = storageClass.volumeBindingMode === 'WaitForFirstConsumer';
    return [claim, ...(followsPod ? companionsOf(this.#context, claim, pool.metadata.name) : [])];
  }

  #takesPods(nodeName: string): boolean {
    const node = this.#context.view.nodes.get(nodeName);
    if (!node || node.spec?.unschedulable || isNodeSilent(node)) return false;
    return topologyValue(this.#context, nodeName) !== undefined;
  }

  #reportVersion(nodeName: string): string | undefined {
    return this.#context.view.localNodes.get(nodeName)?.metadata.resourceVersion;
  }
}

export function isAllowed({ allowedTopologies = [] }: StorageClass, node: Node | undefined): boolean {
  const selectors = allowedTopologies.map(({ matchLabelExpressions = [] }) => ({
    matchExpressions: matchLabelExpressions.map((expression) => ({ ...expression, operator: 'In' as const })),
  }));
  return selectors.length === 0 || selectors.some((selector) => matchesSelector(selector, node?.metadata.labels));
}
