// Ties a new LocalSnapshot to the storage that it is to be taken of.
import { fails, type Finding } from '../../api/conditions.ts';
import { poolRefusal } from '../../api/local-pool.ts';
import { groupKeyOf, localSnapshots, type LocalSnapshot } from '../../api/local-snapshot.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { Annotation } from '../../api/names.ts';
import { isVolume } from '../../api/owner.ts';
import { updateStatus } from '../../kube/changes.ts';
import type { Context } from '../context.ts';
import { servesContent } from '../csi/links.ts';
import { volumeOfClaim } from '../provisioner/source.ts';

/** The source goes into the status, which tenants cannot write, so an agent copies only what the claim really holds. */
export async function pin(context: Context, snapshot: LocalSnapshot): Promise<LocalSnapshot | Finding> {
  const { client } = context;
  const volume = sourceOf(context, snapshot);
  if ('reason' in volume) return volume;
  const { nodeName, poolName, volumeID: sourceVolumeID = '' } = volume.spec;
  const memberUIDs = snapshot.spec.group ? membersOf(context, snapshot, nodeName) : undefined;
  if (memberUIDs && 'reason' in memberUIDs) return memberUIDs;
  const placed = await client.patch(localSnapshots, snapshot, { spec: { nodeName, poolName } });
  const status = memberUIDs ? { group: { sourceVolumeID, memberUIDs } } : { sourceVolumeID };
  const key = { encryption: volume.spec.encryption, keyFingerprint: volume.status?.keyFingerprint };
  return updateStatus(client, localSnapshots, placed, { ...status, ...key });
}

function sourceOf(context: Context, snapshot: LocalSnapshot): LocalVolume | Finding {
  const { view } = context;
  const { metadata, spec } = snapshot;
  const sourceID = metadata.annotations?.[Annotation.sourceVolumeID] ?? '';
  const volume = servesContent(context, snapshot)
    ? (view.ownersOfStorage(sourceID).find(isVolume) ?? `No LocalVolume has the storage ${sourceID}.`)
    : volumeOfClaim(context, { namespace: metadata.namespace, name: spec.claimName });
  if (typeof volume === 'string') return fails('SourceNotReady', volume);
  const { nodeName, poolName, volumeMode } = volume.spec;
  const pool = view.pools.get(poolName);
  const refusal = pool && poolRefusal(pool, { accessModes: [], volumeMode, source: {} });
  if (refusal) return fails('Unsupported', refusal);
  if ((spec.nodeName ?? nodeName) === nodeName && (spec.poolName ?? poolName) === poolName) return volume;
  const advice = 'Create the snapshot again without nodeName and poolName.';
  return fails('SourceElsewhere', `The claim is in pool ${poolName} on node ${nodeName}. ${advice}`);
}

/** Returns the UIDs of the snapshot's group, once all of it can be taken. */
function membersOf(context: Context, snapshot: LocalSnapshot, nodeName: string): string[] | Finding {
  const { name = '', size = 0 } = snapshot.spec.group ?? {};
  const members = context.view.snapshotsInGroup(groupKeyOf(snapshot) ?? '');
  const settled = members.map(({ status }) => status?.group?.memberUIDs).find(Boolean);
  if (settled?.includes(snapshot.metadata.uid)) return settled;
  if (settled ?? members.some(({ spec }) => spec.volumeID))
    return fails('GroupFailed', `Group ${name} was taken without this snapshot. Use another name.`);
  if (members.length > size || members.some(({ spec }) => spec.group?.size !== size))
    return fails('GroupFailed', `Group ${name} has ${members.length} snapshots, and each must give that as its size.`);
  if (members.length < size)
    return fails('GroupIncomplete', `Group ${name} has ${members.length} of its ${size} snapshots.`);
  const twice = members.find(
    (member, index) => members.findIndex(({ spec }) => spec.claimName === member.spec.claimName) < index,
  );
  if (twice) return fails('GroupFailed', `Group ${name} names claim ${twice.spec.claimName} twice.`);
  for (const member of members) {
    const volume = sourceOf(context, member);
    const it = `Snapshot ${member.metadata.name} of its group`;
    if ('reason' in volume) return fails('GroupIncomplete', `${it} cannot be taken. ${volume.message}`);
    if (volume.spec.nodeName !== nodeName)
      return fails('GroupFailed', `${it} is on node ${volume.spec.nodeName}, and this one on ${nodeName}.`);
  }
  return members.map(({ metadata }) => metadata.uid).sort();
}
