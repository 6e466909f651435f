// Finds the snapshots or the deleted data that a LocalRestore names.
import { findCondition } from '../../api/conditions.ts';
import { isDeletedRecord, type LeakedVolume } from '../../api/leaked-volume.ts';
import { MAX_LISTED, type LocalRestore } from '../../api/local-restore.ts';
import type { LocalSnapshot } from '../../api/local-snapshot.ts';
import { describeDeleted, newestFirst, originOf } from '../../binding/records.ts';
import type { Plan } from '../../binding/restore/claims.ts';
import { planUndelete } from '../../binding/restore/deleted.ts';
import { Obstacle, type Inventory } from '../../binding/restore/inventory.ts';
import { planSnapshots } from '../../binding/restore/snapshots.ts';
import { keyOf } from '../../kube/types.ts';
import { sourceOfVolumeSnapshot } from '../csi/links.ts';
import type { RestoreContext } from './context.ts';

export function planFromCluster(context: RestoreContext, { spec }: LocalRestore, inventory: Inventory): Plan {
  if (spec.deleted) return planUndelete(inventory, spec.deleted, spec.replace);
  const { namespace } = inventory;
  const snapshots = [
    ...(spec.groupName ? groupOf(inventory, spec.groupName) : []),
    ...(spec.snapshotNames ?? []).map((name) => localSnapshot(context, { namespace, name })),
    ...(spec.volumeSnapshotNames ?? []).map((name) => behindVolumeSnapshot(context, { namespace, name })),
  ];
  return planSnapshots(inventory, snapshots, spec);
}

type SourceName = { namespace: string; name: string };

function localSnapshot({ view }: RestoreContext, name: SourceName): LocalSnapshot {
  const snapshot = view.snapshots.get(keyOf(name));
  if (snapshot) return snapshot;
  throw new Obstacle('SourceNotFound', `There is no LocalSnapshot ${name.name} in namespace ${name.namespace}.`);
}

function groupOf(inventory: Inventory, name: string): LocalSnapshot[] {
  const members = inventory.snapshotsInGroup(name);
  const size = members[0]?.spec.group?.size;
  if (!size) throw new Obstacle('SourceNotFound', `There is no group ${name} in namespace ${inventory.namespace}.`);
  if (members.length === size) return members;
  const advice = 'To restore only those, name them as snapshots.';
  throw new Obstacle('SourceNotFound', `Group ${name} has ${members.length} of its ${size} snapshots. ${advice}`);
}

/** A VolumeSnapshot is put back under the claim that it names. One that was bound to kept data names none. */
function behindVolumeSnapshot(context: RestoreContext, name: SourceName): LocalSnapshot {
  const volumeSnapshot = context.view.csi.volumeSnapshots.get(keyOf(name));
  const source = sourceOfVolumeSnapshot(context, name);
  if (typeof source === 'string') throw new Obstacle(volumeSnapshot ? 'SourceNotReady' : 'SourceNotFound', source);
  const { owner } = source;
  const claimName = volumeSnapshot?.spec.source.persistentVolumeClaimName ?? owner.spec.claimName;
  return { ...owner, spec: { ...owner.spec, claimName } };
}

export function listDeleted({ view }: RestoreContext, { records }: Inventory) {
  const isReachable = (record: LeakedVolume) =>
    findCondition(record, 'Reachable')?.status === 'True' && view.nodes.get(record.spec.nodeName) !== undefined;
  return newestFirst(records.filter((record) => isDeletedRecord(record) || record.spec.replacedBy))
    .slice(0, MAX_LISTED.deleted)
    .flatMap((record) => {
      const origin = originOf(record);
      return origin ? { kind: origin.kind, name: origin.name, ...describeDeleted(record, isReachable(record)) } : [];
    });
}
