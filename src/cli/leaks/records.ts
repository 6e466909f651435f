// Finds LeakedVolumes, and says what state they are in. Throughout the plugin, a "record" is a LeakedVolume.
import { findCondition } from '../../api/conditions.ts';
import { isUnattended, leakedVolumes, type LeakedVolume } from '../../api/leaked-volume.ts';
import { localSnapshots } from '../../api/local-snapshot.ts';
import { localVolumes } from '../../api/local-volume.ts';
import { Annotation } from '../../api/names.ts';
import {
  describeOwner,
  isDeleting,
  ownerOfRecord,
  servingNode,
  storageID,
  type StorageOwner,
} from '../../api/owner.ts';
import { describeBytes, toBytes } from '../../api/quantity.ts';
import { isStorageAway } from '../../api/reasons.ts';
import type { Client } from '../../kube/client.ts';
import { keyOf } from '../../kube/types.ts';
import { listReplicas } from '../shared/moves.ts';
import type { Operator } from '../shared/operator.ts';

export async function listLeaks(client: Client, nodeName?: string): Promise<LeakedVolume[]> {
  return await client.list(leakedVolumes, { fieldSelector: nodeName && `spec.nodeName=${nodeName}` });
}

export function findLeak(leaks: LeakedVolume[], name: string): LeakedVolume {
  const leak = leaks.find(({ metadata }) => metadata.name === name);
  if (leak) return leak;
  const related = leaks.filter(({ spec }) => [spec.formerOwner?.name, spec.formerClaim?.name].includes(name));
  const hint = related.map(({ metadata }) => metadata.name).join(', ');
  throw new Error(`there is no LeakedVolume ${name}${hint && `; the data of ${name} is on record as ${hint}`}`);
}

/** The owners that are not being deleted, by volume ID. */
export async function ownersByVolumeID(client: Client): Promise<Map<string | undefined, StorageOwner>> {
  const [volumes, snapshots, replicas] = await Promise.all([
    client.list(localVolumes),
    client.list(localSnapshots),
    listReplicas(client),
  ]);
  const owners = [...volumes, ...snapshots, ...replicas].filter((owner) => !isDeleting(owner));
  return new Map(owners.map((owner) => [storageID(owner), owner]));
}

export function isReachable(leak: LeakedVolume, { liveAgents }: Operator): boolean {
  return liveAgents.has(servingNode(leak)) && !isStorageAway(findCondition(leak, 'StorageReady'));
}

export function needsAttention(leak: LeakedVolume, operator: Operator): boolean {
  return isUnattended(leak, isReachable(leak, operator));
}

/** What a move has left behind has no former claim, as the claim went with the volume. */
export const claimOfRecord = ({ spec }: LeakedVolume) => spec.formerClaim ?? spec.successor?.claim;

export function describeLeak(leak: LeakedVolume): string {
  const { metadata, spec } = leak;
  const former = ownerOfRecord(leak);
  const owner = former ? `, once ${describeOwner(former)}` : '';
  const claimName = claimOfRecord(leak);
  const claim = claimName ? ` of claim ${keyOf(claimName)}` : '';
  const note = metadata.annotations?.[Annotation.acknowledged];
  const facts = [
    `${describeBytes(toBytes(spec.size))} on node ${spec.nodeName}${owner}${claim}`,
    spec.reason === 'Moved' && 'as it was before its move',
    spec.replacedBy && `as it was before the restore ${spec.replacedBy}`,
    note && `with the note "${note}"`,
  ];
  return `${metadata.name} (${facts.filter(Boolean).join(', ')})`;
}

export const totalBytes = (leaks: LeakedVolume[]) => leaks.reduce((sum, { spec }) => sum + toBytes(spec.size), 0);

export const totalSize = (leaks: LeakedVolume[]) => describeBytes(totalBytes(leaks));
