import { groupKeyOf, localSnapshots, sourceIDOf } from '../../api/local-snapshot.ts';
import { FINALIZER } from '../../api/names.ts';
import { isDeleting, isSnapshot, preparedID } from '../../api/owner.ts';
import { isUnderWay } from '../../api/reasons.ts';
import { handleOf, isOurContent, snapshotNameFor } from '../../binding/snapshot-content.ts';
import { addFinalizer } from '../../kube/changes.ts';
import type { Requeue } from '../../kube/queue.ts';
import { keyOf } from '../../kube/types.ts';
import { deleteIfUnused } from '../csi/release.ts';
import type { Manager } from '../manager.ts';
import { onKeptDataChange } from '../space/kept-data.ts';
import { report, reportHealth } from '../volume/status.ts';
import { addAll, watchOwners } from '../watches.ts';
import { inheritKey, noteNamespace, pin, type SnapshotContext } from './pin.ts';

export function setUpSnapshots(manager: Manager): void {
  const { role, ownerLock } = manager;
  const { view } = manager.context;
  const context = { ...manager.context, snapshotsInGroup: view.snapshots.index(groupKeyOf) };
  const queue = role.queue('snapshots', 4, (key) => ownerLock.run(key, () => reconcileSnapshot(context, key)));

  watchOwners(context, queue, (owner) => isSnapshot(owner) && !isDeleting(owner));
  view.snapshots.onChange((snapshot) => addAll(queue, context.snapshotsInGroup(groupKeyOf(snapshot) ?? '')));
  view.namespaces.onChange(({ metadata }) => addAll(queue, view.snapshotsOfTenant(metadata.name)));
  onKeptDataChange(context, (namespace) =>
    addAll(
      queue,
      view.snapshotsOfTenant(namespace).filter(({ spec }) => !spec.poolName),
    ),
  );
  view.records.onChange(({ spec }) => addAll(queue, view.ownersOfStorage(spec.volumeID).filter(isSnapshot)));
  view.csi.contents.onChange((content) => {
    if (!isOurContent(content)) return;
    addAll(queue, view.ownersOfStorage(handleOf(content) ?? ''));
    queue.add(keyOf({ namespace: view.namespace, name: snapshotNameFor(content) }));
  });
}

/** No change of the snapshot tells when a passing wait has ended, or has lasted too long. */
const RECHECK_MS = 1000;

/** Pins a LocalSnapshot to its claim's storage, and reports on it. */
async function reconcileSnapshot(context: SnapshotContext, key: string): Promise<Requeue> {
  const cached = context.view.snapshots.get(key);
  if (!cached || isDeleting(cached) || (await deleteIfUnused(context, cached))) return;
  const isPinned = Boolean(cached.spec.volumeID) || sourceIDOf(cached) !== undefined;
  const pinned = isPinned ? cached : await pin(context, cached);
  if ('reason' in pinned) {
    await report(context, cached, 'Pending', { Ready: pinned });
    return isUnderWay(pinned) ? RECHECK_MS : undefined;
  }
  // The key comes first: with the finalizer the agent attaches the storage, and its record goes.
  const keyed = await inheritKey(context, await noteNamespace(context, pinned));
  const snapshot = await addFinalizer(context.client, localSnapshots, keyed, FINALIZER);
  const volumeID = snapshot.spec.volumeID ? undefined : preparedID(snapshot);
  await reportHealth(
    context,
    volumeID ? await context.client.patch(localSnapshots, snapshot, { spec: { volumeID } }) : snapshot,
  );
  return undefined;
}
