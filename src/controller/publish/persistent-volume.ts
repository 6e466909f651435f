// Creates a volume's PersistentVolume, and says what stands in the way of that.
import * as z from 'zod';
import { fails, type Finding } from '../../api/conditions.ts';
import { isShared, poolRefusal } from '../../api/local-pool.ts';
import { hasSwitched, isWithheld, localVolumes, type ClaimRef, type LocalVolume } from '../../api/local-volume.ts';
import { Annotation, FINALIZER, KubernetesAnnotation, Label, PROVISIONER } from '../../api/names.ts';
import { isDeleting, preparedID } from '../../api/owner.ts';
import { readStoredJSON } from '../../api/stored-json.ts';
import { MAX_SAVED_METADATA } from '../../api/volume-move.ts';
import { formatVolumeAnnotation } from '../../binding/annotation.ts';
import { seenReclaimPolicy } from '../../binding/policy-facts.ts';
import { writeNotes } from '../../binding/policy-notes.ts';
import type { Draft } from '../../kube/client.ts';
import { ApiError, isConflict } from '../../kube/errors.ts';
import { keyOf, persistentVolumes, type Node, type PersistentVolume } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { csiPublisher, localPublisher, publisherOf, REPUBLISH_ADVICE } from './publishers.ts';

/**
 * Creates the PV of a fully prepared volume. A PV made from a stale cache could offer storage whose destruction has
 * been approved. So unless this pass has just written the volume, it is read again, and nothing is made if it has
 * changed.
 */
export async function createPersistentVolume(context: Context, volume: LocalVolume, justWritten: boolean) {
  const { client, uncreatedPVs } = context;
  // Only a volume that was just written is known to have no PV. Another controller may have published a cached one.
  if (justWritten) uncreatedPVs.add(volume);
  const live = justWritten ? volume : await client.get(localVolumes, volume.metadata);
  if (live?.metadata.uid !== volume.metadata.uid || live.metadata.generation !== volume.metadata.generation) return;
  if (isWithheld(live)) return;
  // The Node or its label may have gone while this pass waited, and a PV's affinity can never be corrected.
  if (!inSharedPool(context, volume) && topologyValue(context, volume.spec.nodeName) === undefined) return;
  uncreatedPVs.delete(volume);
  try {
    return await client.create(persistentVolumes, draftOf(context, volume));
  } catch (error) {
    // After any other failure, the PV may exist.
    if (error instanceof ApiError && error.code < 500 && !isConflict(error)) uncreatedPVs.add(volume);
    throw error;
  }
}

export function isPublishable(context: Context, volume: LocalVolume): boolean {
  const placed = volume.status?.servedBy ?? context.view.nodes.get(volume.spec.nodeName);
  return Boolean(preparedID(volume) && placed) && !placementObstacle(context, volume);
}

/**
 * Drops the volume's notes on a former PV. Call it before a PV is created, whose policy the controller may then miss.
 */
export async function beginPublishing({ client }: Context, volume: LocalVolume): Promise<LocalVolume> {
  // A PV that was withdrawn to be replaced comes back with the policy that it had.
  const isReplacing = volume.status?.move ?? volume.status?.savedMetadata;
  const annotations = writeNotes(volume, { unpublished: false, ...(!isReplacing && { reclaimable: false }) });
  if (Object.keys(annotations).length === 0) return volume;
  return client.patch(localVolumes, volume, { metadata: { annotations } });
}

function draftOf(context: Context, volume: LocalVolume): Draft<PersistentVolume> {
  const { metadata, spec, status } = volume;
  const hostname = topologyValue(context, spec.nodeName);
  // Deleting the claim deletes the data only if the class or the former PV said so, and the volume still does.
  const reclaimed = seenReclaimPolicy(volume) === 'Delete' && spec.deletionPolicy === 'Delete';
  const saved = savedOfPV(volume);
  const onNode = { key: context.settings.topologyKey, operator: 'In', values: [hostname ?? ''] };
  return {
    metadata: {
      name: metadata.name,
      finalizers: [FINALIZER],
      labels: saved.labels,
      annotations: {
        ...saved.annotations,
        // Tells Kubernetes that the PV is ours to delete once its claim is gone.
        [KubernetesAnnotation.provisionedBy]: PROVISIONER,
        [Annotation.volume]: formatVolumeAnnotation(volume),
      },
    },
    spec: {
      // A copy may be larger than its source, and the filesystem then has to grow as for any larger volume.
      capacity: saved.capacity ?? { storage: status?.capacity ?? '' },
      accessModes: writableFirst(spec.accessModes),
      volumeMode: spec.volumeMode,
      storageClassName: spec.storageClassName,
      mountOptions: saved.mountOptions ?? spec.mountOptions,
      persistentVolumeReclaimPolicy: reclaimed ? 'Delete' : 'Retain',
      claimRef: spec.claimRef && completeClaimRef(context, spec.claimRef, metadata.name),
      ...publisherOf(volume).source(volume, context.view.pools.get(spec.poolName)),
      nodeAffinity: {
        required: { nodeSelectorTerms: [{ matchExpressions: [inSharedPool(context, volume) ? ANY_NODE : onNode] }] },
      },
    },
  };
}

/**
 * The kubelet tells a CSI plugin only the first of a PersistentVolume's access modes. So ReadOnlyMany comes last, and
 * makes a volume read-only only if it has no other.
 */
export function writableFirst<Mode extends string>(modes: Mode[]): Mode[] {
  return modes.toSorted((first, second) => Number(first === 'ReadOnlyMany') - Number(second === 'ReadOnlyMany'));
}

const texts = z.record(z.string(), z.string()).optional();

const savedSchema = z.object({
  labels: texts,
  annotations: texts,
  capacity: texts,
  mountOptions: z.array(z.string()).optional(),
});

/** Returns what the volume's next PV takes over from the one that was withdrawn. */
function savedOfPV(volume: LocalVolume): z.output<typeof savedSchema> {
  const { move, savedMetadata } = volume.status ?? {};
  const saved = readStoredJSON(savedSchema, move?.savedMetadata ?? savedMetadata) ?? {};
  if (!move?.restore || !hasSwitched(volume)) return saved;
  // Restored data has a size of its own. Kubernetes gives that to the claim, which then grows as after any request.
  const entries = Object.entries(saved.annotations ?? {});
  const annotations = Object.fromEntries(entries.filter(([key]) => key !== KubernetesAnnotation.preResizeCapacity));
  const mountOptions = move.restore.incoming?.mountOptions ? undefined : saved.mountOptions;
  return { labels: saved.labels, annotations, mountOptions };
}

/** Returns the text from which `savedOfPV` reads. Labels and annotations are left out if they are too large. */
export function formatSaved({ metadata, spec: { capacity, mountOptions } }: PersistentVolume): string {
  const annotations = { ...metadata.annotations, [Annotation.volume]: undefined };
  const whole = JSON.stringify({ labels: metadata.labels, annotations, capacity, mountOptions });
  return whole.length <= MAX_SAVED_METADATA ? whole : JSON.stringify({ capacity, mountOptions });
}

/** The API server demands an affinity of every `local` PV, so a shared volume gets one that all nodes meet. */
const ANY_NODE = { key: Label.never, operator: 'DoesNotExist' };

function inSharedPool({ view }: Context, volume: LocalVolume): boolean {
  return volume.status?.servedBy !== undefined || isShared(view.pools.get(volume.spec.poolName));
}

/** The value of the label by which PVs find the node. It often differs from the Node's name. */
export function topologyValue({ view, settings }: Context, nodeName: string): string | undefined {
  return view.nodes.get(nodeName)?.metadata.labels?.[settings.topologyKey];
}

/** A PV's claimRef, with the UID whenever the claim is known: a kubelet may read a PV only through such a reference. */
export function completeClaimRef({ view }: Context, ref: ClaimRef, volumeName: string) {
  const claim = view.claims.get(keyOf(ref));
  const usable = claim && !isDeleting(claim) && (claim.spec.volumeName ?? volumeName) === volumeName;
  const uid = ref.uid ?? (usable ? claim.metadata.uid : undefined);
  return { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace: ref.namespace, name: ref.name, uid };
}

/** Why no PV can be made for this volume, or why pods cannot reach it through the one that it has. */
export function placementObstacle(context: Context, volume: LocalVolume, pv?: PersistentVolume): Finding | undefined {
  const publisher = pv?.spec.csi ? csiPublisher : localPublisher;
  const obstacle = formObstacle(context, volume) ?? (pv && publisher.sourceObstacle(volume, pv));
  if (obstacle) return obstacle;
  const node = context.view.nodes.get(volume.spec.nodeName);
  if (!node || inSharedPool(context, volume)) return undefined;
  const required = pv?.spec.nodeAffinity?.required?.nodeSelectorTerms[0]?.matchExpressions?.[0];
  return labelObstacle(node, required ?? { key: context.settings.topologyKey });
}

/** Says why the storage cannot be published in the form that the spec asks for, if it cannot. */
function formObstacle({ view }: Context, { spec, status }: LocalVolume): Finding | undefined {
  if (Boolean(spec.encryption) !== Boolean(status?.encrypted)) {
    const message = spec.encryption
      ? 'Its storage is not encrypted, and cannot be made so. Remove spec.encryption, or copy the data into a new volume.'
      : 'Its storage is encrypted. Set spec.publish to CSI, and name its Secret in spec.encryption.secretRef.';
    return fails('EncryptionMismatch', message);
  }
  const pool = view.pools.get(spec.poolName);
  if (spec.publish !== 'CSI') return undefined;
  if (!pool) return fails('PoolNotFound', `LocalPool ${spec.poolName} does not exist. Create it.`);
  const refusal = poolRefusal(pool, { ...spec, source: undefined });
  return refusal ? fails('Unsupported', refusal) : undefined;
}

function labelObstacle({ metadata }: Node, { key, values }: { key: string; values?: string[] }): Finding | undefined {
  const value = metadata.labels?.[key];
  if (value === undefined) {
    return fails('TopologyLabelMissing', `Node ${metadata.name} has no label ${key}, by which pods find it. Add it.`);
  }
  if (!values || values.includes(value)) return undefined;
  const cause = `The PV asks for ${key}=${values.join()}, but Node ${metadata.name} has ${value}.`;
  return fails('AffinityMismatch', `${cause} Restore the label. ${REPUBLISH_ADVICE}`);
}
