// What a restore does to claims: it makes those that are gone, and keeps all within their namespace's quota.
import { fails, type Finding } from '../../api/conditions.ts';
import { claimsToRemove, localRestores, type LocalRestore } from '../../api/local-restore.ts';
import { localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { hasFinalizer, isDeleting } from '../../api/owner.ts';
import { toBytes } from '../../api/quantity.ts';
import { recordsOf } from '../../binding/records.ts';
import { shapeOfClaim } from '../../binding/restore/snapshots.ts';
import { inParallel } from '../../concurrency/all-ended.ts';
import { ApiError } from '../../kube/errors.ts';
import { claims, keyOf, resourceQuotas, type Claim } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import type { RestoreContext } from './context.ts';
import { volumeModeOf, type Member } from './judge-restore.ts';

/** A quota or an admission policy has refused a write to a claim, which ends the restore. */
export class ClaimRefused extends Error {
  get finding(): Finding {
    return fails('ClaimRefused', this.message);
  }
}

const refusedAs = (cause: string) => (error: unknown) => {
  if (!(error instanceof ApiError) || ![400, 403, 422].includes(error.code)) throw error;
  throw new ClaimRefused(`${cause} ${error.status.message?.split('\n')[0] ?? ''}`);
};

/** The size that a claim must ask for to have the data. */
const sizeToClaim = (member: Member) => member.entry.backup?.claim?.size ?? formerSize(member);

/** The former claim may have asked for a growth that never came. */
function formerSize({ record, snapshot, replica }: Member): string {
  const { capacity, request } = snapshot?.status ?? {};
  const size = record?.spec.size ?? capacity ?? replica?.spec.size ?? 0;
  const asked = record?.spec.claimTemplate?.size ?? request?.claimedSize ?? size;
  // A record may lack the size. The smallest one then does, because the agent reports the real capacity.
  if (toBytes(size) === 0) return '1';
  return String(toBytes(asked) < toBytes(size) ? asked : size);
}

function formerShape(context: RestoreContext, namespace: string, { entry, volume, record, snapshot }: Member) {
  if (entry.backup) return entry.backup.claim;
  if (volume) return volume.spec;
  if (!snapshot) return record?.spec.volumeTemplate;
  return shapeOfClaim({ namespace, recordsOf: (it) => recordsOf(context.recordsOfTenant(namespace), it) }, snapshot);
}

/** The claim names a volume that is made only after the commit. Until then it is Pending, and gets no other. */
export async function createClaim(context: RestoreContext, restore: LocalRestore, member: Member): Promise<void> {
  const { entry, record } = member;
  const { namespace = '' } = restore.metadata;
  const { storageClassName = '', accessModes = ['ReadWriteOnce'] } = formerShape(context, namespace, member) ?? {};
  const { labels, annotations } = entry.backup?.claim ?? record?.spec.claimTemplate ?? {};
  const volumeMode = volumeModeOf(member);
  const resources = { requests: { storage: sizeToClaim(member) } };
  const spec = { volumeName: entry.volumeName, storageClassName, accessModes, volumeMode, resources };
  await context.client
    .create(claims, { metadata: { namespace, name: entry.name, labels, annotations }, spec })
    .catch(refusedAs(`Claim ${entry.name} cannot be made again:`));
}

/**
 * A quota counts what claims ask for, so under one a claim must ask for larger data before it gets that. With no quota the
 * claim is left as it is, because its manifest could not be applied again once it asks for more.
 */
export async function passQuota({ client, view }: Context, restore: LocalRestore, members: Member[]): Promise<void> {
  const tooSmall = members.filter((member) => {
    const { entry, claim, volume } = member;
    const has = [claim?.spec.resources?.requests?.storage, volume?.status?.capacity].map((size) => toBytes(size ?? 0));
    return !view.pools.get(entry.poolName)?.spec.discovery && toBytes(sizeToClaim(member)) > Math.max(...has);
  });
  if (tooSmall.length === 0) return;
  const quotas = await client.list(resourceQuotas, { namespace: restore.metadata.namespace });
  if (!quotas.some(({ spec }) => Object.keys(spec.hard ?? {}).some((key) => key.endsWith('requests.storage')))) return;
  for (const member of tooSmall) {
    const { entry, claim } = member;
    const storage = sizeToClaim(member);
    const cause = `Under a quota, claim ${entry.name} must ask for ${storage} to have ${entry.source}, and that was refused.`;
    if (claim)
      await client
        .patch(claims, claim, { spec: { resources: { requests: { storage } } } })
        .catch(refusedAs(`${cause} Raise the quota, or delete the claim so that it is made again.`));
  }
}

/** Deletes the claims that a failed restore has made. No volume will come for them, and they never had data. */
export async function removeUnservedClaims({ client }: Context, restore: LocalRestore): Promise<void> {
  const { namespace, uid } = restore.metadata;
  const found = await inParallel(claimsToRemove(restore), async ({ name, volumeName }) => {
    const claim = await client.get(claims, { namespace, name });
    if (claim?.spec.volumeName !== volumeName || claim.status?.phase !== 'Pending' || isDeleting(claim)) return [];
    const volume = await client.get(localVolumes, { name: volumeName });
    return volume && mayBind(volume, claim) ? [] : [claim];
  });
  const unserved = found.flat();
  if (unserved.length === 0) return;
  // Once this restore has let go of its finalizer, a later one may have made claims of the same names.
  const live = await client.get(localRestores, restore.metadata);
  if (live?.metadata.uid === uid && hasFinalizer(live))
    await inParallel(unserved, (claim) => client.delete(claims, claim));
}

/**
 * Other storage can take the name that the claim waits for, as a discovered disk does once it is wiped. Kubernetes may be
 * binding the two, and deleting the claim would then reclaim a volume that no user has let go.
 */
function mayBind(volume: LocalVolume, { metadata }: Claim): boolean {
  const { claimRef } = volume.spec;
  if (claimRef?.uid) return claimRef.uid === metadata.uid;
  return !claimRef || keyOf(claimRef) === keyOf(metadata);
}
