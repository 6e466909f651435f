// Facts about built-in objects.
import { keyOf, type Lease, type Node, type Pod } from './types.ts';

export function claimNamesOf({ metadata, spec }: Pod): string[] {
  return (spec.volumes ?? []).flatMap((volume) =>
    volume.ephemeral ? `${metadata.name}-${volume.name}` : (volume.persistentVolumeClaim?.claimName ?? []),
  );
}

export function claimKeysOf(pod: Pod): string[] {
  return claimNamesOf(pod).map((name) => keyOf({ namespace: pod.metadata.namespace, name }));
}

export function isNodeSilent(node: Node): boolean {
  return node.status?.conditions?.some(({ type, status }) => type === 'Ready' && status !== 'True') ?? false;
}

/** When the API server stored the Lease's last renewal. Its `renewTime` would be on the holder's own clock. */
export function renewalTime({ metadata }: Lease): string | undefined {
  const renewals = metadata.managedFields?.filter(({ fieldsV1 = {} }) =>
    JSON.stringify(fieldsV1).includes('"f:renewTime"'),
  );
  return renewals
    ?.flatMap(({ time }) => time ?? [])
    .sort()
    .at(-1);
}

/** Whether the pod has a node, and has not ended for good. */
export function isPlaced({ spec, status }: Pod): boolean {
  return Boolean(spec.nodeName) && status?.phase !== 'Succeeded' && status?.phase !== 'Failed';
}

export const isPending = (pod: Pod) => (pod.status?.phase ?? 'Pending') === 'Pending';
