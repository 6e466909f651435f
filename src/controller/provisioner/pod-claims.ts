// The scheduler checks each claim alone, but all claims of a pod must end up on one node.
import { PROVISIONER } from '../../api/names.ts';
import { classNameOf, poolNameOf, provisionedName } from '../../binding/request.ts';
import { claimKeysOf } from '../../kube/objects.ts';
import { keyOf, type Claim } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { sourceNode } from './source.ts';

/** The other claims of the pods that wait for this one. */
function siblingsOf({ view }: Context, claim: Claim): Claim[] {
  const key = keyOf(claim.metadata);
  const keys = new Set(view.pendingPodsOfClaim(key).flatMap(claimKeysOf));
  keys.delete(key);
  return [...keys].flatMap((sibling) => view.claims.get(sibling) ?? []);
}

/** Those of them that will ask for room in the same pool on the pod's node. */
export function companionsOf(context: Context, claim: Claim, poolName: string): Claim[] {
  const { view } = context;
  return siblingsOf(context, claim).filter((sibling) => {
    const storageClass = view.classes.get(classNameOf(sibling));
    return (
      storageClass?.provisioner === PROVISIONER &&
      storageClass.volumeBindingMode === 'WaitForFirstConsumer' &&
      poolNameOf(storageClass) === poolName &&
      !sibling.spec.volumeName &&
      !view.volumes.get(provisionedName(sibling))
    );
  });
}

/** A copy is made beside its source, so a blank volume on another node would leave their pod nowhere to run. */
export function copyElsewhere(context: Context, claim: Claim, nodeName: string): string | undefined {
  for (const sibling of siblingsOf(context, claim)) {
    const made = context.view.volumes.get(sibling.spec.volumeName ?? provisionedName(sibling));
    const home = made ? made.spec.source && made.spec.nodeName : sourceNode(context, sibling);
    if (home && home !== nodeName) {
      return `The pod's claim ${sibling.metadata.name} is a copy of storage on node ${home}, not ${nodeName}.`;
    }
  }
  return undefined;
}
