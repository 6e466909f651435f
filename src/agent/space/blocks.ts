// Has a thin pool's blocks counted, and tells each snapshot and record what it takes.
import { formatVolumeID } from '../../api/identity.ts';
import type { LeakedVolume } from '../../api/leaked-volume.ts';
import type { LocalSnapshot } from '../../api/local-snapshot.ts';
import { isDeleting, isSnapshot } from '../../api/owner.ts';
import { updateStatus } from '../../kube/changes.ts';
import type { BlockUse } from '../../storage/inventory.ts';
import type { Context } from '../context.ts';
import { volumesOf, type Pool } from '../pool/pool.ts';
import { definitionOf } from '../volume/report.ts';

/** What a snapshot holds alone moves with each write to its source, so a smaller change is not reported. */
const LEAST_CHANGE = { share: 0.1, bytes: 2 ** 20 };

export async function reportBlocks({ client, view }: Context, pool: Pool): Promise<void> {
  for (const { blocks, ...stored } of volumesOf(pool.reading)) {
    if (!blocks) continue;
    const volumeID = formatVolumeID(stored);
    const snapshots = view.ownersOfStorage(volumeID).filter(isSnapshot);
    const objects: (LocalSnapshot | LeakedVolume)[] = [...snapshots, ...view.leaksOfStorage(volumeID)];
    for (const { metadata, kind } of objects.filter(({ spec }) => spec.poolName === pool.name)) {
      // Each write takes time, in which the next object may have changed.
      const object = kind === 'LocalSnapshot' ? view.owner({ ...metadata, kind }) : view.leak(metadata.name);
      const current = object as LocalSnapshot | LeakedVolume | undefined;
      if (current?.metadata.uid === metadata.uid && !isDeleting(current) && differs(current.status?.blocks, blocks))
        await updateStatus(client, definitionOf(current), current, { blocks });
    }
  }
}

function differs(reported: BlockUse | undefined, blocks: BlockUse): boolean {
  if (reported?.bookedBytes !== blocks.bookedBytes) return true;
  const change = Math.abs(blocks.exclusiveBytes - reported.exclusiveBytes);
  return change >= Math.max(reported.exclusiveBytes * LEAST_CHANGE.share, LEAST_CHANGE.bytes);
}
