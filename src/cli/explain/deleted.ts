// What `explain` says of data that was deleted, and can still be brought back.
import { age } from '../../api/duration.ts';
import { isDeletedRecord, type LeakedVolume } from '../../api/leaked-volume.ts';
import { deletedRecordsOf, describeRetention, isPartlyWiped, originOf } from '../../binding/records.ts';
import { undeletedFrom } from '../../binding/restore/choose.ts';
import { totalSize } from '../leaks/records.ts';
import { fault, type Facts, type Fault, type Remedy } from './chain.ts';
import { recordsIn, recover, remedy } from './remedies.ts';

const freeSpace = (record: LeakedVolume) =>
  remedy(`To destroy it now and free ${totalSize([record])}`, ['localvolume', 'leaks', 'purge', record.metadata.name]);

/** `missing` is the sentence that says what does not exist. `records` are those of that name, and at least one. */
export function deletedFault(reason: string, missing: string, records: LeakedVolume[], now: number): Fault {
  const [record, another] = records;
  if (!record || another) return fault(reason, `${missing} ${severalTimes(records)}`, ...choices(records, now));
  const { name } = record.metadata;
  const back = originOf(record)
    ? remedy('To bring it back', ['localvolume', 'undelete', name])
    : recover(record, { namespace: 'default', name: record.spec.formerOwner?.name ?? name });
  const message = `${missing} It was deleted, and its data is ${describeRetention(record, now)} as LeakedVolume ${name}.`;
  return fault(reason, message, !isPartlyWiped(record) && back, freeSpace(record));
}

/** Points to the data of an earlier claim of this name. A StatefulSet's new claim looks healthy, but is empty. */
export function earlierDataNote({ claim, claimName, volume, leaks, operator }: Facts): Fault | undefined {
  if (!claim || !claimName || undeletedFrom(volume)) return undefined;
  const records = deletedRecordsOf(leaks, { kind: 'claim', ...claimName }).filter(
    (each) => !isPartlyWiped(each) && !each.spec.replacedBy,
  );
  const [record, another] = records;
  if (!record) return undefined;
  if (another) return fault('EarlierDataKept', severalTimes(records), ...choices(records, operator.now, '--replace'));
  return fault(
    'EarlierDataKept',
    `An earlier claim of this name was deleted, and its data is ${describeRetention(record, operator.now)}.`,
    remedy('To swap that in', ['localvolume', 'undelete', record.metadata.name, '--replace']),
    freeSpace(record),
  );
}

const severalTimes = (records: LeakedVolume[]) =>
  `Data of this name was deleted ${records.length} times, and the newest may be a blank one that was made later.`;

function choices(records: LeakedVolume[], now: number, ...flags: string[]): Remedy[] {
  return records
    .filter((record) => !isPartlyWiped(record))
    .map((record) => {
      const { name, creationTimestamp } = record.metadata;
      const purpose = `For what was deleted ${age(creationTimestamp, now)} ago, and is ${describeRetention(record, now)}`;
      return remedy(purpose, ['localvolume', 'undelete', name, ...flags]);
    });
}

/** A sentence to follow one about a lack of room, with its leading space, or nothing. */
export function heldByDeleted(facts: Facts, poolName: string, nodeName?: string): string {
  const deleted = recordsIn(facts, poolName, nodeName).filter(isDeletedRecord);
  return deleted.length > 0 ? ` Deleted data holds ${totalSize(deleted)} there, and is never purged early.` : '';
}
