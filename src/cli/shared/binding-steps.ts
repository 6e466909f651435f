// The steps with which `rebind` and `leaks recover` end.
import { claims, keyOf } from '../../kube/types.ts';
import type { ClaimName, BindingSpec } from './claims.ts';
import type { Step } from './plan.ts';
import type { Session } from './session.ts';

export function createClaim({ client }: Session, name: ClaimName, volumeName: string, bindingSpec: BindingSpec): Step {
  const { volumeMode, accessModes, storageClassName } = bindingSpec;
  const resources = { requests: { storage: String(bindingSpec.size) } };
  return {
    description: `Create claim ${keyOf(name)}`,
    run: () =>
      client.create(claims, {
        metadata: name,
        spec: { volumeName, volumeMode, accessModes, storageClassName, resources },
      }),
  };
}

export function awaitBinding({ client }: Session, name: ClaimName, volumeName: string): Step {
  const pending = async () => {
    const claim = await client.get(claims, name);
    if (!claim) throw new Error(`claim ${keyOf(name)} was deleted meanwhile`);
    const other = claim.spec.volumeName;
    if (other && other !== volumeName) throw new Error(`claim ${keyOf(name)} took volume ${other} first`);
    return claim.status?.phase === 'Bound' ? undefined : `claim ${keyOf(name)} is ${claim.status?.phase ?? 'Pending'}`;
  };
  return {
    description: `Wait until Kubernetes has bound claim ${keyOf(name)}`,
    run: (progress) => progress.waitUntil(pending),
  };
}
