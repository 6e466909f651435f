// Removes PersistentVolumes.
import { localVolumes } from '../../api/local-volume.ts';
import { FINALIZER } from '../../api/names.ts';
import { hasFinalizer, isDeleting, type StorageOwner } from '../../api/owner.ts';
import { publishingOf } from '../../api/publishing.ts';
import { readVolumeAnnotation } from '../../binding/annotation.ts';
import { claimRefOf } from '../../binding/claims.ts';
import { reclaimPolicyOf } from '../../binding/policy-facts.ts';
import { writeNotes } from '../../binding/policy-notes.ts';
import { removeFinalizer } from '../../kube/changes.ts';
import { isConflict } from '../../kube/errors.ts';
import { persistentVolumes, type PersistentVolume } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { asksToDestroy } from '../deletion/fate-facts.ts';
import { recordUnreleased } from '../record/write.ts';

export interface Unpublished<T> {
  owner: T;
  /** The PV, while finalizers keep it. */
  remaining?: PersistentVolume;
}

/**
 * Deletes the PV of a volume that has followed the policy of this very version of the PV. A PV can be switched to
 * Retain for as long as it exists. So where that would save the data, our finalizer goes last, and the preconditions of
 * that write prove the final policy.
 */
export async function unpublish<T extends StorageOwner>(
  context: Context,
  owner: T,
  pv: PersistentVolume,
): Promise<Unpublished<T>> {
  const { client } = context;
  if (reclaimPolicyOf(pv) === 'Retain' || !asksToDestroy(owner)) {
    return { owner, remaining: await removePersistentVolume(context, pv) };
  }
  const deleting = isDeleting(pv) ? pv : await client.delete(persistentVolumes, pv);
  if (!deleting || !hasFinalizer(deleting) || deleting.metadata.finalizers?.length !== 1) {
    return { owner, remaining: deleting?.metadata.finalizers?.length ? deleting : undefined };
  }

  // With a stale PV, the note would be written and taken back, which would wake the next pass to do the same again.
  if (!isDeleting(owner)) {
    const live = await client.get(persistentVolumes, deleting.metadata);
    if (live?.metadata.resourceVersion !== deleting.metadata.resourceVersion) return { owner, remaining: deleting };
  }

  // The note comes first, so that a crash after the removal does not leave the policy unknown.
  const noted = await noteUnpublished(context, owner, true);
  try {
    await removeFinalizer(client, persistentVolumes, deleting, FINALIZER);
  } catch (error) {
    context.tombstones.markPolicyUnknown(noted);
    await retractNote(context, noted);
    throw error;
  }
  return { owner: noted as T };
}

function noteUnpublished({ client }: Context, volume: StorageOwner, unpublished: boolean): Promise<StorageOwner> {
  return client.patch(localVolumes, volume, { metadata: { annotations: writeNotes(volume, { unpublished }) } });
}

/** Takes the note back because the PV did not go as planned. It retries on a conflict, since the note must not stay. */
async function retractNote(context: Context, owner: StorageOwner): Promise<void> {
  const volume = await context.client.get(localVolumes, owner.metadata);
  if (volume?.metadata.uid !== owner.metadata.uid) return;
  await noteUnpublished(context, volume, false).catch((error: unknown) => {
    if (!isConflict(error)) throw error;
    return retractNote(context, owner);
  });
}

/** Deletes a PV whose policy no longer matters, and removes our finalizer. Returns it while others keep it. */
async function removePersistentVolume({ client }: Context, pv: PersistentVolume) {
  const deleting = isDeleting(pv) ? pv : await client.delete(persistentVolumes, pv);
  const remaining = deleting && (await removeFinalizer(client, persistentVolumes, deleting, FINALIZER));
  return remaining?.metadata.finalizers?.length ? remaining : undefined;
}

/** Removes a deleted PV that has no volume. It may be the last trace of the storage, so that is recorded first. */
export async function removeOwnerless(context: Context, pv: PersistentVolume): Promise<void> {
  const annotation = readVolumeAnnotation(pv);
  if (annotation && hasFinalizer(pv)) {
    const { nodeName, poolName, volumeID, size, volumeMode, mountOptions, restores } = annotation.spec;
    const claim = claimRefOf(pv);
    await recordUnreleased(context, {
      owner: { kind: 'LocalVolume', name: pv.metadata.name, uid: annotation.uid },
      storage: {
        ...{ nodeName, poolName, volumeID, volumeMode, mountOptions, restores },
        publishing: publishingOf(annotation.spec),
        size: pv.spec.capacity?.storage ?? size,
        formerClaim: claim && { namespace: claim.namespace, name: claim.name },
      },
    });
  }
  await removePersistentVolume(context, pv);
}
