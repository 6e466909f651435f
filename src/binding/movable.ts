// Which volumes can move, and which belong together. The controller and the plugin must agree on both.
import { findCondition } from '../api/conditions.ts';
import type { LocalNode } from '../api/local-node.ts';
import { isShared, type LocalPool } from '../api/local-pool.ts';
import { isTemporary, type LocalVolume } from '../api/local-volume.ts';
import { isDeleting } from '../api/owner.ts';
import { hasReason } from '../api/reasons.ts';
import { describeProcedure } from '../api/volume-move.ts';
import { claimKeysOf } from '../kube/objects.ts';
import { keyOf, type Claim, type PersistentVolume, type Pod } from '../kube/types.ts';
import { isBeingImported, publishes } from './annotation.ts';
import { isGenericEphemeral } from './claim-copy.ts';
import { blockingFinalizers } from './replace.ts';

export interface MovableFacts {
  volume: LocalVolume;
  pool?: LocalPool;
  pv?: PersistentVolume;
  claim?: Claim;
  /** The report of the volume's node. */
  localNode?: LocalNode;
}

/** Says why this volume cannot be moved to anywhere, if so. */
export function whyUnmovable(facts: MovableFacts): string | undefined {
  const { volume, pool, localNode } = facts;
  const cause = kindRefusal(facts) ?? stateRefusal(facts);
  if (cause) return `LocalVolume ${volume.metadata.name} ${cause}`;
  return pool && whyNoMoves(volume.spec.nodeName, localNode, pool);
}

/** Says why a node's agent can neither send nor receive the volumes of this pool, if so. */
export function whyNoMoves(nodeName: string, localNode: LocalNode | undefined, pool: LocalPool): string | undefined {
  if (!localNode?.status?.moves)
    return `The agent on node ${nodeName} takes no part in moves. Set moves.enabled in the chart.`;
  const lacksDevices = pool.spec.lvm && localNode.status.metadataOnly;
  return lacksDevices ? `The agent on node ${nodeName} runs with --metadata-only, so its LVs hold no data.` : undefined;
}

function kindRefusal({ volume, pool, claim }: MovableFacts): string | undefined {
  if (!pool) return `is in pool ${volume.spec.poolName}, which does not exist.`;
  if (isShared(pool)) return `is in shared pool ${pool.metadata.name}, which every node reaches already.`;
  if (pool.spec.discovery) return 'is a discovered disk, which stays in its machine.';
  if (isTemporary(volume)) return 'only serves a backup or a restore, and goes when that ends.';
  if (claim && isGenericEphemeral(claim)) return 'is a generic ephemeral volume, which goes when its pod is stopped.';
  return undefined;
}

function stateRefusal({ volume, pv }: MovableFacts): string | undefined {
  const ready = findCondition(volume, 'Ready');
  if (isDeleting(volume)) return 'is being deleted.';
  const { move, savedMetadata } = volume.status ?? {};
  if (move) return `is in ${describeProcedure(move)} already.`;
  if (savedMetadata) return 'is being converted.';
  if (volume.spec.import?.undo || isBeingImported(pv)) return 'is being imported, or its import is being undone.';
  if (ready?.status !== 'True' || hasReason(ready, 'RebindWaiting', 'BoundElsewhere'))
    return `is not ready. ${ready?.message ?? ''}`.trim();
  return publicationRefusal(volume, pv);
}

function publicationRefusal(volume: LocalVolume, pv: MovableFacts['pv']): string | undefined {
  if (!pv || !publishes(pv, volume.spec.volumeID)) return 'has no PersistentVolume at present.';
  const [finalizer] = blockingFinalizers(pv);
  return finalizer && `has a PersistentVolume that the finalizer ${finalizer} keeps from being replaced.`;
}

/** Whether an evacuation leaves the volume where it is, because nothing would be lost with its node. */
export function staysBehind({ volume, pool, claim }: MovableFacts): boolean {
  if (isDeleting(volume) || isShared(pool) || isTemporary(volume)) return true;
  return (claim !== undefined && isGenericEphemeral(claim)) || (Boolean(volume.spec.disk) && !volume.spec.claimRef);
}

/**
 * Sorts the volumes of one node into those that must move together: the ones that a pod uses, or has used last. Claims
 * with no pod are also joined if they are named like those of one member of a StatefulSet, TEMPLATE-SET-N.
 */
export function groupByPod(volumes: LocalVolume[], pods: Pod[]): LocalVolume[][] {
  const claimOf = ({ spec }: LocalVolume) => (spec.claimRef ? keyOf(spec.claimRef) : '');
  const ties = pods.map(claimKeysOf);
  const idle = volumes.map(claimOf).filter((key) => !ties.some((keys) => keys.includes(key)));
  const members = Object.groupBy(idle, (key) => /^(.*\/).+(-[^-]+-\d+)$/.exec(key)?.slice(1).join() ?? '');
  for (const [member, keys = []] of Object.entries(members)) if (member) ties.push(keys);
  const lastUsedWith = new Map(
    volumes.map((volume) => {
      const namespace = volume.spec.claimRef?.namespace;
      return [claimOf(volume), volume.status?.usedWith?.map((name) => keyOf({ namespace, name })) ?? []];
    }),
  );
  // A claim that has since been used without the other no longer names it, and that ends their tie.
  for (const [key, others] of lastUsedWith) {
    const mutual = others.filter((other) => lastUsedWith.get(other)?.includes(key));
    if (mutual.length > 0) ties.push([key, ...mutual]);
  }

  let groups = volumes.toSorted((a, b) => a.metadata.name.localeCompare(b.metadata.name)).map((volume) => [volume]);
  for (const keys of ties) {
    const tied = groups.filter((group) => group.some((volume) => keys.includes(claimOf(volume))));
    if (tied.length > 1)
      groups = groups.flatMap((group) => (group === tied[0] ? [tied.flat()] : tied.includes(group) ? [] : [group]));
  }
  return groups;
}
