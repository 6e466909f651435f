// The plugin of version 0.2.0 restored by itself: it reserved a volume for the claim's name, deleted the claim and made it
// again, and kept its progress in annotations. This ends such a swap if the plugin was interrupted.
import * as z from 'zod';
import { deletionPolicy } from '../../api/fields.ts';
import { claimTemplate } from '../../api/leaked-volume.ts';
import { localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { Annotation, GROUP } from '../../api/names.ts';
import { isDeleting, isReleased } from '../../api/owner.ts';
import { toBytes } from '../../api/quantity.ts';
import { readStoredJSON } from '../../api/stored-json.ts';
import { seenClaimUID } from '../../binding/claims.ts';
import { readNote, writeNotes } from '../../binding/policy-notes.ts';
import { markedPolicy } from '../../binding/replace.ts';
import { claimKeysOf } from '../../kube/objects.ts';
import type { Requeue } from '../../kube/queue.ts';
import { claims, keyOf, persistentVolumes, pods, type Claim } from '../../kube/types.ts';
import type { Context } from '../context.ts';

/** On the incoming volume, until the swap has finished: the journal, as JSON. */
const JOURNAL = `${GROUP}/swapping`;
/** On the outgoing volume, once that is set to be kept: the UID of the incoming one. */
const REPLACED_BY = `${GROUP}/replaced-by`;
const POLL_MS = 1000;

const journalSchema = z.object({
  /** The incoming volumes of the same run, this one included. */
  together: z.array(z.string()),
  claim: claimTemplate,
  /** The policies to end with. Until then the volume and its PV are Retain. */
  policy: z.object({ deletionPolicy, reclaimPolicy: deletionPolicy, followsPolicy: z.boolean() }),
});

type Journal = z.output<typeof journalSchema>;

export function readJournal(volume: LocalVolume): Journal | undefined {
  return isDeleting(volume) ? undefined : readStoredJSON(journalSchema, volume.metadata.annotations?.[JOURNAL]);
}

export async function endSwap(context: Context, name: string): Promise<Requeue> {
  const { client, view } = context;
  const volume = view.volumes.get(name);
  const [journal, claimRef] = [volume && readJournal(volume), volume?.spec.claimRef];
  if (!volume || !journal || !claimRef) return undefined;
  const claim = await client.get(claims, claimRef);
  if (!claim) await createClaim(context, volume, journal);
  else if (isDeleting(claim) || (claim.spec.volumeName ?? name) !== name)
    await displace(context, volume, journal, claim);
  else if (seenClaimUID(volume) === claim.metadata.uid) await finish(context, volume, journal, claim);
  else await makeFit(context, volume, claim);
  return POLL_MS;
}

/** The volumes that this one replaces, and whose data the plugin has set to be kept. */
function outgoingOf({ view }: Context, { metadata, spec }: LocalVolume): LocalVolume[] {
  return view.volumesForClaim(keyOf(spec.claimRef ?? metadata)).filter((other) => {
    const isKept = other.spec.deletionPolicy === 'Retain' || readNote(other, 'deletionDelay') !== null;
    return other.metadata.annotations?.[REPLACED_BY] === metadata.uid && isKept && !isReleased(other);
  });
}

/**
 * The plugin deleted no claim before all of the run's present data was set to be kept. If it had not got that far, the
 * pods still run on their own data, so the swap is called off.
 */
async function displace(context: Context, volume: LocalVolume, { together }: Journal, claim: Claim): Promise<void> {
  const { client, events, view } = context;
  const mayGoOn = (incoming: LocalVolume | undefined) => {
    if (!incoming || isDeleting(incoming)) return false;
    const own = incoming === volume ? claim : view.claims.get(keyOf(incoming.spec.claimRef ?? incoming.metadata));
    const { volumeName = incoming.metadata.name } = own?.spec ?? {};
    return [incoming, ...outgoingOf(context, incoming)].some(({ metadata }) => metadata.name === volumeName);
  };
  if (!isDeleting(claim) && ![volume, ...together.map((name) => view.volumes.get(name))].every(mayGoOn)) {
    await client.delete(localVolumes, await client.patch(localVolumes, volume, { spec: { deletionPolicy: 'Retain' } }));
    const cause = 'An earlier release began to restore this claim, and was interrupted before it took anything away.';
    return events.warn(
      claim,
      'Cancelled',
      `${cause} That is called off, and the data that it had made ready is on record.`,
    );
  }
  // The pods are listed before the claim is deleted or checked, so that none can belong to a new claim of the same name.
  const all = await client.list(pods, { namespace: claim.metadata.namespace });
  const live = isDeleting(claim) ? await client.get(claims, claim.metadata) : await client.delete(claims, claim);
  if (live?.metadata.uid !== claim.metadata.uid) return;
  for (const pod of all.filter((each) => each.spec.nodeName && claimKeysOf(each).includes(keyOf(claim.metadata))))
    if (!isDeleting(pod)) await client.delete(pods, pod);
}

async function createClaim({ client }: Context, { metadata, spec, status }: LocalVolume, journal: Journal) {
  const { accessModes, volumeMode, storageClassName, claimRef } = spec;
  const capacity = status?.capacity ?? spec.size;
  const { size = capacity, labels, annotations } = journal.claim;
  const resources = { requests: { storage: String(toBytes(size) < toBytes(capacity) ? size : capacity) } };
  await client.create(claims, {
    metadata: { namespace: claimRef?.namespace, name: claimRef?.name, labels, annotations },
    spec: { volumeName: metadata.name, accessModes, volumeMode, storageClassName, resources },
  });
}

/** A StatefulSet's claim may ask for more than the volume has, or follow one that came and went unbound. */
async function makeFit({ client }: Context, volume: LocalVolume, { metadata: { uid }, spec }: Claim): Promise<void> {
  const size = spec.resources?.requests?.storage ?? 0;
  const changes = {
    ...(toBytes(size) > Math.max(toBytes(volume.spec.size), toBytes(volume.status?.capacity ?? 0)) && { size }),
    ...((volume.spec.claimRef?.uid ?? uid) !== uid && { claimRef: { uid } }),
  };
  if (Object.keys(changes).length > 0) await client.patch(localVolumes, volume, { spec: changes });
}

/** The PV is marked when it is set to Delete. A Retain on a marked PV is a user's, and stays. */
async function finish(context: Context, volume: LocalVolume, { claim: former, policy }: Journal, claim: Claim) {
  const { client } = context;
  // A claim that a StatefulSet made lacks what was added to the old one by hand.
  const labels = { ...former.labels, ...claim.metadata.labels };
  const annotations = { ...former.annotations, ...claim.metadata.annotations };
  await client.patch(claims, claim, { metadata: { labels, annotations } });
  for (const outgoing of outgoingOf(context, volume))
    if (!isDeleting(outgoing)) await client.delete(localVolumes, outgoing);

  const pv = await client.get(persistentVolumes, volume.metadata);
  if (!pv) return;
  const isMarked = pv.metadata.annotations?.[Annotation.reclaimable] !== undefined;
  const isOverruled = isMarked && pv.spec.persistentVolumeReclaimPolicy === 'Retain';
  const { deletionPolicy, reclaimPolicy } = isOverruled
    ? ({ deletionPolicy: 'Retain', reclaimPolicy: 'Retain' } as const)
    : policy;
  if (reclaimPolicy === 'Delete' && !isMarked) await client.patch(persistentVolumes, pv, markedPolicy('Delete'));
  const notes = policy.followsPolicy && writeNotes(volume, { reclaimPolicySeen: reclaimPolicy });
  await client.patch(localVolumes, volume, {
    metadata: { annotations: { ...notes, [JOURNAL]: null } },
    spec: { deletionPolicy },
  });
}
