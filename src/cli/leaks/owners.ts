import { localSnapshots } from '../../api/local-snapshot.ts';
import { localVolumes } from '../../api/local-volume.ts';
import { isDeleting, storageID, type StorageOwner } from '../../api/owner.ts';
import type { Client } from '../../kube/client.ts';

/** The volumes and snapshots that are not being deleted, by volume ID. */
export async function ownersByVolumeID(client: Client): Promise<Map<string | undefined, StorageOwner>> {
  const [volumes, snapshots] = await Promise.all([client.list(localVolumes), client.list(localSnapshots)]);
  const owners = [...volumes.items, ...snapshots.items].filter((owner) => !isDeleting(owner));
  return new Map(owners.map((owner) => [storageID(owner), owner]));
}
