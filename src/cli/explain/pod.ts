import { servingNode } from '../../api/owner.ts';
import { matchesSelector } from '../../api/selector.ts';
import { allowsNode } from '../../binding/affinity.ts';
import { isPending, isPlaced } from '../../kube/objects.ts';
import { keyOf, type Pod } from '../../kube/types.ts';
import { named } from '../shared/cluster.ts';
import { sentence } from '../shared/text.ts';
import { fault, type Facts, type Fault, type Link } from './chain.ts';
import { deletePodCommands, remedy } from './remedies.ts';

export function podLink(facts: Facts, pod: Pod): Link {
  const fault = isPending(pod) ? (placementFault(facts, pod) ?? unmountableFault(facts, pod)) : undefined;
  return { ...plainPodLink(pod), fault };
}

export function plainPodLink(pod: Pod): Link {
  const phase = pod.metadata.deletionTimestamp ? 'Terminating' : (pod.status?.phase ?? 'Pending');
  return {
    kind: 'Pod',
    name: keyOf(pod.metadata),
    detail: pod.spec.nodeName ? `${phase} on ${pod.spec.nodeName}` : `${phase}, not scheduled`,
    waiting: isPending(pod),
  };
}

function placementFault({ pv, volume, nodes }: Facts, { spec }: Pod): Fault | undefined {
  const volumeNode = named(nodes, volume?.spec.nodeName);
  if (!pv || !volumeNode || !allowsNode(pv, volumeNode)) return undefined;
  const allowed = nodes.filter((node) => allowsNode(pv, node));
  const stays = `the volume is on node ${volumeNode.metadata.name} and cannot move`;
  if (spec.nodeName && !named(allowed, spec.nodeName)) {
    const advice = "Take nodeName out of the pod's template, so that the scheduler follows the volume.";
    return fault('PodOnOtherNode', `The pod is pinned to node ${spec.nodeName}, but ${stays}. ${advice}`);
  }
  const selected = allowed.some(({ metadata }) => matchesSelector({ matchLabels: spec.nodeSelector }, metadata.labels));
  if (selected || spec.nodeName) return undefined;
  return fault('PodSelectsOtherNodes', `The pod's nodeSelector rules out the volume's node: ${stays}. Change it.`);
}

/** In a shared pool, the pod may run on another node than the one that the Node link checks. This checks the pod's. */
function unmountableFault({ pv, volume, operator }: Facts, { spec: { nodeName } }: Pod): Fault | undefined {
  if (!pv?.spec.csi || !volume || !nodeName || nodeName === servingNode(volume) || operator.liveAgents.has(nodeName))
    return undefined;
  const message = `The agent on node ${nodeName} sends no heartbeat, and only it can mount this CSI volume for the pod.`;
  return fault('AgentSilent', message, remedy('To see why', ['localvolume', 'doctor', '--node', nodeName]));
}

/** Returns what Kubernetes says of a pod that does not start. It is shown only if no other link explains it. */
export function podSymptom({ warnings }: Pick<Facts, 'warnings'>, pod: Pod): Fault | undefined {
  const { name, namespace = '', uid } = pod.metadata;
  if (!isPending(pod)) return undefined;
  const describe = remedy('To see its events', ['describe', 'pod', name, '-n', namespace]);
  const scheduled = pod.status?.conditions?.find(({ type }) => type === 'PodScheduled');
  if (scheduled?.status === 'False') {
    return fault(
      'Unschedulable',
      `The scheduler finds no node for the pod: ${sentence(scheduled.message ?? '')}`,
      describe,
    );
  }
  const warning = warnings[uid];
  return warning
    ? fault('MountFailed', `The kubelet cannot mount a volume: ${sentence(warning)}`, describe)
    : undefined;
}

/**
 * The kubelet mounts the device of a `local` PV once for all pods of its node, and read-only if the first of them says
 * readOnly for the claim. This returns the fault of a later pod that writes.
 */
export function readOnlyMountFault(facts: Facts, pod: Pod): Fault | undefined {
  const { claimName, claimPods = facts.pods } = facts;
  if (!claimName || !isMountedDevice(facts) || !isPlaced(pod) || !writesTo(pod, claimName.name)) return undefined;
  const neighbours = claimPods.filter((each) => isPlaced(each) && each.spec.nodeName === pod.spec.nodeName);
  const readers = neighbours.filter((each) => entriesOf(each, claimName.name).every(isReadOnly));
  const others = neighbours.filter((each) => !readers.includes(each));
  const reader = readers.find((each) => others.every((other) => startOf(each) < startOf(other)));
  if (!reader) return undefined;
  const cause = `Pod ${keyOf(reader.metadata)} was there first, and sets readOnly on its persistentVolumeClaim.`;
  const effect = `If the kubelet mounted the filesystem for it, that is read-only for pod ${keyOf(pod.metadata)} too, until every pod has let go of it.`;
  return fault(
    'MountedReadOnly',
    `${cause} ${effect} Move readOnly to the reader's volumeMounts, where it affects no other pod.`,
    remedy('When its template says so, to have the filesystem mounted anew', ...deletePodCommands(neighbours)),
  );
}

/** A directory is only bind-mounted, for each pod by itself, and the agent mounts a CSI volume. */
function isMountedDevice({ pv, volume, pools }: Facts): boolean {
  const isLV = named(pools, volume?.spec.poolName)?.spec.lvm !== undefined;
  return isLV && !pv?.spec.csi && volume?.spec.volumeMode === 'Filesystem';
}

const startOf = ({ metadata, status }: Pod) => Date.parse(status?.startTime ?? metadata.creationTimestamp);

const isReadOnly = ({ readOnly }: { readOnly?: boolean }) => readOnly === true;

function entriesOf({ spec }: Pod, claimName: string) {
  return (spec.volumes ?? []).flatMap(({ name, persistentVolumeClaim: source }) =>
    source?.claimName === claimName ? { name, readOnly: source.readOnly } : [],
  );
}

function writesTo(pod: Pod, claimName: string): boolean {
  const { containers, initContainers = [] } = pod.spec;
  return entriesOf(pod, claimName).some(
    (entry) =>
      !isReadOnly(entry) &&
      [...initContainers, ...containers].some(({ volumeMounts = [] }) =>
        volumeMounts.some((mount) => mount.name === entry.name && !isReadOnly(mount)),
      ),
  );
}
