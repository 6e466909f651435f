// Puts the storage that a switched volume has left on record.
import { isAcknowledged } from '../../api/leaked-volume.ts';
import { localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { Annotation } from '../../api/names.ts';
import { refOf } from '../../api/owner.ts';
import type { RestoreSwitch, VolumeMove } from '../../api/volume-move.ts';
import { decideFate, type Fate } from '../../binding/fate.ts';
import type { Context } from '../context.ts';
import { moveSourceFacts } from '../deletion/fate-facts.ts';
import { asSuccessor } from '../record/older-copy.ts';
import { formerOwnerOf, writeRecord } from '../record/write.ts';

/** Returns the volume as it is afterwards. */
export async function keepFormerStorage(context: Context, volume: LocalVolume): Promise<LocalVolume> {
  const move = volume.status?.move;
  if (!move) return volume;
  const fate = decideFate(moveSourceFacts(volume, await context.live.pool(move.from.poolName)));
  const replaced = move.restore?.replaced;
  const record = await (replaced
    ? keepReplaced(context, volume, { ...move, replaced }, fate)
    : keepSource(context, volume, move, fate));
  const until = record.spec.purgeAfter ? `until ${record.spec.purgeAfter}` : 'until you purge it';
  const place = `It is in pool ${volume.spec.poolName} on node ${volume.spec.nodeName}.`;
  const former = replaced ? 'What it held before' : `What it has left on node ${move.from.nodeName}`;
  const kept = `${former} is kept ${until}, as LeakedVolume ${record.metadata.name}.`;
  context.events.normal(volume, replaced ? 'Restored' : 'Moved', `${place} ${kept}`);

  // An administrator who abandoned the volume gave up the data that it had then, and the record has taken that over.
  if (!replaced || !isAcknowledged(volume)) return volume;
  return context.client.patch(localVolumes, volume, { metadata: { annotations: { [Annotation.acknowledged]: null } } });
}

function keepSource(context: Context, volume: LocalVolume, { from, fence = '' }: VolumeMove, fate: Fate) {
  const former = {
    owner: refOf(volume),
    annotations: { [Annotation.fence]: fence },
    // The claim lives on with newer data, so nothing must offer this as its deleted volume.
    storage: { ...formerOwnerOf(volume).storage, ...from, formerClaim: undefined, namespaceUID: undefined },
    successor: asSuccessor(volume),
  };
  return writeRecord(context, former, 'Moved', fate);
}

type Replacement = VolumeMove & { replaced: NonNullable<RestoreSwitch['replaced']> };

/** The volume describes its new data by now, so the record takes what differs from what the restore has saved. */
function keepReplaced(context: Context, volume: LocalVolume, { name, from, fence, replaced }: Replacement, fate: Fate) {
  const { owner, annotations, storage, templates } = formerOwnerOf(volume);
  const { reason, size, disk, diskID, mountOptions, secretRef, keyFingerprint } = replaced;
  const publishing = storage.publishing && { ...storage.publishing, encryption: secretRef && { secretRef } };
  const former = {
    owner,
    annotations: { ...annotations, ...(fence && reason !== 'StorageMissing' && { [Annotation.fence]: fence }) },
    storage: { ...storage, ...from, size, mountOptions, diskID, keyFingerprint, publishing, replacedBy: name },
    templates: {
      ...templates,
      volumeTemplate: templates?.volumeTemplate && { ...templates.volumeTemplate, disk, mountOptions },
    },
  };
  return writeRecord(context, former, reason === 'Deleted' && fate.action === 'Keep' ? 'Retained' : reason, fate);
}
