// How much room a pool has on a node. Nothing is purged early to make room, so a claim that does not fit is also told
// how much deleted volumes hold.
import { findCondition } from '../../api/conditions.ts';
import { parseVolumeID } from '../../api/identity.ts';
import { bookedByRecord, isDeletedRecord, type LeakedVolume } from '../../api/leaked-volume.ts';
import { poolReport } from '../../api/local-node.ts';
import type { LocalPool } from '../../api/local-pool.ts';
import type { LocalReplica } from '../../api/local-replica.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { attachedID, isDeleting, isSnapshot, type StorageOwner } from '../../api/owner.ts';
import { describeBytes, toBytes } from '../../api/quantity.ts';
import { classNameOf } from '../../binding/request.ts';
import type { Claim } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { workingNodes } from '../pool/nodes.ts';

export interface Room {
  freeBytes: number;
  largestBytes: number;
}

/** The node whose agent would make the volume. In a shared pool, only that one's report is fresh. */
export function creatingNode(pool: LocalPool, nodeName: string): string {
  return pool.status?.servedBy ?? nodeName;
}

/** The room that the agent last reported. */
export function reportedRoom({ view }: Context, pool: LocalPool, nodeName: string): Room {
  const report = poolReport(view.localNodes.get(creatingNode(pool, nodeName)), pool.metadata.name);
  return { freeBytes: toBytes(report?.free ?? 0), largestBytes: toBytes(report?.largestVolume ?? 0) };
}

/** The reported room, less the volumes and replicas that are still being made, and less `reservedBytes`. */
export function remainingRoom(context: Context, pool: LocalPool, nodeName: string, reservedBytes = 0): Room {
  const { freeBytes, largestBytes } = reportedRoom(context, pool, nodeName);
  const owners = context.view.ownersOnNode(creatingNode(pool, nodeName)).filter(isBeingCreated);
  const coming = owners.filter(({ spec }) => spec.poolName === pool.metadata.name);
  const takenBytes = coming.reduce((sum, { spec }) => sum + toBytes(spec.size), reservedBytes);
  const remaining = Math.max(freeBytes - takenBytes, 0);
  return { freeBytes: remaining, largestBytes: Math.min(largestBytes, remaining) };
}

/** Whether the owner's storage is about to take room that its agent has not reported yet. */
export function isBeingCreated(owner: StorageOwner): owner is LocalVolume | LocalReplica {
  if (isSnapshot(owner) || attachedID(owner) || isDeleting(owner)) return false;
  return (findCondition(owner, 'StorageReady')?.reason ?? 'Creating') === 'Creating';
}

const REMEDY =
  'To free it now, list them with kubectl localvolume undelete, and run kubectl localvolume leaks purge RECORD.';

const bytesOf = (records: LeakedVolume[]) => records.reduce((sum, record) => sum + bookedByRecord(record), 0);

/** Several pools may share one volume group, so the records are found by the disks that they are on. */
function deletedOn({ view }: Context, pool: LocalPool, nodeName: string): LeakedVolume[] {
  const creator = creatingNode(pool, nodeName);
  const identity = poolReport(view.localNodes.get(creator), pool.metadata.name)?.identity;
  return view
    .deletedRecordsOnNode(creator)
    .filter(({ spec }) => parseVolumeID(spec.volumeID).poolIdentity === identity);
}

/** Says what deleted volumes hold on the first of these nodes that lacks room for `bytes` only because of them. */
export function deletedSpaceAdvice(context: Context, pool: LocalPool, nodeNames: string[], bytes: number) {
  for (const nodeName of nodeNames) {
    const records = deletedOn(context, pool, nodeName);
    const [held, { freeBytes, largestBytes }] = [bytesOf(records), reportedRoom(context, pool, nodeName)];
    if (held === 0 || largestBytes >= bytes || freeBytes + held < bytes) continue;
    return `On node ${nodeName}, ${records.length} deleted volume(s) hold ${describeBytes(held)}. ${REMEDY}`;
  }
  return undefined;
}

/** For a claim that could go to any node and fits on none: says what deleted volumes hold, or else which limit binds. */
export function whyNoRoomAnywhere(context: Context, pool: LocalPool, bytes: number): string | undefined {
  const nodeNames = workingNodes(context, pool);
  const fits = nodeNames.some((nodeName) => reportedRoom(context, pool, nodeName).largestBytes >= bytes);
  if (fits) return undefined;
  const limitOn = (nodeName: string) => {
    const limit = poolReport(context.view.localNodes.get(nodeName), pool.metadata.name)?.limit;
    return limit && `On node ${nodeName}: ${limit}`;
  };
  return deletedSpaceAdvice(context, pool, nodeNames.sort(), bytes) ?? nodeNames.map(limitOn).find(Boolean);
}

/** For a claim of discovered disks: says so if none is free, and a deleted volume holds one that would do. */
export function deletedDiskAdvice({ view }: Context, claim: Claim): string | undefined {
  const className = classNameOf(claim);
  const bytes = toBytes(claim.spec.resources?.requests?.storage ?? 0);
  const pools = view.pools.list().filter(({ spec }) => className && spec.discovery?.storageClassName === className);
  const records = pools.flatMap(({ metadata }) => view.recordsInPool(metadata.name));
  const fits = ({ spec }: LeakedVolume | LocalVolume) =>
    toBytes(spec.size) >= bytes && spec.volumeMode === claim.spec.volumeMode;
  const held = records.filter((record) => isDeletedRecord(record) && fits(record));
  if (held.length === 0) return undefined;
  if (view.disksOfClass(className).some((volume) => !volume.spec.claimRef?.uid && fits(volume))) return undefined;
  return `No disk of this class is free, and ${held.length} deleted volume(s) hold ${describeBytes(bytesOf(held))}. ${REMEDY}`;
}
