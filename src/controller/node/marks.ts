// The annotations by which a Node asks not to be removed. Users set them too, so the controller notes which are its own.
import { Annotation } from '../../api/names.ts';
import type { Node } from '../../kube/types.ts';

/** The chart's admission policy localvolume-controller lists the same. */
const MARKS = ['karpenter.sh/do-not-disrupt', 'cluster-autoscaler.kubernetes.io/scale-down-disabled'];

export const MARK_ANNOTATIONS = [...MARKS, Annotation.protectedBy];

const missingMarks = ({ metadata }: Node) => MARKS.filter((mark) => metadata.annotations?.[mark] !== 'true');

function ownMarks({ metadata }: Node): string[] {
  const noted = metadata.annotations?.[Annotation.protectedBy]?.split(',') ?? [];
  return MARKS.filter((mark) => noted.includes(mark));
}

export function isMarked(node: Node): boolean {
  return missingMarks(node).length === 0;
}

/** Returns the patch of annotations that adds the missing marks, and notes them as the controller's. */
export function marksToAdd(node: Node): Record<string, string> {
  const missing = missingMarks(node);
  return {
    ...Object.fromEntries(missing.map((mark) => [mark, 'true'])),
    [Annotation.protectedBy]: [...new Set([...ownMarks(node), ...missing])].join(),
  };
}

/** Returns the patch of annotations that removes the controller's own marks, if the Node has any. */
export function marksToRemove(node: Node): Record<string, null> | undefined {
  const own = ownMarks(node);
  return own.length > 0 ? Object.fromEntries([...own, Annotation.protectedBy].map((key) => [key, null])) : undefined;
}
