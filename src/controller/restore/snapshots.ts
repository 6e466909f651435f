// After the commit, brings deleted snapshots back.
import { fails, findCondition } from '../../api/conditions.ts';
import { derivedName } from '../../api/identity.ts';
import { isDeletedRecord, type LeakedVolume } from '../../api/leaked-volume.ts';
import type { LocalRestore, UndeletedSnapshot } from '../../api/local-restore.ts';
import { localSnapshots } from '../../api/local-snapshot.ts';
import { PROVISIONER } from '../../api/names.ts';
import { isDeleting, isSnapshot } from '../../api/owner.ts';
import { snapshotContents, volumeSnapshots } from '../../kube/csi-types.ts';
import { keyOf, type ObjectName } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { COMMITTED, waitingFor, type Outcome } from './outcome.ts';

const BINDING = fails('Restoring', 'The snapshot controller has yet to bind a VolumeSnapshot.');

const policyOf = (record: LeakedVolume) => (isDeletedRecord(record) ? ('Delete' as const) : ('Retain' as const));

export async function undeleteSnapshot(
  context: Context,
  restore: LocalRestore,
  entry: UndeletedSnapshot,
): Promise<Outcome> {
  const { view, settings } = context;
  const metadata = { namespace: restore.metadata.namespace ?? '', name: entry.name };
  const record = view.records.get(entry.recordName);
  const owner = view.ownersOfStorage(entry.volumeID).find((each) => isSnapshot(each) && !isDeleting(each));
  const home = owner?.metadata.namespace ?? record?.spec.formerOwner?.namespace;
  // The storage of a VolumeSnapshot belongs to a LocalSnapshot in the operator's namespace.
  if (home === settings.namespace && home !== metadata.namespace)
    return undeleteVolumeSnapshot(context, metadata, owner ? undefined : record);
  if (owner) return findCondition(owner, 'Ready')?.status === 'True' ? 'Done' : waitingFor(entry.name, owner);
  return createSnapshot(context, metadata, entry, record);
}

async function createSnapshot(
  { client, view }: Context,
  metadata: Required<ObjectName>,
  entry: UndeletedSnapshot,
  record: LeakedVolume | undefined,
): Promise<Outcome> {
  const present = view.snapshots.get(keyOf(metadata));
  if (present)
    return present.spec.volumeID === entry.volumeID && !isDeleting(present) ? waitingFor(entry.name, present) : 'Gone';
  if (!record) return 'Gone';
  const { nodeName, poolName, volumeID, formerClaim } = record.spec;
  const spec = { claimName: formerClaim?.name ?? entry.name, nodeName, poolName, volumeID };
  await client.create(localSnapshots, { metadata, spec: { ...spec, deletionPolicy: policyOf(record) } });
  return COMMITTED;
}

/** The controller attaches the storage to any content that names its handle. Without a `record`, it has done so. */
async function undeleteVolumeSnapshot({ client }: Context, metadata: Required<ObjectName>, record?: LeakedVolume) {
  const present = await client.get(volumeSnapshots, metadata);
  if (!record) return present?.status?.readyToUse ? 'Done' : present ? BINDING : 'Gone';
  const name = derivedName(`undeleted-${metadata.name}`, record.metadata.uid);
  if (present && present.spec.source.volumeSnapshotContentName !== name) return 'Gone';
  // The content goes last, since the record goes with it.
  if (!present)
    await client.create(volumeSnapshots, { metadata, spec: { source: { volumeSnapshotContentName: name } } });
  const { volumeID: snapshotHandle, volumeMode: sourceVolumeMode } = record.spec;
  const spec = { driver: PROVISIONER, source: { snapshotHandle }, sourceVolumeMode, volumeSnapshotRef: metadata };
  if (!(await client.get(snapshotContents, { name })))
    await client.create(snapshotContents, { metadata: { name }, spec: { ...spec, deletionPolicy: policyOf(record) } });
  return BINDING;
}
