import { matchesSelector } from '../../api/selector.ts';
import type { Node, PersistentVolume } from '../../kube/types.ts';

type Selector = NonNullable<Parameters<typeof matchesSelector>[0]>;

const termsOf = ({ spec }: PersistentVolume) => spec.nodeAffinity?.required?.nodeSelectorTerms ?? [];

/** Whether a term of the PV's node affinity selects this node. A PV without an affinity selects none. */
export function selectsNode(pv: PersistentVolume, { metadata }: Node): boolean {
  const matches = (requirements: unknown, values: Record<string, string> | undefined) =>
    matchesSelector({ matchExpressions: requirements } as Selector, values);
  return termsOf(pv).some(
    (term) =>
      matches(term.matchExpressions, metadata.labels) && matches(term.matchFields, { 'metadata.name': metadata.name }),
  );
}

/** Whether a pod that uses the PV may run on this node. A PV without an affinity allows every node. */
export function allowsNode(pv: PersistentVolume, node: Node): boolean {
  return termsOf(pv).length === 0 || selectsNode(pv, node);
}
