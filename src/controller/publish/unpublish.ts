// Removes PersistentVolumes.
import { localVolumes } from '../../api/local-volume.ts';
import { Annotation, FINALIZER } from '../../api/names.ts';
import { hasFinalizer, isDeleting, type StorageOwner } from '../../api/owner.ts';
import { publishingOf } from '../../api/publishing.ts';
import { readVolumeAnnotation } from '../../binding/annotation.ts';
import { claimRefOf } from '../../binding/claims.ts';
import { decideFate } from '../../binding/fate.ts';
import { ownFacts, reclaimPolicyOf } from '../../binding/policy-facts.ts';
import { removeFinalizer } from '../../kube/changes.ts';
import { isConflict } from '../../kube/errors.ts';
import { persistentVolumes, type PersistentVolume } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { recordUnreleased } from '../deletion/record.ts';

export interface Unpublished<T> {
  owner: T;
  /** The PV, while finalizers keep it. */
  remaining?: PersistentVolume;
}

/**
 * Deletes the PV of a volume that has followed this very version of it. A PV can be switched to Retain for as long as it
 * exists, so where that would save the data, our finalizer goes last: removing it then proves the final policy.
 */
export async function unpublish<T extends StorageOwner>(
  context: Context,
  owner: T,
  pv: PersistentVolume,
): Promise<Unpublished<T>> {
  const { client } = context;
  if (reclaimPolicyOf(pv) === 'Retain' || decideFate(ownFacts(owner)).action === 'Keep') {
    return { owner, remaining: await removePersistentVolume(context, pv) };
  }
  const deleting = isDeleting(pv) ? pv : await client.delete(persistentVolumes, pv);
  if (!deleting || !hasFinalizer(deleting) || deleting.metadata.finalizers?.length !== 1) {
    return { owner, remaining: deleting?.metadata.finalizers?.length ? deleting : undefined };
  }

  // On an outdated copy, the note would be written and retracted, which wakes the next pass to do the same.
  if (!isDeleting(owner)) {
    const live = await client.get(persistentVolumes, deleting.metadata);
    if (live?.metadata.resourceVersion !== deleting.metadata.resourceVersion) return { owner, remaining: deleting };
  }

  // The note comes first, so that a crash after the removal does not leave the policy unknown.
  const note = (volume: StorageOwner, value: string | null) =>
    client.patch(localVolumes, volume, { metadata: { annotations: { [Annotation.unpublished]: value } } });
  const noted = await note(owner, owner.metadata.uid);
  try {
    await removeFinalizer(client, persistentVolumes, deleting, FINALIZER);
  } catch (error) {
    context.tombstones.doubt(noted);
    await retractNote(context, noted, note);
    throw error;
  }
  return { owner: noted as T };
}

/** Takes back a note that is not true. A conflict must not leave it there. */
async function retractNote(
  context: Context,
  owner: StorageOwner,
  note: (volume: StorageOwner, value: null) => Promise<unknown>,
): Promise<void> {
  const volume = await context.client.get(localVolumes, owner.metadata);
  if (volume?.metadata.uid !== owner.metadata.uid) return;
  await note(volume, null).catch((error: unknown) => {
    if (!isConflict(error)) throw error;
    return retractNote(context, owner, note);
  });
}

/** Deletes a PV whose policy no longer matters, and lets go of it. Returns it while other finalizers keep it. */
async function removePersistentVolume({ client }: Context, pv: PersistentVolume) {
  const deleting = isDeleting(pv) ? pv : await client.delete(persistentVolumes, pv);
  const remaining = deleting && (await removeFinalizer(client, persistentVolumes, deleting, FINALIZER));
  return remaining?.metadata.finalizers?.length ? remaining : undefined;
}

/** Lets go of a deleted PV that has no volume. It may be the last trace of the storage, so that is recorded first. */
export async function removeOwnerless(context: Context, pv: PersistentVolume): Promise<void> {
  const annotation = readVolumeAnnotation(pv);
  if (annotation && hasFinalizer(pv)) {
    const { nodeName, poolName, volumeID, size, volumeMode, mountOptions } = annotation.spec;
    const claim = claimRefOf(pv);
    await recordUnreleased(context, {
      metadata: { name: pv.metadata.name, uid: annotation.uid },
      storage: {
        ...{ nodeName, poolName, volumeID, volumeMode, mountOptions },
        publishing: publishingOf(annotation.spec),
        size: pv.spec.capacity?.storage ?? size,
        formerClaim: claim && { namespace: claim.namespace, name: claim.name },
      },
    });
  }
  await removePersistentVolume(context, pv);
}
