import { deletionDelayMs } from '../../api/local-pool.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { Annotation } from '../../api/names.ts';
import { decideFate } from '../../binding/fate.ts';
import { ownFacts } from '../../binding/policy-facts.ts';
import type { Context } from '../context.ts';
import { asSuccessor } from '../deletion/older-copy.ts';
import { formerOwnerOf, writeRecord } from '../deletion/record.ts';

/** For how long the source is kept if its pool has no deletionDelay. */
const DEFAULT_DELAY_MS = 3_600_000;

/** Records the storage that a switched volume has left. `arrived` says that the target's agent has taken up the new one. */
export async function keepSource(context: Context, volume: LocalVolume, arrived: boolean): Promise<void> {
  const { from, fence = '' } = volume.status?.move ?? {};
  if (!from) return;
  const poolMs = deletionDelayMs(await context.live.pool(from.poolName)) || DEFAULT_DELAY_MS;
  const fate = decideFate({
    ...ownFacts(volume),
    ...(!arrived && { cause: 'TargetLost' }),
    delay: { poolMs, promisedMs: 0, published: true, genericEphemeral: false, destructionBegun: false },
  });
  const { name, uid } = volume.metadata;
  const former = {
    metadata: { name, uid, annotations: { [Annotation.fence]: fence } },
    // The claim lives on with newer data, so nothing must offer this as its deleted volume.
    storage: { ...formerOwnerOf(volume).storage, ...from, formerClaim: undefined },
    successor: asSuccessor(volume),
  };
  const record = await writeRecord(context, former, 'Moved', fate);
  const until = record.spec.purgeAfter ? `until ${record.spec.purgeAfter}` : 'until you purge it';
  const kept = `What it has left on node ${from.nodeName} is kept ${until}, as LeakedVolume ${record.metadata.name}.`;
  context.events.normal(
    volume,
    'Moved',
    `It is in pool ${volume.spec.poolName} on node ${volume.spec.nodeName}. ${kept}`,
  );
}
