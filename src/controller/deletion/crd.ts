// Deleting a CRD does not touch the objects that are being deleted already, so no watch tells of it.
import { localPools } from '../../api/local-pool.ts';
import { hasFinalizer, isDeleting } from '../../api/owner.ts';
import type { Throttle } from '../../concurrency/throttle.ts';
import type { Requeue, WorkQueue } from '../../kube/queue.ts';
import { keyOf, type KubeObject } from '../../kube/types.ts';
import type { Context } from '../context.ts';

export const CRD_POLL: Throttle = { intervalMs: 30_000, burst: 0 };

/** For as long as deletions of this kind wait, reads their CRD, and wakes them if it is being deleted. */
export async function pollCrd(
  { view, live }: Context,
  kind: string,
  queues: Record<'deletions' | 'pools', WorkQueue>,
): Promise<Requeue> {
  const objects: KubeObject[] = [...view.volumes.list(), ...view.snapshots.list(), ...view.pools.list()];
  const waiting = objects.filter((object) => object.kind === kind && isDeleting(object) && hasFinalizer(object));
  if (!waiting[0]) return undefined;
  if (await live.isCrdDeleted(waiting[0])) {
    const queue = kind === localPools.kind ? queues.pools : queues.deletions;
    for (const { metadata } of waiting) queue.add(keyOf(metadata));
  }
  return 0;
}
