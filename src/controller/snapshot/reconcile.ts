import { localSnapshots } from '../../api/local-snapshot.ts';
import { FINALIZER } from '../../api/names.ts';
import { isDeleting, preparedID } from '../../api/owner.ts';
import { addFinalizer } from '../../kube/changes.ts';
import type { Context } from '../context.ts';
import { deleteIfUnused } from '../csi/release.ts';
import { report, reportHealth } from '../volume/status.ts';
import { inheritKey } from './key.ts';
import { pin } from './pin.ts';

/** Pins a LocalSnapshot to its claim's storage, and reports on it. */
export async function reconcileSnapshot(context: Context, key: string): Promise<void> {
  const cached = context.view.snapshots.get(key);
  if (!cached || isDeleting(cached) || (await deleteIfUnused(context, cached))) return;
  const isPinned = cached.spec.volumeID || (cached.status?.sourceVolumeID ?? cached.status?.group);
  const pinned = isPinned ? cached : await pin(context, cached);
  if ('reason' in pinned) {
    await report(context, cached, 'Pending', { Ready: pinned });
    return;
  }
  // The key comes first: with the finalizer the agent attaches the storage, and its record goes.
  const snapshot = await addFinalizer(context.client, localSnapshots, await inheritKey(context, pinned), FINALIZER);
  const volumeID = snapshot.spec.volumeID ? undefined : preparedID(snapshot);
  await reportHealth(
    context,
    volumeID ? await context.client.patch(localSnapshots, snapshot, { spec: { volumeID } }) : snapshot,
  );
}
