import { findCondition } from '../../api/conditions.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { isEvacuated } from '../../api/names.ts';
import { isDeleting, servingNode, storageID } from '../../api/owner.ts';
import { claimNamesOf, isNodeSilent } from '../../kube/objects.ts';
import type { Pod } from '../../kube/types.ts';
import { named } from '../shared/cluster.ts';
import { fault, type Facts, type Fault, type Link, type Remedy } from './chain.ts';
import { retainToUnblock, remedy } from './remedies.ts';

export function isNodeDown({ volume, nodes }: Facts): boolean {
  const node = volume && named(nodes, servingNode(volume));
  return volume !== undefined && (!node || isNodeSilent(node));
}

export function nodeLink(facts: Facts, volume: LocalVolume): Link {
  const name = servingNode(volume);
  const node = named(facts.nodes, name);
  const agentAlive = facts.operator.liveAgents.has(name);
  const link = (state: string, found?: Fault): Link => {
    return { kind: 'Node', name, detail: `${state}, agent ${agentAlive ? 'alive' : 'silent'}`, fault: found };
  };
  if (!node) return link('does not exist', agentAlive ? unregistered(name) : removed(facts, volume));
  if (isNodeSilent(node)) return link('NotReady', notReady(facts, volume, agentAlive));
  if (!agentAlive) return link('Ready', silentAgent(facts, volume));
  const blocksPod = !volume.status?.servedBy && facts.pods.some((pod) => !pod.spec.nodeName);
  if (!node.spec?.unschedulable) return link('Ready');
  const message = `Node ${name} is cordoned, and the pod can run nowhere else.`;
  // An evacuation would outlast a plain uncordon.
  const reopen = isEvacuated(node) ? ['localvolume', 'drain', name, '--cancel'] : ['uncordon', name];
  const cordoned = fault('NodeCordoned', message, remedy('When its maintenance is over', reopen));
  return link('Ready, cordoned', blocksPod ? cordoned : undefined);
}

function abandon({ claim, pods }: Facts, volume: LocalVolume): Remedy | false {
  const { name, namespace = '' } = claim?.metadata ?? {};
  const bound = claim?.spec.volumeName === volume.metadata.name;
  const target = bound ? [...togetherWith(name ?? '', pods, volume), '-n', namespace] : [volume.metadata.name];
  const purpose = `If the node will not come back, ${bound ? 'start again with an empty volume' : 'give the volume up'}; the data stays on record`;
  return !volume.status?.servedBy && remedy(purpose, ['localvolume', 'abandon', ...target]);
}

/** Returns the targets that stand for the claim, and for those that must be given up with it. */
function togetherWith(claimName: string, pods: Pod[], { status }: LocalVolume): string[] {
  const pod = pods.find((each) => claimNamesOf(each).length > 1);
  if (pod) return [`pod/${pod.metadata.name}`];
  return [claimName, ...(pods.length > 0 ? [] : (status?.usedWith ?? []))].map((name) => `pvc/${name}`);
}

function unregistered(name: string): Fault {
  const cause = `Node ${name} has been deleted, but its agent still sends heartbeats, so the machine is up.`;
  return fault('NodeUnregistered', `${cause} Restart its kubelet, which registers the Node again.`);
}

function removed(facts: Facts, volume: LocalVolume): Fault {
  const name = servingNode(volume);
  if (!storageID(volume)) {
    const message = `Node ${name} does not exist, and no storage has been made. Create the volume again on another.`;
    return fault('NodeNotFound', message, remedy('To see the names', ['get', 'nodes']));
  }
  const ready = findCondition(volume, 'Ready');
  if (ready?.reason === 'BrakeTripped') return fault(ready.reason, ready.message, abandon(facts, volume));
  if (isDeleting(volume) && !facts.claim) {
    const message = `Node ${name} is gone. After the node grace the volume is recorded as a leak and released.`;
    return fault('NodeRemoved', message, retainToUnblock(volume));
  }
  const message = `Node ${name} has been removed from the cluster, and the data is on its disks. If it joins again under that name, the volume works again by itself.`;
  return fault('NodeRemoved', message, abandon(facts, volume));
}

function notReady(facts: Facts, volume: LocalVolume, agentAlive: boolean): Fault {
  const name = servingNode(volume);
  const advice = agentAlive
    ? 'Its agent answers, so check its kubelet.'
    : 'Its agent is silent too: check the machine.';
  const describe = remedy('To see why', ['describe', 'node', name]);
  return fault('NodeNotReady', `Node ${name} is not ready. ${advice}`, describe, !agentAlive && abandon(facts, volume));
}

function silentAgent({ pv, agentPod, operator: { namespace } }: Facts, volume: LocalVolume): Fault {
  const effect = pv?.spec.csi
    ? 'It mounts and unmounts this CSI volume, so a pod that uses it can neither start nor end until it is back. One that runs keeps the volume.'
    : 'Pods can use this volume, which the kubelet mounts, but no volume is made, grown or deleted there.';
  const cause = `The agent on node ${servingNode(volume)} sends no heartbeat. ${effect}`;
  if (!agentPod) {
    const daemonSet = remedy('To see why', ['describe', 'daemonset', 'localvolume-agent', '-n', namespace]);
    const advice = "It has no pod on that node: check the DaemonSet's nodeSelector and tolerations.";
    return fault('AgentSilent', `${cause} ${advice}`, daemonSet, retainToUnblock(volume));
  }
  return fault(
    'AgentSilent',
    cause,
    remedy('To see why', ['logs', agentPod, '-n', namespace, '--tail=50']),
    remedy('To restart it, which disturbs no pod', ['delete', 'pod', agentPod, '-n', namespace]),
    retainToUnblock(volume),
  );
}
