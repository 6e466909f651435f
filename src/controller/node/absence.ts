// Whether a Node is gone, and since when.
import { endOfSecond, findCondition } from '../../api/conditions.ts';
import { servingNode, type StorageOwner } from '../../api/owner.ts';
import type { Context } from '../context.ts';

/** When the Node was first missed. It is kept in the NodePresent condition, so it survives a restart. */
export function nodeMissingSince({ client, view }: Context, owner: StorageOwner): number | undefined {
  if (view.nodes.get(servingNode(owner))) return undefined;
  const present = findCondition(owner, 'NodePresent');
  return present?.status === 'False' ? endOfSecond(present.lastTransitionTime) : client.now();
}

/** Confirms by live reads that the Node does not exist, and that its agent has sent no heartbeat the cache lacks. */
export async function confirmNodeGone({ live, heartbeats }: Context, nodeName: string): Promise<boolean> {
  const [node, lease] = await live.nodeAndLease(nodeName);
  return !node && !heartbeats.hasUnseenRenewal(nodeName, lease);
}
