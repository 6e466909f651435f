import { crdName } from '../api/crd.ts';
import { leakedVolumes } from '../api/leaked-volume.ts';
import { localPools } from '../api/local-pool.ts';
import { localSnapshots } from '../api/local-snapshot.ts';
import { localVolumes } from '../api/local-volume.ts';
import type { Client } from '../kube/client.ts';
import { claims, customResourceDefinitions, type KubeObject } from '../kube/types.ts';
import { coalesce } from '../runtime/coalesce.ts';

export type LiveReads = ReturnType<typeof createLiveReads>;

/** The costly live reads, shared among the deletions that need them at the same time. */
export function createLiveReads(client: Client) {
  const crds = new Map(
    [localVolumes, localSnapshots, localPools, leakedVolumes].map((definition) => [
      definition.kind,
      coalesce(() => client.get(customResourceDefinitions, { name: crdName(definition) })),
    ]),
  );
  return {
    /** Claims cannot be selected by the volume that they name. */
    allClaims: coalesce(async () => (await client.list(claims)).items),

    /** Whether the object's CRD is going, or was forced away and installed again since the object was deleted. */
    async isCrdDeleted({ kind, metadata: { deletionTimestamp } }: KubeObject): Promise<boolean> {
      const crd = await crds.get(kind)?.();
      if (!crd || crd.metadata.deletionTimestamp) return true;
      return deletionTimestamp !== undefined && deletionTimestamp < crd.metadata.creationTimestamp;
    },
  };
}
