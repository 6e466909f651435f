import { isDeletedRecord, leakedVolumes, successorOf, type LeakedVolume } from '../api/leaked-volume.ts';
import { localBackups, type LocalBackup } from '../api/local-backup.ts';
import { localMoves } from '../api/local-move.ts';
import { localNodes } from '../api/local-node.ts';
import { localPools } from '../api/local-pool.ts';
import { localReplicas, type LocalReplica } from '../api/local-replica.ts';
import { claimsToRemove, isAtWork, isSurveying, localRestores, type LocalRestore } from '../api/local-restore.ts';
import { localSnapshotSchedules } from '../api/local-snapshot-schedule.ts';
import { localSnapshots, type LocalSnapshot } from '../api/local-snapshot.ts';
import { localVolumes, type LocalVolume } from '../api/local-volume.ts';
import { Annotation, Label } from '../api/names.ts';
import { isReleased, parseOwnerKey, servingNode, storageID, type StorageOwner } from '../api/owner.ts';
import { readVolumeAnnotation } from '../binding/annotation.ts';
import { claimRefOf, isBound } from '../binding/claims.ts';
import { namespaceOfRecord } from '../binding/records.ts';
import { volumeSnapshotOf } from '../binding/snapshot-content.ts';
import type { Cache, ChangeHandler } from '../kube/cache.ts';
import { claimKeysOf } from '../kube/objects.ts';
import * as kube from '../kube/types.ts';
import type { Role } from '../runtime/role.ts';
import { createCsiView } from './csi/view.ts';
import { createJobView, type JobSettings } from './job/view.ts';
import { MARK_ANNOTATIONS } from './node/marks.ts';

export type View = ReturnType<typeof createView>;

/**
 * The caches and look-ups that several features share. One that a single feature needs belongs in that feature's setup.
 */
export function createView(role: Role, namespace: string, jobSettings?: JobSettings) {
  const volumes = role.cache(localVolumes);
  const snapshots = role.cache(localSnapshots);
  const replicas = role.cache(localReplicas);
  const records = role.cache(leakedVolumes);
  const persistentVolumes = role.cache(kube.persistentVolumes);
  const claims = role.cache(kube.claims);
  const pendingPods = role.cache(kube.pods, { fieldSelector: 'status.phase=Pending', trim: trimPod });
  const nodeReports = role.cache(localNodes);
  const restores = role.cache(localRestores);
  const namespaces = role.cache(kube.namespaces, { trim: trimNamespace });
  const quotas = role.cache(kube.resourceQuotas);

  return {
    namespace,
    volumes,
    snapshots,
    replicas,
    records,
    moves: role.cache(localMoves),
    restores,
    schedules: role.cache(localSnapshotSchedules),
    ...backupIndexes(role.cache(localBackups)),
    job: createJobView(role, jobSettings),
    namespaces,
    quotas,
    quotasIn: quotas.index(({ metadata }) => metadata.namespace),
    persistentVolumes,
    pools: role.cache(localPools),
    localNodes: nodeReports,
    csi: createCsiView(role, nodeReports, volumes),
    nodes: role.cache(kube.nodes, { trim: trimNode }),
    classes: role.cache(kube.storageClasses),
    agentLeases: role.cache(kube.leases, { namespace, labelSelector: `${Label.role}=agent`, keepManagedFields: true }),

    ...ownerIndexes({ LocalVolume: volumes, LocalSnapshot: snapshots, LocalReplica: replicas }),
    boundClaim(pv: kube.PersistentVolume | undefined): kube.Claim | undefined {
      const ref = claimRefOf(pv);
      const claim = ref && claims.get(kube.keyOf(ref));
      return isBound(pv, claim) ? claim : undefined;
    },
    /**
     * Returns the UID of the namespace that the object was made in, or for. A namespace that is younger than the object
     * is another of the same name.
     */
    namespaceUID(name: string | undefined, { metadata }: kube.KubeObject): string | undefined {
      const found = namespaces.get(name ?? '')?.metadata;
      return found && found.creationTimestamp <= metadata.creationTimestamp ? found.uid : undefined;
    },
    ...volumeIndexes(volumes),
    snapshotsOfClaim: snapshots.index(({ metadata, spec }) => kube.keyOf({ ...metadata, name: spec.claimName })),
    /** A VolumeSnapshot's LocalSnapshot lies in the operator's namespace, and counts for that of the VolumeSnapshot. */
    snapshotsOfTenant: snapshots.index((snapshot) => {
      const own = snapshot.metadata.namespace;
      return own === namespace ? (volumeSnapshotOf(snapshot)?.namespace ?? own) : own;
    }),
    replicasOfVolume: replicas.index(({ spec }) => spec.volume.name),
    ...recordIndexes(records),
    ...restoreIndexes(restores),
    persistentVolumesOfStorage: persistentVolumes.index((pv) => readVolumeAnnotation(pv)?.spec.volumeID),
    persistentVolumesForClaim: persistentVolumes.index(({ spec: { claimRef } }) =>
      claimRef?.name ? kube.keyOf({ namespace: claimRef.namespace, name: claimRef.name }) : undefined,
    ),
    ...claimIndexes(claims, pendingPods),
  };
}

function claimIndexes(claims: Cache<kube.Claim>, pendingPods: Cache<kube.Pod>) {
  return {
    claims,
    pendingPods,
    claimsIn: claims.index(({ metadata }) => metadata.namespace),
    temporaryClaimsOf: claims.index(({ metadata, spec }) =>
      spec.volumeName === metadata.name ? metadata.labels?.[Label.jobOf] : undefined,
    ),
    /** Under the empty name are the claims that still wait for a volume. */
    claimsNaming: claims.index((claim) => claim.spec.volumeName ?? ''),
    pendingPodsOfClaim: pendingPods.index(claimKeysOf),
  };
}

/** The look-ups that cover all kinds of owner. */
function ownerIndexes(caches: {
  LocalVolume: Cache<LocalVolume>;
  LocalSnapshot: Cache<LocalSnapshot>;
  LocalReplica: Cache<LocalReplica>;
}) {
  const all = Object.values(caches);
  const indexAll = (valueOf: (owner: StorageOwner) => string | undefined) => all.map((cache) => cache.index(valueOf));
  const findIn = (indexes: ReturnType<typeof indexAll>) => (value: string) =>
    indexes.flatMap((find): StorageOwner[] => find(value));
  const byPool = indexAll(({ spec }) => spec.poolName);
  return {
    /** Finds an owner by its `ownerKey`. */
    owner(key: string): StorageOwner | undefined {
      const name = parseOwnerKey(key);
      return caches[name.kind].get(kube.keyOf(name));
    },
    onOwnerChange: (handler: ChangeHandler<StorageOwner>) => all.forEach((cache) => cache.onChange(handler)),
    ownersOnNode: findIn(indexAll(servingNode)),
    ownersOfStorage: findIn(indexAll(storageID)),
    ownersInPool: findIn(byPool),
    someUserOfPool: (name: string): StorageOwner | undefined =>
      byPool.map((index) => index.first(name, (owner) => !isReleased(owner))).find(Boolean),
  };
}

function volumeIndexes(volumes: Cache<LocalVolume>) {
  return {
    volumesOnNode: volumes.index(({ spec }) => spec.nodeName),
    disksOfClass: volumes.index(({ spec }) => spec.disk && spec.storageClassName),
    volumesForClaim: volumes.index(({ spec }) => spec.claimRef && kube.keyOf(spec.claimRef)),
    volumesInNamespace: volumes.index(({ spec }) => spec.claimRef?.namespace),
    /** By the UID of the backup or restore. */
    temporaryVolumesOf: volumes.index(({ spec }) => spec.temporaryFor?.uid),
    /** By the name of their source. */
    temporarySnapshotsOf: volumes.index(({ spec }) => spec.source?.instant && spec.source.volumeName),
  };
}

function backupIndexes(backups: Cache<LocalBackup>) {
  const inPhase = backups.index(({ status }) => status?.phase);
  return {
    backups,
    backupsIn: backups.index(({ metadata }) => metadata.namespace),
    backupsOfClaim: backups.index(({ metadata, spec, status }) =>
      (status?.claims?.map(({ name }) => name) ?? spec.claimNames)?.map((name) => kube.keyOf({ ...metadata, name })),
    ),
    backupsAtWork: () => [...inPhase('Preparing'), ...inPhase('Running')],
  };
}

function recordIndexes(records: Cache<LeakedVolume>) {
  return {
    recordsInPool: records.index((record) => record.spec.poolName),
    recordsOnNode: records.index(servingNode),
    deletedRecordsOnNode: records.index((record) => (isDeletedRecord(record) ? servingNode(record) : undefined)),
    /** By the UID or the volume ID of the volume that has newer data. */
    recordsOfSuccessor: records.index((record) =>
      [successorOf(record)?.uid ?? [], successorOf(record)?.volumeID ?? []].flat(),
    ),
    recordsOfTenant: records.index(namespaceOfRecord),
    recordsOfStorage: records.index((record) => record.spec.volumeID),
    recordsOfFormerOwner: records.index((record) => record.spec.formerOwner?.name),
  };
}

/** These find only restores that are at work, or that have yet to clean up after their failure. */
function restoreIndexes(restores: Cache<LocalRestore>) {
  const planOf = (restore: LocalRestore) => (isAtWork(restore) ? restore.status : undefined) ?? {};
  return {
    restoresOfClaim: restores.index((restore) =>
      planOf(restore).claims?.map(({ name }) => kube.keyOf({ ...restore.metadata, name })),
    ),
    restoresRemovingClaim: restores.index((restore) =>
      claimsToRemove(restore).map(({ name }) => kube.keyOf({ ...restore.metadata, name })),
    ),
    /** By namespace: the restores that are to go ahead, and have yet to learn which claims their repository holds. */
    surveyingRestoresIn: restores.index((restore) => (isSurveying(restore) ? restore.metadata.namespace : undefined)),
    restoresOfRecord: restores.index((restore) => {
      const { claims = [], snapshots = [] } = planOf(restore);
      return [...claims, ...snapshots].flatMap(({ recordName }) => recordName ?? []);
    }),
  };
}

function trimNamespace({ apiVersion, kind, metadata }: kube.KubeObject): kube.KubeObject {
  return { apiVersion, kind, metadata: { ...metadata, labels: undefined, annotations: undefined } };
}

export function trimPod({ apiVersion, kind, metadata, spec: { nodeName, volumes } }: kube.Pod): kube.Pod {
  const claimed = volumes?.filter((volume) => volume.persistentVolumeClaim ?? volume.ephemeral);
  const spec = { containers: [], nodeName, volumes: claimed };
  return { apiVersion, kind, metadata: { ...metadata, annotations: undefined }, spec };
}

const NODE_ANNOTATIONS = [Annotation.evacuate, ...MARK_ANNOTATIONS];

function trimNode({ apiVersion, kind, metadata, spec, status }: kube.Node): kube.Node {
  const ready = status?.conditions?.filter(({ type }) => type === 'Ready');
  const read = Object.entries(metadata.annotations ?? {}).filter(([key]) => NODE_ANNOTATIONS.includes(key));
  return {
    apiVersion,
    kind,
    metadata: { ...metadata, annotations: read.length > 0 ? Object.fromEntries(read) : undefined },
    spec: { unschedulable: spec?.unschedulable, taints: spec?.taints },
    status: { conditions: ready?.map((condition) => ({ type: condition.type, status: condition.status })) },
  };
}
