// Volumes and snapshots both own storage, and are finalized, swept and recorded alike.
import type { Metadata } from './definition.ts';
import type { LeakedVolume } from './leaked-volume.ts';
import { localSnapshots, type LocalSnapshot } from './local-snapshot.ts';
import { localVolumes, type LocalVolume } from './local-volume.ts';
import { FINALIZER } from './names.ts';

export type StorageOwner = LocalVolume | LocalSnapshot;

export function isVolume(owner: StorageOwner): owner is LocalVolume {
  return owner.kind === localVolumes.kind;
}

export function ownerDefinition({ namespace }: { namespace?: string }) {
  return namespace ? localSnapshots : localVolumes;
}

export function describeOwner({ name, namespace }: { name: string; namespace?: string }): string {
  return namespace ? `LocalSnapshot ${namespace}/${name}` : `LocalVolume ${name}`;
}

export function hasFinalizer({ metadata }: { metadata: Metadata }): boolean {
  return metadata.finalizers?.includes(FINALIZER) ?? false;
}

export function isDeleting({ metadata }: { metadata: Metadata }): boolean {
  return metadata.deletionTimestamp !== undefined;
}

/** Done with, though someone else's finalizer may keep the object alive. */
export function isReleased(object: { metadata: Metadata }): boolean {
  return isDeleting(object) && !hasFinalizer(object);
}

/** The storage that may exist for this object. A snapshot's spec is a tenant's word, so only its status counts. */
export function storageID(owner: StorageOwner): string | undefined {
  return isVolume(owner) && owner.spec.volumeID ? owner.spec.volumeID : owner.status?.volumeID;
}

export function servingNode(object: StorageOwner | LeakedVolume): string {
  return object.status?.servedBy ?? object.spec.nodeName ?? '';
}
