// A PersistentVolume's source and node affinity are immutable, so changing either means replacing it under its claim.
import { Annotation, FINALIZER, PV_PROTECTION_FINALIZER } from '../api/names.ts';
import { isDeleting } from '../api/owner.ts';
import type { Client, Draft } from '../kube/client.ts';
import { persistentVolumes, type PersistentVolume } from '../kube/types.ts';

/**
 * A replacement removes these finalizers itself. They wait for the claim to go or for the storage to be destroyed, and
 * it keeps both.
 */
const REMOVABLE_FINALIZERS = [
  FINALIZER,
  PV_PROTECTION_FINALIZER,
  'kubernetes.io/pv-controller',
  'external-provisioner.volume.kubernetes.io/finalizer',
];

/** The finalizers that would keep the PV, and that only their owners may remove. */
export function blockingFinalizers({ metadata }: PersistentVolume): string[] {
  return metadata.finalizers?.filter((finalizer) => !REMOVABLE_FINALIZERS.includes(finalizer)) ?? [];
}

/**
 * Removes `current` and creates `successor`, which is left out where the controller publishes the next PV. Returns
 * false while finalizers keep `current`, and must then be called again. The claim is Lost until Kubernetes has bound it
 * anew.
 */
export async function replacePersistentVolume(
  client: Client,
  current: PersistentVolume | undefined,
  successor?: Draft<PersistentVolume>,
): Promise<boolean> {
  if (current) {
    await removeRetained(client, current);
    if (await client.get(persistentVolumes, current.metadata).then((pv) => pv?.metadata.uid === current.metadata.uid))
      return false;
  }
  if (successor) await client.create(persistentVolumes, successor);
  return true;
}

/**
 * Deletes the PV under the reclaim policy Retain. Each write fails if the PV has changed since it was read, so no
 * provisioner can see it go under Delete.
 */
async function removeRetained(client: Client, pv: PersistentVolume): Promise<void> {
  const retain = { spec: { persistentVolumeReclaimPolicy: 'Retain' } };
  const kept =
    pv.spec.persistentVolumeReclaimPolicy === 'Retain' ? pv : await client.patch(persistentVolumes, pv, retain);
  await deleteUnderClaim(client, kept);
}

/**
 * Deletes a PV although a claim is bound to it, and returns it while finalizers keep it. The finalizer `spared` is left
 * on: the controller removes its own last, to learn the PV's final policy.
 */
export async function deleteUnderClaim(client: Client, pv: PersistentVolume, spared?: string) {
  const deleting = isDeleting(pv) ? pv : await client.delete(persistentVolumes, pv);
  if (!deleting) return undefined;
  const present = deleting.metadata.finalizers ?? [];
  const finalizers = present.filter((name) => name === spared || !REMOVABLE_FINALIZERS.includes(name));
  if (finalizers.length === present.length) return deleting;
  const patched = await client.patch(persistentVolumes, deleting, { metadata: { finalizers } });
  return finalizers.length > 0 ? patched : undefined;
}

/** Returns a patch that sets our PV's reclaim policy together with the annotation `reclaimable`. */
export function markedPolicy(policy: 'Delete' | 'Retain') {
  const annotations = { [Annotation.reclaimable]: policy === 'Delete' ? 'true' : null };
  return { metadata: { annotations }, spec: { persistentVolumeReclaimPolicy: policy } };
}
