// Volumes, snapshots and records, as far as their keys are concerned.
import { keyOfOwner, keyOfRecord, type DataKey } from '../../api/data-key.ts';
import type { LeakedVolume } from '../../api/leaked-volume.ts';
import type { LocalSnapshot } from '../../api/local-snapshot.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { isReleased, isVolume } from '../../api/owner.ts';
import { describeOrigin, originOf } from '../../binding/records.ts';
import { volumeSnapshotOf } from '../../binding/snapshot-content.ts';
import { keyOf } from '../../kube/types.ts';

export interface EncryptedData {
  object: LocalVolume | LocalSnapshot | LeakedVolume;
  /** As a message names it: "claim db/data-0". */
  name: string;
  key: DataKey;
}

export interface AllData {
  volumes: LocalVolume[];
  snapshots: LocalSnapshot[];
  leaks: LeakedVolume[];
}

/** Leaves out data that is being purged, which needs no key. */
export function encryptedDataIn({ volumes, snapshots, leaks }: AllData): EncryptedData[] {
  const owners = [...volumes, ...snapshots].filter((each) => !isReleased(each));
  return [
    ...owners.flatMap((object) => {
      const key = keyOfOwner(object);
      return key ? { object, name: nameOf(object), key } : [];
    }),
    ...encryptedRecords(leaks.filter(({ spec }) => spec.deletionPolicy === 'Retain')),
  ];
}

export function encryptedRecords(records: LeakedVolume[]): EncryptedData[] {
  return records.flatMap((object) => {
    const key = keyOfRecord(object);
    const origin = originOf(object);
    const of = origin ? ` (${describeOrigin(origin)})` : '';
    return key ? { object, name: `record ${object.metadata.name}${of}`, key } : [];
  });
}

function nameOf(owner: LocalVolume | LocalSnapshot): string {
  if (!isVolume(owner)) return `snapshot ${keyOf(volumeSnapshotOf(owner) ?? owner.metadata)}`;
  return owner.spec.claimRef ? `claim ${keyOf(owner.spec.claimRef)}` : `LocalVolume ${owner.metadata.name}`;
}
