// Chooses the node on which the claims of one backup get their new volumes.
import { whyNoCSI } from '../../../api/local-node.ts';
import type { LocalPool } from '../../../api/local-pool.ts';
import { describeBytes } from '../../../api/quantity.ts';
import { isNodeSilent } from '../../../kube/objects.ts';
import type { Pod } from '../../../kube/types.ts';
import type { Context } from '../../context.ts';
import { whyNotOn } from '../../move/scheduling.ts';
import { nodeRefusal } from '../../pool/nodes.ts';
import { isAllowed } from '../../provisioner/placement.ts';
import { remainingRoom } from '../../provisioner/room.ts';
import { topologyValue } from '../../publish/persistent-volume.ts';
import type { Shape } from './shape.ts';

export interface Wanted {
  volumes: { shape: Shape; bytes: number }[];
  /** Their pod as it is now, or else as it was when it was backed up. */
  pod: Pod['spec'];
  /** The node of their present volumes, and of any others that their pod goes on using. */
  presentNode: string | undefined;
  stayingNode: string | undefined;
}

/** Places the backups of one restore, and remembers what it has given to each node. */
export class Placer {
  readonly #context: Context;
  readonly #placed: { nodeName: string; volumes: Wanted['volumes'] }[] = [];

  constructor(context: Context) {
    this.#context = context;
  }

  /**
   * Takes a node that suits the pod before any other, and then the present one. Otherwise it spreads the backups, as
   * replicas of one database often may not share a node.
   */
  choose(wanted: Wanted): { nodeName: string; mismatch?: string } | string {
    const { view } = this.#context;
    const names = wanted.stayingNode
      ? [wanted.stayingNode]
      : view.localNodes.list().map(({ metadata }) => metadata.name);
    const refusals = new Map(names.sort().map((name) => [name, this.#refusal(wanted, name)]));
    const candidates = names.flatMap((nodeName) => {
      const node = refusals.get(nodeName) ? undefined : view.nodes.get(nodeName);
      if (!node) return [];
      const mismatch = node.spec?.unschedulable ? 'it is cordoned' : whyNotOn(wanted.pod, node);
      const neighbours = this.#placed.filter((each) => each.nodeName === nodeName).length;
      const free = Math.min(...wanted.volumes.map(({ shape }) => this.#room(shape.pool, nodeName).freeBytes));
      return {
        nodeName,
        mismatch,
        rank: [Number(Boolean(mismatch)), Number(nodeName !== wanted.presentNode), neighbours, -free],
      };
    });
    const [best] = candidates.sort((a, b) => a.rank.map((value, at) => value - (b.rank[at] ?? 0)).find(Boolean) ?? 0);
    if (!best) return [...refusals.values()].slice(0, 3).join(' ') || 'No node has an agent.';
    this.#placed.push({ nodeName: best.nodeName, volumes: wanted.volumes });
    return best;
  }

  #room(pool: LocalPool, nodeName: string) {
    const here = this.#placed.flatMap((each) => (each.nodeName === nodeName ? each.volumes : []));
    const takenBytes = here.reduce((sum, { shape, bytes }) => sum + (shape.pool === pool ? bytes : 0), 0);
    return remainingRoom(this.#context, pool, nodeName, takenBytes);
  }

  #refusal({ volumes }: Wanted, nodeName: string): string | undefined {
    const context = this.#context;
    const { view, settings } = context;
    const node = view.nodes.get(nodeName);
    if (!node || isNodeSilent(node)) return `Node ${nodeName} is not ready.`;
    if (topologyValue(context, nodeName) === undefined) return `Node ${nodeName} has no label ${settings.topologyKey}.`;
    for (const {
      shape: { pool, storageClass, spec },
    } of volumes) {
      const noCSI = spec.publish === 'CSI' ? whyNoCSI(nodeName, view.localNodes.get(nodeName)) : undefined;
      const refusal = nodeRefusal(context, pool, nodeName) ?? noCSI;
      if (refusal) return refusal;
      if (storageClass && !isAllowed(storageClass, node))
        return `Node ${nodeName} is outside the allowedTopologies of StorageClass ${storageClass.metadata.name}.`;
      const sizes = volumes.flatMap(({ shape, bytes }) => (shape.pool === pool ? bytes : []));
      const [total, { freeBytes, largestBytes }] = [
        sizes.reduce((sum, size) => sum + size),
        this.#room(pool, nodeName),
      ];
      if (total > freeBytes || Math.max(...sizes) > largestBytes)
        return `No room in pool ${pool.metadata.name} on node ${nodeName}: ${describeBytes(total)} is needed and ${describeBytes(largestBytes)} fits.`;
    }
    return undefined;
  }
}
