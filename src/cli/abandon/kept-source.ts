// A move keeps its source for a while. If the volume's new node dies, that source can take the volume's place.
import { findCondition } from '../../api/conditions.ts';
import { age } from '../../api/duration.ts';
import { derivedName, leakName } from '../../api/identity.ts';
import { successorOf, type LeakedVolume } from '../../api/leaked-volume.ts';
import { hasSwitched, type LocalVolume } from '../../api/local-volume.ts';
import { publishingOf } from '../../api/publishing.ts';
import { hasReason, isStorageLost } from '../../api/reasons.ts';
import { newestFirst } from '../../binding/records.ts';
import type { Draft } from '../../kube/client.ts';
import type { Operator } from '../shared/operator.ts';

export interface KeptSource {
  place: Pick<LocalVolume['spec'], 'nodeName' | 'poolName' | 'size'> & { volumeID: string };
  /** The name of its LeakedVolume. If the move is stuck in its switch, that is created only when the volume is deleted. */
  recordName: string;
  /** When the volume left this storage. Undefined if the move is stuck in its switch: the source then has every write. */
  leftAt?: string;
  /** The storage is not a source, but the verified copy of a failed move, which serves just as well. */
  isCopy?: boolean;
  record?: LeakedVolume;
}

/** Returns the newest of the volume's kept sources that a live agent can attach. */
export function keptSourceOf(
  volume: LocalVolume,
  records: LeakedVolume[],
  { liveAgents }: Pick<Operator, 'liveAgents'>,
): KeptSource | undefined {
  const from = hasSwitched(volume) ? volume.status?.move?.from : undefined;
  if (from && liveAgents.has(from.nodeName))
    return { place: { ...from, size: volume.spec.size }, recordName: leakName(from.nodeName, from.volumeID) };
  const isOwn = (record: LeakedVolume) => {
    const successor = successorOf(record);
    // The volume may have gone to another tenant since its move, who must not get the former one's data.
    if (successor?.claim && successor.claim.namespace !== volume.spec.claimRef?.namespace) return false;
    return successor && (successor.uid === volume.metadata.uid || successor.volumeID === volume.spec.volumeID);
  };
  const reachable = records.filter(({ spec }) => liveAgents.has(spec.nodeName));
  const [record] = newestFirst(reachable.filter((each) => isOwn(each) && isAttachable(each)));
  return record && sourceIn(record);
}

export function sourceIn(record: LeakedVolume): KeptSource {
  const { metadata, spec } = record;
  const { nodeName, poolName, volumeID, size, reason } = spec;
  return {
    record,
    place: { nodeName, poolName, volumeID, size },
    recordName: metadata.name,
    leftAt: metadata.creationTimestamp,
    isCopy: reason !== 'Moved',
  };
}

/** The copy of a failed move may be torn, unless its agent reports it as ready. */
export function isAttachable(record: LeakedVolume): boolean {
  const storageReady = findCondition(record, 'StorageReady');
  const isDamaged = isStorageLost(storageReady) || hasReason(storageReady, 'Destroying', 'PartlyDestroyed');
  return record.spec.reason === 'Moved' ? !isDamaged : storageReady?.status === 'True';
}

/** Completes "Node a keeps …". */
export function describeKeptSource({ leftAt, isCopy }: KeptSource, now: number): string {
  if (!leftAt) return 'the data as it was at the switch, which no pod has written to since';
  if (isCopy) return `the data as a failed move had verified it, at least ${age(leftAt, now)} ago`;
  return `the data as it was when it moved, ${age(leftAt, now)} ago`;
}

/** Returns the kubectl arguments that give the kept source to a new claim, and leave the volume's own claim alone. */
export function recoverBeside({ recordName }: KeptSource, claim?: { namespace: string; name: string }): string[] {
  const target = claim ? [`${claim.name}-kept`, '-n', claim.namespace] : ['kept'];
  return ['localvolume', 'leaks', 'recover', recordName, '--name', recordName, '--create-claim', '--claim', ...target];
}

export function fallbackName({ metadata: { name }, spec }: LocalVolume): string {
  return derivedName(`${name}-kept`, name, spec.volumeID ?? '');
}

/**
 * Drafts the fallback: the volume that takes the lost volume's place, with its kept source as storage. It is reserved
 * for the claim's name, so that the next claim of that name binds to it and is not given an empty volume.
 */
export function fallbackVolume(volume: LocalVolume, { place }: KeptSource): Draft<LocalVolume> {
  const { volumeMode, accessModes, storageClassName, fsType, mountOptions, claimRef } = volume.spec;
  return {
    metadata: { name: fallbackName(volume) },
    spec: {
      ...{ volumeMode, accessModes, storageClassName, fsType, mountOptions },
      ...publishingOf(volume.spec),
      ...place,
      claimRef: claimRef && { namespace: claimRef.namespace, name: claimRef.name },
      deletionPolicy: 'Retain',
    },
  };
}
