// Reads the objects that have a say in a volume's policy.
import type { LocalVolume } from '../../api/local-volume.ts';
import { provisionedClaimUID } from '../../binding/claims.ts';
import {
  classPolicyOf,
  followedClass,
  isKnownUnpublished,
  seenReclaimPolicy,
  type PolicySources,
} from '../../binding/policy-facts.ts';
import { claims, persistentVolumes } from '../../kube/types.ts';
import type { Context } from '../context.ts';

export function cachedPolicySources({ view, uncreatedPVs }: Context, volume: LocalVolume): PolicySources {
  const className = followedClass(volume);
  return {
    namesake: view.persistentVolumes.get(volume.metadata.name),
    classPolicy: className ? classPolicyOf(view.classes.get(className)) : undefined,
    neverPublished: uncreatedPVs.get(volume.metadata.name) === volume.metadata.uid,
  };
}

export async function livePolicySources(
  { client, live, uncreatedPVs }: Context,
  volume: LocalVolume,
): Promise<PolicySources> {
  const className = followedClass(volume);
  const [namesake, classPolicy] = await Promise.all([
    client.get(persistentVolumes, volume.metadata),
    className ? live.storageClass(className).then(classPolicyOf) : undefined,
  ]);
  const { claimRef } = volume.spec;
  const matters = !namesake && seenReclaimPolicy(volume) === 'Delete' && !isKnownUnpublished(volume);
  const claim = matters && claimRef ? await client.get(claims, claimRef) : undefined;
  // A claim that is still unbound has never had the data. Only a live read shows that.
  const claimPending =
    claim !== undefined && claim.metadata.uid === provisionedClaimUID(volume) && !claim.spec.volumeName;
  const uncreated = uncreatedPVs.get(volume.metadata.name) === volume.metadata.uid;
  return { namesake, classPolicy, neverPublished: uncreated || claimPending };
}
