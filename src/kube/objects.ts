// Facts about built-in objects.
import { keyOf, type Node, type Pod } from './types.ts';

export function claimKeysOf({ metadata, spec }: Pod): string[] {
  return (spec.volumes ?? []).flatMap((volume) => {
    const name = volume.ephemeral ? `${metadata.name}-${volume.name}` : volume.persistentVolumeClaim?.claimName;
    return name ? [keyOf({ namespace: metadata.namespace, name })] : [];
  });
}

export function isNodeSilent(node: Node): boolean {
  return node.status?.conditions?.some(({ type, status }) => type === 'Ready' && status !== 'True') ?? false;
}
