// Works out what each claim takes, from what the agents have reported.
import { isDeletedRecord, type LeakedVolume } from '../../api/leaked-volume.ts';
import type { LocalSnapshot } from '../../api/local-snapshot.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { toBytes } from '../../api/quantity.ts';
import { bytesPercent } from '../../api/usage.ts';
import { originOf } from '../../binding/records.ts';
import { keyOf } from '../../kube/types.ts';

export type ClaimUse = ReturnType<typeof useOf>;

/** Returns the volumes' use, the largest first. A figure that is not known is left out. */
export function claimsByUse(volumes: LocalVolume[], snapshots: LocalSnapshot[]): ClaimUse[] {
  const snapshotsOf = Map.groupBy(snapshots, ({ status }) => status?.request?.claimUID);
  const taken = ({ usedBytes = 0, thinBytes = 0, snapshotBytes }: ClaimUse) =>
    Math.max(usedBytes, thinBytes) + snapshotBytes;
  return volumes
    .map((volume) => useOf(volume, snapshotsOf.get(volume.spec.claimRef?.uid ?? '') ?? []))
    .sort((first, second) => taken(second) - taken(first) || first.name.localeCompare(second.name));
}

function useOf({ metadata, spec, status }: LocalVolume, snapshots: LocalSnapshot[]) {
  const { filesystem, thinBytes } = status?.usage ?? {};
  return {
    name: spec.claimRef ? keyOf(spec.claimRef) : `lvol/${metadata.name}`,
    volume: metadata.name,
    node: spec.nodeName,
    pool: spec.poolName,
    sizeBytes: toBytes(status?.capacity ?? spec.size),
    usedBytes: filesystem?.usedBytes,
    usedPercent: filesystem && Math.ceil(bytesPercent(filesystem)),
    inodesPercent: filesystem?.inodesPercent,
    thinBytes,
    snapshots: snapshots.length,
    snapshotBytes: bookedBy(snapshots),
    growUpTo: status?.growUpTo,
  };
}

export function bookedBy(snapshots: LocalSnapshot[]): number {
  return snapshots.reduce((sum, { status }) => sum + (status?.blocks?.bookedBytes ?? 0), 0);
}

/** Counts the records that hold space, by what frees them. */
export function keptIn(records: LeakedVolume[]) {
  const deleted = records.filter(isDeletedRecord);
  const deletedSnapshots = deleted.filter((record) => originOf(record)?.kind === 'snapshot').length;
  return { deletedSnapshots, deletedClaims: deleted.length - deletedSnapshots, leaks: records.length - deleted.length };
}
