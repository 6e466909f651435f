// Decides which record each deleted claim or snapshot comes back from.
import { isDeletedRecord, successorOf, type LeakedVolume } from '../../api/leaked-volume.ts';
import type { RestoreSpec } from '../../api/local-restore.ts';
import type { LocalSnapshot } from '../../api/local-snapshot.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { Annotation } from '../../api/names.ts';
import { isDeleting } from '../../api/owner.ts';
import { claimOrigin, describeOrigin, isPartlyWiped, originOf, type Origin } from '../records.ts';
import { volumeSnapshotOf } from '../snapshot-content.ts';
import { Obstacle, type Inventory } from './inventory.ts';

export type Deleted = NonNullable<RestoreSpec['deleted']>;

export type Choice = { origin: Origin } & (
  | { action: 'Undelete'; record: LeakedVolume }
  /** It has been brought back already. */
  | { action: 'None' }
  /** Several records have its name, and only the user can tell which is wanted. */
  | { action: 'Ask'; records: LeakedVolume[] }
  | { action: 'Refuse'; cause: string }
);

/** Records that are written this close to each other come from one deletion. A pod may take 30 s to let its claims go. */
const TOGETHER_MS = 60_000;

export const HAND_OVER_ADVICE =
  'Data of an earlier namespace of this name, or that a release before 0.3.0 has recorded, takes an administrator to undelete.';

export const takesAll = ({ claimNames, snapshotNames, recordNames }: Deleted) =>
  !(claimNames ?? snapshotNames ?? recordNames);

export function undeletedFrom(volume: LocalVolume | undefined): string | undefined {
  return volume && !isDeleting(volume) ? volume.metadata.annotations?.[Annotation.undeletedFrom] : undefined;
}

/** Data that a restore has replaced is taken only by its record's name, or a second run would swap it in again. */
const isCandidate = (record: LeakedVolume) => isDeletedRecord(record) && !record.spec.replacedBy;

export function choose(inventory: Inventory, deleted: Deleted): Choice[] {
  const { namespace } = inventory;
  const { claimNames = [], snapshotNames = [], recordNames = [] } = deleted;
  const picked = recordNames.map((name) => chooseByRecordName(inventory, name));
  const named = [
    ...claimNames.map((name): Origin => ({ kind: 'claim', namespace, name })),
    ...snapshotNames.map((name): Origin => ({ kind: 'snapshot', namespace, name })),
  ];
  const pickedFor = new Set(picked.map(({ origin }) => describeOrigin(origin)));
  const rest = (takesAll(deleted) ? allOrigins(inventory) : named).filter((it) => !pickedFor.has(describeOrigin(it)));
  return chooseTogether(inventory, [...picked, ...rest.map((origin) => chooseByName(inventory, origin))]);
}

/** Every claim and snapshot of the namespace that has a Deleted record, or has been undeleted. */
function allOrigins({ records, volumes }: Inventory): Origin[] {
  const origins = [...records.filter(isCandidate).map(originOf), ...volumes.filter(undeletedFrom).map(claimOrigin)];
  const distinct = new Map(origins.flatMap((origin) => (origin ? [[describeOrigin(origin), origin] as const] : [])));
  return [...distinct].sort(([first], [second]) => first.localeCompare(second)).map(([, origin]) => origin);
}

/**
 * The newest record of a name may be a blank claim that was made after the mistake. So among several, one is taken only
 * if it alone was deleted together with a claim of this run whose own record is certain.
 */
function chooseTogether(inventory: Inventory, choices: Choice[]): Choice[] {
  const timeOf = ({ metadata }: LeakedVolume) => Date.parse(metadata.creationTimestamp);
  const certain = choices.flatMap((choice) =>
    choice.action === 'Undelete' && choice.origin.kind === 'claim' ? timeOf(choice.record) : [],
  );
  const isTogether = (record: LeakedVolume) => certain.some((time) => Math.abs(time - timeOf(record)) <= TOGETHER_MS);
  return choices.map((choice) => {
    const [only, another] = choice.action === 'Ask' ? choice.records.filter(isTogether) : [];
    return only && !another ? chooseRecord(inventory, choice.origin, only) : choice;
  });
}

function chooseByRecordName(inventory: Inventory, name: string): Choice {
  const record = inventory.record(name);
  const keptFor = record && successorOf(record)?.claim;
  const origin = keptFor ? ({ kind: 'claim', ...keptFor } as const) : record && originOf(record);
  if (record && origin) return chooseRecord(inventory, origin, record);
  const volume = inventory.volumes.find((each) => undeletedFrom(each) === name);
  const undeleted = volume && claimOrigin(volume);
  if (undeleted) return { origin: undeleted, action: 'None' };
  throw new Obstacle('SourceNotFound', `Namespace ${inventory.namespace} has no record ${name}. ${HAND_OVER_ADVICE}`);
}

function chooseByName(inventory: Inventory, origin: Origin): Choice {
  const volumes = origin.kind === 'claim' ? inventory.volumesFor(origin.name) : [];
  const boundName = inventory.claim(origin.name)?.spec.volumeName;
  if (volumes.some((volume) => volume.metadata.name === boundName && undeletedFrom(volume)))
    return { origin, action: 'None' };

  const records = inventory.recordsOf(origin).filter(isCandidate);
  const [newest] = records;
  const kept = volumes.find((volume) => isKept(inventory, volume));
  if (kept) {
    // Either may be the data that is wanted.
    const names = records.map(({ metadata }) => metadata.name).join(' or ');
    const other = newest ? `. For the deleted data of that name, undelete ${names}` : '';
    return { origin, action: 'Refuse', cause: describeKept(kept) + other };
  }
  if (!newest) return chooseWithoutRecord(inventory, origin);
  return records.length === 1 ? chooseRecord(inventory, origin, newest) : { origin, action: 'Ask', records };
}

const snapshotOf = ({ snapshots }: Inventory, { kind, name }: Origin): LocalSnapshot | undefined =>
  kind === 'snapshot' ? snapshots.find((each) => (volumeSnapshotOf(each) ?? each.metadata).name === name) : undefined;

function chooseWithoutRecord(inventory: Inventory, origin: Origin): Choice {
  if (snapshotOf(inventory, origin)) return { origin, action: 'None' };
  const refuse = (cause: string): Choice => ({ origin, action: 'Refuse', cause });
  const records = inventory.recordsOf(origin);
  const [other] = records;
  if (records.length > 1) return { origin, action: 'Ask', records };
  const state = other?.spec.replacedBy ? 'replaced' : other?.spec.reason;
  if (other) return refuse(`its data is on record as ${state ?? ''}, so name that record: ${other.metadata.name}`);
  return refuse(
    'no deleted data of that name is on record. The name may be wrong, its pool may have no deletionDelay, or that has passed',
  );
}

function chooseRecord(inventory: Inventory, origin: Origin, record: LeakedVolume): Choice {
  const { name } = record.metadata;
  const refuse = (cause: string): Choice => ({ origin, action: 'Refuse', cause });
  if (isPartlyWiped(record))
    return refuse(`its data is partly wiped. To free the rest: kubectl localvolume leaks purge ${name}`);
  const snapshot = snapshotOf(inventory, origin);
  if (snapshot && (snapshot.spec.volumeID !== record.spec.volumeID || isDeleting(snapshot)))
    return refuse(`another snapshot has its name. Use: kubectl localvolume leaks recover ${name} --name NAME`);
  const owner = inventory.volumesWith(record.spec.volumeID).find((volume) => !isDeleting(volume));
  if (!owner) return { origin, action: 'Undelete', record };
  // The agent drops the record a moment after it has attached the data.
  if (undeletedFrom(owner) === name) return { origin, action: 'None' };
  return refuse(`its data belongs to LocalVolume ${owner.metadata.name} already`);
}

/** Whether the volume has outlived its claim. It was never deleted, so it has no record. */
export function isKept(inventory: Inventory, volume: LocalVolume): boolean {
  const { name = '', uid } = volume.spec.claimRef ?? {};
  return uid !== undefined && inventory.claim(name)?.metadata.uid !== uid && !isDeleting(volume);
}

export function describeKept({ metadata: { name } }: LocalVolume): string {
  return `its volume was kept, not deleted. Use: kubectl localvolume rebind ${name} --create-claim`;
}
