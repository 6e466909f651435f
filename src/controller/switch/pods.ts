// Finds and stops the pods that use a switch's volumes.
import type { LocalVolume } from '../../api/local-volume.ts';
import { ApiError, isConflict } from '../../kube/errors.ts';
import { claimKeysOf, isPlaced } from '../../kube/objects.ts';
import { keyOf, pods, type Pod } from '../../kube/types.ts';
import type { Context } from '../context.ts';

/**
 * Returns the keys of the volumes' claims. A volume goes on naming a claim that is gone, so a new claim of that name is
 * left out if it has another volume.
 */
export function claimKeysOfVolumes({ view }: Context, volumes: LocalVolume[]): string[] {
  return volumes.flatMap(({ metadata, spec }) => {
    const key = spec.claimRef && keyOf(spec.claimRef);
    return key && (view.claims.get(key)?.spec.volumeName ?? metadata.name) === metadata.name ? key : [];
  });
}

/** Reads the pods that name the volumes' claims: those on one node, or with no node given all of them. */
export async function podsUsing(context: Context, volumes: LocalVolume[], nodeName?: string): Promise<Pod[]> {
  const namespaces = new Set(volumes.flatMap(({ spec }) => spec.claimRef?.namespace ?? []));
  const fieldSelector = nodeName && `spec.nodeName=${nodeName}`;
  const listings = await Promise.all(
    [...namespaces].map((namespace) => context.client.list(pods, { namespace, fieldSelector })),
  );
  return usersAmong(context, volumes, listings.flat());
}

export function usersAmong(context: Context, volumes: LocalVolume[], candidates: Pod[]): Pod[] {
  const keys = new Set(claimKeysOfVolumes(context, volumes));
  return candidates.filter(
    (pod) => (isPlaced(pod) || !pod.spec.nodeName) && claimKeysOf(pod).some((key) => keys.has(key)),
  );
}

/** Evicts the pod, and tells it why. Returns the refusal, if there is one. */
export async function evict(context: Context, pod: Pod, notice: string): Promise<string | undefined> {
  const refusal = await askToEvict(context, pod, { dryRun: false });
  if (!refusal) context.events.normal(pod, 'EvictedForMove', notice);
  return refusal;
}

/** Returns the refusal, if there is one. */
export async function askToEvict({ client }: Context, pod: Pod, options: { dryRun: boolean }) {
  const name = `Pod ${keyOf(pod.metadata)}`;
  if (!pod.metadata.ownerReferences?.some(({ controller }) => controller))
    return `${name} has no controller that would make it again, so it is not evicted. Stop it yourself.`;
  try {
    await client.evict(pod, options);
  } catch (error) {
    if (!(error instanceof ApiError) || isConflict(error)) throw error;
    const causes = error.status.details?.causes?.map(({ message }) => message) ?? [];
    return `${name} cannot be evicted: ${[error.status.message ?? error.message, ...causes].join(' ')}`;
  }
  return undefined;
}
