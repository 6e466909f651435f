// The scheduler cannot be asked whether a pod would fit a node, so its hard rules are repeated here.
import { toBytes } from '../../api/quantity.ts';
import { matchesSelector } from '../../api/selector.ts';
import { allowsNode, matchesNode } from '../../binding/affinity.ts';
import { keyOf, type Node, type PersistentVolume, type Pod } from '../../kube/types.ts';

type PodSpec = Pod['spec'];
type AffinityTerm = NonNullable<
  NonNullable<NonNullable<PodSpec['affinity']>['podAffinity']>['requiredDuringSchedulingIgnoredDuringExecution']
>[number];

export interface SchedulingFacts {
  pod: Pod;
  node: Node;
  /** The other pods that have a node: all on this one, and all in the namespaces that the pod's rules look at. */
  others: Pod[];
  nodes: { get(name: string): Node | undefined; list(): Node[] };
  /** The PVs of the pod's claims that do not move. */
  staying: PersistentVolume[];
}

/** Says why the pod's replacement could not run on the node, if it could not. */
export function whyPodCannotRun(facts: SchedulingFacts): string | undefined {
  const cause =
    nodeMismatch(facts) ??
    volumeMismatch(facts) ??
    neighbourMismatch(facts) ??
    unevenSpread(facts) ??
    portInUse(facts) ??
    lackOfResources(facts) ??
    unknownDevices(facts);
  return cause && `Pod ${keyOf(facts.pod.metadata)} cannot run on node ${facts.node.metadata.name}: ${cause}.`;
}

export function affinityTerms({ spec: { affinity } }: Pod, kind: 'podAffinity' | 'podAntiAffinity'): AffinityTerm[] {
  return affinity?.[kind]?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
}

/** Undefined stands for all. The operator may not read Namespaces, so it takes a selector of them to select every one. */
export function namespacesOf({ metadata }: Pod, term: AffinityTerm): string[] | undefined {
  if (term.namespaceSelector) return undefined;
  return term.namespaces?.length ? term.namespaces : [metadata.namespace ?? ''];
}

function selects(selector: AffinityTerm['labelSelector'], labels?: Record<string, string>): boolean {
  return selector !== undefined && matchesSelector(selector as Parameters<typeof matchesSelector>[0], labels);
}

function nodeMismatch({ pod: { metadata, spec }, node }: SchedulingFacts): string | undefined {
  // managedFields does not show the scheduler's choice of a node, so whoever made the pod has set this.
  if (JSON.stringify(metadata.managedFields ?? []).includes('"f:nodeName"') && spec.nodeName !== node.metadata.name)
    return `its spec.nodeName pins it to ${spec.nodeName ?? ''}`;
  return whyNotOn(spec, node);
}

/** Says why a pod with this spec cannot run on the node, whatever else runs there. */
export function whyNotOn(spec: PodSpec, node: Node): string | undefined {
  return selectionMismatch(spec, node) ?? untoleratedTaint(spec, node);
}

function selectionMismatch(spec: PodSpec, node: Node): string | undefined {
  if (!matchesSelector({ matchLabels: spec.nodeSelector }, node.metadata.labels))
    return 'its nodeSelector does not match';
  const required = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  return required && !matchesNode(required, node) ? 'its node affinity does not match' : undefined;
}

function untoleratedTaint(spec: PodSpec, node: Node): string | undefined {
  const isTolerated = ({ key, value = '', effect }: { key: string; value?: string; effect: string }) =>
    spec.tolerations?.some(
      (toleration) =>
        (!toleration.effect || toleration.effect === effect) &&
        (!toleration.key || toleration.key === key) &&
        (toleration.operator === 'Exists' || (toleration.value ?? '') === value),
    );
  const taint = node.spec?.taints?.find((each) => each.effect !== 'PreferNoSchedule' && !isTolerated(each));
  return taint && `it does not tolerate the taint ${taint.key}`;
}

function volumeMismatch({ staying, node }: SchedulingFacts): string | undefined {
  const pv = staying.find((each) => !allowsNode(each, node));
  return (
    pv &&
    `its claim ${pv.spec.claimRef?.name ?? ''} has volume ${pv.metadata.name}, which is elsewhere and not in this move`
  );
}

function neighbourMismatch({ pod, node, others, nodes }: SchedulingFacts): string | undefined {
  const isNear = (other: Pod, { topologyKey }: AffinityTerm) => {
    const domain = node.metadata.labels?.[topologyKey];
    return domain !== undefined && nodes.get(other.spec.nodeName ?? '')?.metadata.labels?.[topologyKey] === domain;
  };
  const names = (owner: Pod, term: AffinityTerm, { metadata }: Pod) =>
    (namespacesOf(owner, term)?.includes(metadata.namespace ?? '') ?? true) &&
    selects(term.labelSelector, metadata.labels);
  const shuns = (owner: Pod, shunned: Pod, placed: Pod) =>
    affinityTerms(owner, 'podAntiAffinity').some((term) => names(owner, term, shunned) && isNear(placed, term));
  const enemy = others.find((other) => shuns(pod, other, other) || shuns(other, pod, other));
  if (enemy) return `anti-affinity keeps it from pod ${keyOf(enemy.metadata)}`;
  const isUnmet = (term: AffinityTerm) => {
    const friends = others.filter((other) => names(pod, term, other));
    return friends.length > 0 && !friends.some((other) => isNear(other, term));
  };
  return affinityTerms(pod, 'podAffinity').some(isUnmet) ? 'its pod affinity is not met' : undefined;
}

function unevenSpread({ pod, node, others, nodes }: SchedulingFacts): string | undefined {
  const { metadata, spec } = pod;
  const hard = spec.topologySpreadConstraints?.filter((each) => each.whenUnsatisfiable === 'DoNotSchedule') ?? [];
  const hasKeys = (each: Node) => hard.every(({ topologyKey }) => each.metadata.labels?.[topologyKey] !== undefined);
  const broken = hard.find((constraint) => {
    const { topologyKey, labelSelector, matchLabelKeys = [], maxSkew, minDomains = 1 } = constraint;
    const isEligible = (each: Node | undefined): each is Node =>
      each !== undefined &&
      hasKeys(each) &&
      (constraint.nodeAffinityPolicy === 'Ignore' || !selectionMismatch(spec, each)) &&
      (constraint.nodeTaintsPolicy !== 'Honor' || !untoleratedTaint(spec, each));
    const isCounted = ({ metadata: { namespace, labels, deletionTimestamp } }: Pod) =>
      namespace === metadata.namespace &&
      !deletionTimestamp &&
      selects(labelSelector, labels) &&
      matchLabelKeys.every((key) => [undefined, labels?.[key]].includes(metadata.labels?.[key]));
    const domainOf = (each: Node) => each.metadata.labels?.[topologyKey];
    const eligible = nodes.list().filter(isEligible);
    const counts = new Map(eligible.map((each) => [domainOf(each), 0]));
    const hosts = others.filter(isCounted).map((other) => nodes.get(other.spec.nodeName ?? ''));
    for (const domain of hosts.filter(isEligible).map(domainOf)) counts.set(domain, (counts.get(domain) ?? 0) + 1);
    const least = counts.size < minDomains ? 0 : Math.min(...counts.values());
    return !hasKeys(node) || (counts.get(domainOf(node)) ?? 0) + Number(isCounted(pod)) - least > maxSkew;
  });
  return broken && `its topology spread constraint on ${broken.topologyKey} would be broken`;
}

function portInUse({ pod, node, others }: SchedulingFacts): string | undefined {
  const portsOf = ({ spec }: Pod) =>
    lastingContainers(spec).flatMap(({ ports = [] }) => ports.filter((port) => port.hostPort));
  const taken = others.filter(({ spec }) => spec.nodeName === node.metadata.name).flatMap(portsOf);
  const isEverywhere = (address?: string) => !address || address === '0.0.0.0';
  const clash = portsOf(pod).find(({ hostPort, protocol, hostIP }) =>
    taken.some(
      (port) =>
        port.hostPort === hostPort &&
        port.protocol === protocol &&
        (port.hostIP === hostIP || [port.hostIP, hostIP].some(isEverywhere)),
    ),
  );
  return clash && `host port ${clash.hostPort} is taken`;
}

function lastingContainers({ containers, initContainers = [] }: PodSpec): PodSpec['containers'] {
  return [...containers, ...initContainers.filter(({ restartPolicy }) => restartPolicy === 'Always')];
}

/** Which devices a node has to offer is known only to their drivers and the scheduler. */
function unknownDevices({ pod }: SchedulingFacts): string | undefined {
  const [claim] = pod.spec.resourceClaims ?? [];
  return (
    claim && `its resource claim ${claim.name} may not be met there. Stop the pod, and move its volumes without it`
  );
}

function lackOfResources({ pod, node, others }: SchedulingFacts): string | undefined {
  const { containers, initContainers = [], resources, overhead } = pod.spec;
  const allocatable = node.status?.allocatable ?? {};
  const neighbours = others.filter(({ spec }) => spec.nodeName === node.metadata.name);
  if (allocatable.pods && neighbours.length >= toBytes(allocatable.pods))
    return `the node has as many pods as it allows, ${allocatable.pods}`;
  const requests = [...containers, ...initContainers].map((container) => container.resources?.requests);
  const names = new Set([...requests, resources?.requests, overhead].flatMap((each) => Object.keys(each ?? {})));
  const lacking = [...names].find((name) => {
    const wanted = [pod, ...neighbours].reduce((sum, each) => sum + requestOf(each, name), 0);
    return requestOf(pod, name) > 0 && wanted > thousandths(allocatable[name]);
  });
  return lacking && `the node has too little ${lacking} left`;
}

/** A request of the pod as a whole takes the place of its containers'. Its overhead comes on top of either. */
function requestOf({ spec }: Pod, name: string): number {
  const ofPod = spec.resources?.requests?.[name];
  return (ofPod ? thousandths(ofPod) : containersRequest(spec, name)) + thousandths(spec.overhead?.[name]);
}

/** An init container runs beside the sidecars that come before it. */
function containersRequest(spec: PodSpec, name: string): number {
  const sum = (containers: PodSpec['containers']) =>
    containers.reduce((total, { resources }) => total + thousandths(resources?.requests?.[name]), 0);
  const whileStarting = (spec.initContainers ?? []).map((container, index, all) =>
    sum(lastingContainers({ containers: [container], initContainers: all.slice(0, index) })),
  );
  return Math.max(sum(lastingContainers(spec)), ...whileStarting);
}

/** The API server writes a quantity that is no whole number with the suffix m. */
function thousandths(quantity = '0'): number {
  return quantity.endsWith('m') ? parseInt(quantity) : toBytes(quantity) * 1000;
}
