import { crdName } from '../api/crd.ts';
import { agentLeaseName } from '../api/identity.ts';
import { leakedVolumes } from '../api/leaked-volume.ts';
import { localPools } from '../api/local-pool.ts';
import { localSnapshots } from '../api/local-snapshot.ts';
import { localVolumes, type LocalVolume } from '../api/local-volume.ts';
import { batch } from '../concurrency/batch.ts';
import type { Client } from '../kube/client.ts';
import { snapshotContents } from '../kube/csi-types.ts';
import {
  type Claim,
  claims,
  customResourceDefinitions,
  type KubeObject,
  leases,
  nodes,
  type ObjectMeta,
  pods,
  storageClasses,
} from '../kube/types.ts';
import { proveCurrent } from './claim-barrier.ts';
import { trimPod, type View } from './view.ts';

export type LiveReads = ReturnType<typeof createLiveReads>;

// A listing of the whole cluster is kept only in the parts that an approval looks at.
function headOf({ apiVersion, kind, metadata }: KubeObject): KubeObject {
  const { name, namespace, uid, resourceVersion, creationTimestamp, deletionTimestamp, finalizers } = metadata;
  const kept = { name, namespace, uid, resourceVersion, creationTimestamp, deletionTimestamp, finalizers };
  return { apiVersion, kind, metadata: kept };
}
const bindingOf = (claim: Claim): Claim => ({ ...headOf(claim), spec: { volumeName: claim.spec.volumeName } });
const identityOf = (volume: LocalVolume): LocalVolume => ({ ...headOf(volume), spec: volume.spec });

const byName = <T>(read: (name: string) => Promise<T>) =>
  batch(([name]: [string, ...string[]]) => read(name), { keyOf: (name) => name });

/** The costly live reads, shared among the deletions that need them at the same time. */
export function createLiveReads(client: Client, view: View) {
  const { namespace } = view;
  const lastCrds = new Map<string, ObjectMeta | undefined>();
  const crds = new Map(
    [localVolumes, localSnapshots, localPools, leakedVolumes].map((definition) => [
      definition.kind,
      batch(async () => {
        const crd = await client.getMetadata(customResourceDefinitions, { name: crdName(definition) });
        lastCrds.set(definition.kind, crd);
        return crd;
      }),
    ]),
  );
  return {
    /** Claims cannot be selected by the volume that they name. It gives none if the cache has been shown to be as good. */
    allClaims: batch(async () =>
      (await proveCurrent(client, view)) ? undefined : (await client.list(claims, { trim: bindingOf })).items,
    ),

    /** Includes every volume that names this storage. Selecting reads all of them in etcd, so many share one listing. */
    volumesNaming: batch(async ([volumeID, ...others]: string[]) => {
      const fieldSelector = others.length === 0 ? `spec.volumeID=${volumeID ?? ''}` : undefined;
      return (await client.list(localVolumes, { fieldSelector, trim: identityOf })).items;
    }),

    allContents: batch(async () => (await client.list(snapshotContents)).items),

    podsIn: byName(async (name) => (await client.list(pods, { namespace: name, trim: trimPod })).items),

    pool: byName((name) => client.get(localPools, { name })),

    /** It is a listing because the controller may list and watch classes, but not get them. */
    storageClass: byName(
      async (name) => (await client.list(storageClasses, { fieldSelector: `metadata.name=${name}` })).items[0],
    ),

    nodeAndLease: byName((name) =>
      Promise.all([client.get(nodes, { name }), client.get(leases, { namespace, name: agentLeaseName(name) })]),
    ),

    /** Whether the object's CRD is going, or was forced away and installed again since the object was deleted. */
    isCrdDeleted: async (object: KubeObject) => isDeletedWith(await crds.get(object.kind)?.(), object),

    /** Whether the CRD of this kind is going or gone. */
    isKindDeleted: async (kind: string) => isGoing(await crds.get(kind)?.()),

    /** Whether the last of those reads found it there. */
    wasCrdInPlace: (object: KubeObject) => !isDeletedWith(lastCrds.get(object.kind), object),
  };
}

const isGoing = (crd: ObjectMeta | undefined) => !crd || crd.deletionTimestamp !== undefined;

function isDeletedWith(crd: ObjectMeta | undefined, { metadata: { deletionTimestamp } }: KubeObject): boolean {
  if (!crd || isGoing(crd)) return true;
  return deletionTimestamp !== undefined && deletionTimestamp < crd.creationTimestamp;
}
