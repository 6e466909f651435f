import { isDeletedRecord, leakedVolumes, successorOf, type LeakedVolume } from '../api/leaked-volume.ts';
import { isOver, localMoves, type LocalMove } from '../api/local-move.ts';
import { localNodes } from '../api/local-node.ts';
import { localPools } from '../api/local-pool.ts';
import { groupKeyOf, type LocalSnapshot, localSnapshots } from '../api/local-snapshot.ts';
import { isMoveCopy, localVolumes, type LocalVolume } from '../api/local-volume.ts';
import { Annotation, Label } from '../api/names.ts';
import { hasFinalizer, isReleased, servingNode, storageID, type StorageOwner } from '../api/owner.ts';
import { readVolumeAnnotation } from '../binding/annotation.ts';
import { claimRefOf, isBound } from '../binding/claims.ts';
import { provisionedName } from '../binding/request.ts';
import type { Cache } from '../kube/cache.ts';
import { claimKeysOf } from '../kube/objects.ts';
import * as kube from '../kube/types.ts';
import type { Role } from '../runtime/role.ts';
import { createCsiView } from './csi/view.ts';
import { MARK_ANNOTATIONS } from './node/marks.ts';

export type View = ReturnType<typeof createView>;

/** The controller's cached picture of the cluster, with the look-ups that it needs. */
export function createView(role: Role, namespace: string) {
  const withRole = (name: string) => ({ namespace, labelSelector: `${Label.role}=${name}` });
  const volumes = role.cache(localVolumes);
  const snapshots = role.cache(localSnapshots);
  const leaks = role.cache(leakedVolumes);
  const moves = role.cache(localMoves);
  const persistentVolumes = role.cache(kube.persistentVolumes);
  const claims = role.cache(kube.claims);
  const pendingPods = role.cache(kube.pods, { fieldSelector: 'status.phase=Pending', trim: trimPod });
  const nodeReports = role.cache(localNodes);
  const capacities = role.cache(kube.storageCapacities, withRole('capacity'));

  const ownersBy = (valueOf: (owner: StorageOwner) => string | undefined) => {
    const [findVolumes, findSnapshots] = [volumes.index(valueOf), snapshots.index(valueOf)];
    return (value: string): StorageOwner[] => [...findVolumes(value), ...findSnapshots(value)];
  };

  return {
    namespace,
    volumes,
    snapshots,
    leaks,
    moves,
    persistentVolumes,
    claims,
    pendingPods,
    capacities,
    pools: role.cache(localPools),
    localNodes: nodeReports,
    csi: createCsiView(role, nodeReports, volumes),
    nodes: role.cache(kube.nodes, { trim: trimNode }),
    classes: role.cache(kube.storageClasses),
    agentLeases: role.cache(kube.leases, { ...withRole('agent'), keepManagedFields: true }),

    /** Volumes are keyed by name and snapshots by namespace/name, so one key space holds both. */
    owner: (key: string): StorageOwner | undefined => volumes.get(key) ?? snapshots.get(key),
    boundClaim(pv: kube.PersistentVolume | undefined): kube.Claim | undefined {
      const ref = claimRefOf(pv);
      const claim = ref && claims.get(kube.keyOf(ref));
      return isBound(pv, claim) ? claim : undefined;
    },
    ownersOnNode: ownersBy(servingNode),
    volumesOnNode: volumes.index(({ spec }) => spec.nodeName),
    disksOfClass: volumes.index(({ spec }) => spec.disk && spec.storageClassName),
    ...poolIndexes(volumes, snapshots),
    ownersOfStorage: ownersBy(storageID),
    volumesForClaim: volumes.index(({ spec }) => spec.claimRef && kube.keyOf(spec.claimRef)),
    snapshotsOfClaim: snapshots.index(({ metadata, spec }) => kube.keyOf({ ...metadata, name: spec.claimName })),
    snapshotsInGroup: snapshots.index(groupKeyOf),
    ...moveIndexes(moves, volumes),
    ...leakIndexes(leaks),
    persistentVolumesOfStorage: persistentVolumes.index((pv) => readVolumeAnnotation(pv)?.spec.volumeID),
    persistentVolumesForClaim: persistentVolumes.index(({ spec: { claimRef } }) =>
      claimRef?.name ? kube.keyOf({ namespace: claimRef.namespace, name: claimRef.name }) : undefined,
    ),
    /** Under the empty name are the claims that still wait for a volume. */
    claimsNaming: claims.index((claim) => claim.spec.volumeName ?? ''),
    /** By the name that the volume provisioned for it has, or will have. */
    unboundClaimsFor: claims.index((claim) => (claim.spec.volumeName ? undefined : provisionedName(claim))),
    clonesOfClaim: claims.index(
      ({ metadata, spec }) => spec.dataSource && kube.keyOf({ ...metadata, ...spec.dataSource }),
    ),
    pendingPodsOfClaim: pendingPods.index(claimKeysOf),
    capacitiesOnNode: capacities.index(nodeOfCapacity),
  };
}

function poolIndexes(volumes: Cache<LocalVolume>, snapshots: Cache<LocalSnapshot>) {
  const [volumesInPool, snapshotsInPool] = [
    volumes.index(({ spec }) => spec.poolName),
    snapshots.index(({ spec }) => spec.poolName),
  ];
  const isUser = (owner: StorageOwner) => !isReleased(owner);
  return {
    ownersInPool: (name: string) => (volumesInPool(name) as StorageOwner[]).concat(snapshotsInPool(name)),
    someUserOfPool: (name: string): StorageOwner | undefined =>
      volumesInPool.first(name, isUser) ?? snapshotsInPool.first(name, isUser),
  };
}

function leakIndexes(leaks: Cache<LeakedVolume>) {
  return {
    leaksInPool: leaks.index((leak) => leak.spec.poolName),
    leaksOnNode: leaks.index(servingNode),
    deletedOnNode: leaks.index((leak) => (isDeletedRecord(leak) ? servingNode(leak) : undefined)),
    /** By the UID or the volume ID of the volume that has newer data. */
    leaksOfSuccessor: leaks.index((leak) => [successorOf(leak)?.uid ?? [], successorOf(leak)?.volumeID ?? []].flat()),
    leaksOfStorage: leaks.index((leak) => leak.spec.volumeID),
    leaksOfFormerOwner: leaks.index((leak) => leak.spec.formerOwner?.name),
  };
}

function moveIndexes(moves: Cache<LocalMove>, volumes: Cache<LocalVolume>) {
  return {
    movesOfVolume: moves.index((move) => (isOver(move) && !hasFinalizer(move) ? [] : move.spec.volumeNames)),
    movesOnNode: moves.index((move) =>
      isOver(move) ? [] : [move.status?.nodeName ?? '', move.status?.fromNodeName ?? ''],
    ),
    evacuationsOf: moves.index(({ metadata }) => metadata.annotations?.[Annotation.evacuating]),
    copiesOfVolume: volumes.index((volume) => (isMoveCopy(volume) ? volume.spec.source?.volumeName : undefined)),
  };
}

export function nodeOfCapacity(capacity: kube.StorageCapacity): string | undefined {
  return capacity.metadata.annotations?.[Annotation.node];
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
