// What a record of deleted data says about where that came from, and for how long it stays.
import { findCondition } from '../api/conditions.ts';
import { age, timeLeft } from '../api/duration.ts';
import { isDeletedRecord, successorOf, type LeakedVolume } from '../api/leaked-volume.ts';
import type { DeletedData } from '../api/local-restore.ts';
import type { LocalVolume } from '../api/local-volume.ts';
import { isDeleting, storageID } from '../api/owner.ts';
import { describeBytes, toBytes } from '../api/quantity.ts';
import { volumeSnapshotOf } from './snapshot-content.ts';
import { keyOf } from '../kube/types.ts';

export interface Origin {
  kind: 'claim' | 'snapshot';
  namespace: string;
  name: string;
}

/** The snapshot or the claim that the data belonged to. A volume that never had a claim has neither. */
export function originOf(record: LeakedVolume): Origin | undefined {
  const { formerOwner, formerClaim } = record.spec;
  const volumeSnapshot = formerOwner?.namespace && volumeSnapshotOf(record);
  if (volumeSnapshot) return { kind: 'snapshot', ...volumeSnapshot };
  if (formerOwner?.namespace) return { kind: 'snapshot', namespace: formerOwner.namespace, name: formerOwner.name };
  return formerClaim && { kind: 'claim', ...formerClaim };
}

/** Like `originOf`, but also for a move's source. Its record has no former claim, as the claim went with the volume. */
export function tenantOf(record: LeakedVolume, volumes: LocalVolume[]): Origin | undefined {
  const successor = successorOf(record);
  if (!successor) return originOf(record);
  const moved = volumes.find(({ metadata }) => metadata.uid === successor.uid);
  // The claim at the time of the move comes first: the volume may have gone to another tenant since.
  return successor.claim ? { kind: 'claim', ...successor.claim } : moved && claimOrigin(moved);
}

/** The name of the namespace whose data the record holds. That says nothing of who may have it: see `isOpenTo`. */
export function namespaceOfRecord(record: LeakedVolume): string | undefined {
  return (successorOf(record)?.claim ?? originOf(record))?.namespace;
}

export function claimOrigin({ spec: { claimRef } }: LocalVolume): Origin | undefined {
  return claimRef && { kind: 'claim', namespace: claimRef.namespace, name: claimRef.name };
}

export const describeOrigin = (origin: Origin) => `${origin.kind} ${keyOf(origin)}`;

export const targetOfOrigin = ({ kind, name }: Omit<Origin, 'namespace'>) =>
  `${kind === 'claim' ? 'pvc' : kind}/${name}`;

export const newestFirst = (records: LeakedVolume[]) =>
  records.toSorted((first, second) =>
    second.metadata.creationTimestamp.localeCompare(first.metadata.creationTimestamp),
  );

/** The records of one claim or snapshot, the newest first. */
export function recordsOf(records: LeakedVolume[], origin: Origin): LeakedVolume[] {
  const matches = (other?: Origin) => other !== undefined && describeOrigin(other) === describeOrigin(origin);
  return newestFirst(records.filter((record) => matches(originOf(record))));
}

export const deletedRecordsOf = (records: LeakedVolume[], origin: Origin) =>
  recordsOf(records, origin).filter(isDeletedRecord);

export function isPartlyWiped(record: LeakedVolume): boolean {
  return findCondition(record, 'StorageReady')?.reason === 'PartlyDestroyed';
}

/** Completes "The data is …". */
export function describeRetention(record: LeakedVolume, now: number): string {
  return isPartlyWiped(record) ? 'partly wiped' : describeStay(record.spec, now);
}

export function describeStay(
  { deletionPolicy, purgeAfter }: Pick<DeletedData, 'deletionPolicy' | 'purgeAfter'>,
  now: number,
) {
  if (deletionPolicy === 'Delete') return 'being purged';
  return purgeAfter ? `kept until ${purgeAfter} (${timeLeft(purgeAfter, now)})` : 'kept for good';
}

/** One line for each record, with what tells it from others of the same claim. */
export function recordLines(records: LeakedVolume[], now: number): string[] {
  return newestFirst(records).map((record) => {
    const { metadata, spec } = record;
    const place = `${describeBytes(toBytes(spec.size))} on node ${spec.nodeName}`;
    const when = `${metadata.creationTimestamp} (${age(metadata.creationTimestamp, now)} ago)`;
    return `  ${metadata.name}: ${spec.replacedBy ? 'Replaced' : spec.reason} ${when}, ${place}, ${describeRetention(record, now)}`;
  });
}

/**
 * Whether an existing volume can be given the record's storage. It must be in the same pool on the same node, and have
 * that storage or none, as when its manifest was applied again.
 */
export function canAttach(volume: LocalVolume, { spec }: LeakedVolume): boolean {
  const { nodeName, poolName, volumeMode } = volume.spec;
  const beside = nodeName === spec.nodeName && poolName === spec.poolName;
  const alike = volumeMode === (spec.volumeMode ?? volumeMode);
  return beside && alike && !isDeleting(volume) && (storageID(volume) ?? spec.volumeID) === spec.volumeID;
}

/** What a list of deleted data shows of a record, beside what that belonged to. */
export function describeDeleted(
  { metadata, spec }: LeakedVolume,
  reachable: boolean,
): Omit<DeletedData, 'kind' | 'name'> {
  const { nodeName, poolName, deletionPolicy, purgeAfter } = spec;
  const reason = spec.replacedBy ? 'Replaced' : spec.reason;
  const place = { nodeName, poolName, size: String(spec.size) };
  return {
    record: metadata.name,
    reason,
    ...place,
    deletionPolicy,
    purgeAfter,
    deleted: metadata.creationTimestamp,
    reachable,
  };
}
