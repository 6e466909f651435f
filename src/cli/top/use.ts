// Works out what each claim takes, from what the agents have reported.
import { isDeletedRecord, type LeakedVolume } from '../../api/leaked-volume.ts';
import type { PoolReport } from '../../api/local-node.ts';
import type { LocalSnapshot } from '../../api/local-snapshot.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { describeBytes, toBytes } from '../../api/quantity.ts';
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
    name: spec.claimRef && !spec.temporaryFor ? keyOf(spec.claimRef) : `lvol/${metadata.name}`,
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

/** A claim's figure can be off by this share of its size. */
const REPORTING_ERROR = 0.05;

/**
 * Says how much of a thin pool no claim maps, if that is more than the reports' error. Overwriting what a snapshot holds
 * adds to it, while the figures of the claim and of its snapshots stay as they are.
 */
export function describeKeptBlocks({ name, size = '0', thin }: PoolReport, volumesOfNode: LocalVolume[]) {
  const claims = volumesOfNode.filter(({ spec }) => spec.poolName === name).map((volume) => useOf(volume, []));
  const mapped = claims.reduce((sum, { thinBytes = 0 }) => sum + thinBytes, 0);
  const kept = (toBytes(size) * (thin?.dataPercent ?? 0)) / 100 - mapped;
  const sizes = claims.reduce((sum, { sizeBytes }) => sum + sizeBytes, toBytes(size));
  if (kept <= sizes * REPORTING_ERROR) return undefined;
  return `About ${describeBytes(Math.round(kept))} of pool ${name} is in no claim's present data. Snapshots, kept data or other programs' LVs hold it.`;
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
