import { keyOfOwner, keyOfRecord } from '../../api/data-key.ts';
import { localSnapshots, type LocalSnapshot } from '../../api/local-snapshot.ts';
import { isVolume } from '../../api/owner.ts';
import { updateStatus } from '../../kube/changes.ts';
import type { Context } from '../context.ts';

/**
 * Fills in where the key of an encrypted snapshot is, if pinning has not: from the record of one that is attached, or
 * from the source of one that an earlier release took. That source may have had its passphrase changed since, so its
 * fingerprint is not taken over.
 */
export async function inheritKey({ client, view }: Context, snapshot: LocalSnapshot): Promise<LocalSnapshot> {
  const { metadata, spec, status = {} } = snapshot;
  if (status.encryption) return snapshot;
  // A tenant may write any volumeID, and must learn nothing of another namespace's data.
  const record = view
    .leaksOfStorage(spec.volumeID ?? '')
    .find((leak) => leak.spec.formerOwner?.namespace === metadata.namespace);
  const recorded = record && keyOfRecord(record);
  const source = view.ownersOfStorage(status.sourceVolumeID ?? status.group?.sourceVolumeID ?? '').find(isVolume);
  const secretRef = recorded?.secretRef ?? (source && keyOfOwner(source)?.secretRef);
  if (!secretRef) return snapshot;
  const key = { encryption: { secretRef }, keyFingerprint: recorded?.fingerprint };
  return updateStatus(client, localSnapshots, snapshot, key);
}
