// The steps of a deletion that leaves its storage to be undeleted.
import { formatDuration } from '../../api/duration.ts';
import type { LeakedVolume, LeakedVolumeSpec } from '../../api/leaked-volume.ts';
import { Annotation } from '../../api/names.ts';
import { isVolume, ownerDefinition, type StorageOwner } from '../../api/owner.ts';
import { followsPolicy } from '../../binding/annotation.ts';
import { readClaimCopy } from '../../binding/claim-copy.ts';
import { seenReclaimPolicy } from '../../binding/policy-facts.ts';
import { claims } from '../../kube/types.ts';
import type { Context } from '../context.ts';

/** Noted on the owner before its record is written, so that no change of the pool can take the promise back. */
export async function promiseDelay({ client }: Context, owner: StorageOwner, delayMs: number): Promise<StorageOwner> {
  if (owner.metadata.annotations?.[Annotation.deletionDelay] !== undefined) return owner;
  const annotations = { [Annotation.deletionDelay]: formatDuration(delayMs) };
  return client.patch(ownerDefinition(owner.metadata), owner, { metadata: { annotations } });
}

/** What the record needs beyond its usual fields, to make the volume and its claim again. */
export function templatesOf(owner: StorageOwner): Pick<LeakedVolumeSpec, 'volumeTemplate' | 'claimTemplate'> {
  if (!isVolume(owner)) return {};
  const { storageClassName, accessModes, fsType, mountOptions, disk } = owner.spec;
  const policy = { reclaimPolicy: seenReclaimPolicy(owner), followsPolicy: followsPolicy(owner) };
  const copy = readClaimCopy(owner);
  return {
    volumeTemplate: { storageClassName, accessModes, fsType, mountOptions, disk, ...policy },
    claimTemplate: copy && {
      size: copy.size,
      labels: copy.labels,
      annotations: copy.annotations,
      omitted: copy.omitted,
    },
  };
}

/** Says until when the data can be brought back: on the record, and in the namespace that it was used in. */
export function announceDelay({ events }: Context, owner: StorageOwner, record: LeakedVolume): void {
  const claimRef = isVolume(owner) ? owner.spec.claimRef : undefined;
  const claim = claimRef?.uid ? { ...claims, metadata: { ...claimRef, uid: claimRef.uid } } : undefined;
  const target = claim ? `pvc/${claim.metadata.name} -n ${claim.metadata.namespace}` : record.metadata.name;
  const until = record.spec.purgeAfter ? `until ${record.spec.purgeAfter}` : 'on record';
  const message = `Its data is kept ${until}. To bring it back: kubectl localvolume undelete ${target}`;
  // A namespace that is being deleted takes no Events, and the record's is in the namespace default.
  for (const subject of [claim ?? owner, record]) events.normal(subject, 'DeletionDelayed', message);
}
