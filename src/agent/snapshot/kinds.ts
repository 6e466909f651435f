// What differs between the two things that are taken in groups: LocalSnapshots, and the temporary snapshots of a backup.
import { fails } from '../../api/conditions.ts';
import { formatVolumeID, parseVolumeID } from '../../api/identity.ts';
import type { LocalSnapshot } from '../../api/local-snapshot.ts';
import { localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { isSnapshot } from '../../api/owner.ts';
import { timeOfRequest } from '../../api/snapshot-request.ts';
import { locateVolume } from '../pool/locate.ts';
import { planStorage } from '../volume/create.ts';
import type { GroupKind } from './group.ts';
import { adviceFor, giveWay, planSnapshot, whyNotTakeNow } from './take.ts';

export const SNAPSHOTS: GroupKind<LocalSnapshot> = {
  idsOf: ({ status }) => status?.group?.memberUIDs ?? [],
  find: ({ view }, uid) =>
    view
      .owners()
      .filter(isSnapshot)
      .find(({ metadata, status }) => metadata.uid === uid && status?.group),
  plan: (context, snapshot, pool) => planSnapshot(context, snapshot, pool, pool.reading),
  askedAt: timeOfRequest,
  whyNotNow: whyNotTakeNow,
  giveWay,
  wayOn: (snapshot) => adviceFor(snapshot, 'Delete the group, and take it again under another name.'),
};

export const TEMPORARY_SNAPSHOTS: GroupKind<LocalVolume> = {
  idsOf: ({ spec }) => spec.source?.instant?.volumeNames ?? [],
  find: ({ view }, name) => view.owner({ kind: 'LocalVolume', name }) as LocalVolume | undefined,
  plan(context, volume, pool) {
    const storage = planStorage(context, volume, pool, pool.reading);
    if ('reason' in storage) return storage;
    const sourceID = volume.spec.source?.instant?.volumeID ?? '';
    return [formatVolumeID(storage), sourceID].some((volumeID) => locateVolume(pool.reading, volumeID).stored)
      ? { ...storage, kind: 'Temporary', source: parseVolumeID(sourceID), provisional: false }
      : fails('SourceNotReady', "The claim's storage is not on this node. Check its LocalVolume.");
  },
  askedAt: ({ metadata }) => metadata.creationTimestamp,
  /** The source is read live, because the cache may not show yet that it has gone to another tenant. */
  async whyNotNow({ client }, { spec }) {
    const source = await client.get(localVolumes, { name: spec.source?.volumeName ?? '' });
    const isSame =
      source?.spec.volumeID === spec.source?.instant?.volumeID &&
      source?.spec.claimRef?.namespace === spec.temporaryFor?.namespace &&
      (source?.status?.move?.stage ?? 'Copying') === 'Copying';
    return isSame ? undefined : "Its claim's volume was moved, deleted or given to another claim first.";
  },
  giveWay: ({ rightOfWay }) => rightOfWay.giveWay(),
  wayOn: () => '',
};
