// Clears away the Jobs and temporary volumes of each backup or restore that has ended or gone.
import { localBackups } from '../../api/local-backup.ts';
import { isRunning } from '../../api/local-move.ts';
import { localRestores } from '../../api/local-restore.ts';
import { isLostOrOrphaned, localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { isDeleting, preparedID } from '../../api/owner.ts';
import { ignoreMissingKind } from '../../kube/errors.ts';
import { claims, keyOf, type Claim, type KubeObject } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import type { Manager } from '../manager.ts';
import { deleteJobs } from './follow.ts';
import { deleteTemporary } from './temporary.ts';

type Owner = { kind: string; namespace?: string; name: string; uid: string };

const KINDS = [localBackups.kind, localRestores.kind];

const ownerOf = ({ metadata: { namespace, ownerReferences: [owner] = [] } }: KubeObject): Owner | undefined =>
  owner && { ...owner, namespace };

export function setUpJobs({ role, context }: Manager): void {
  const { view } = context;
  const queue = role.queue('leftovers', 4, (key) => clearUpAfter(context, JSON.parse(key) as Owner));
  const wake = (owner: Owner | undefined) => {
    if (owner && KINDS.includes(owner.kind))
      queue.add(JSON.stringify({ kind: owner.kind, namespace: owner.namespace, name: owner.name, uid: owner.uid }));
  };
  const wakeFor = ({ kind, metadata }: KubeObject) => wake({ kind, ...metadata });
  view.backups.onChange(wakeFor);
  view.restores.onChange(wakeFor);
  view.volumes.onChange(({ spec }) => wake(spec.temporaryFor));
  view.claims.onChange((claim) =>
    wake(view.volumes.get(claim.spec.volumeName ?? '')?.spec.temporaryFor ?? ownerOf(claim)),
  );
  view.job.jobs.onChange((job) => wake(ownerOf(job)));
}

async function clearUpAfter(context: Context, owner: Owner): Promise<undefined> {
  const { client, view } = context;
  const volumes = view.temporaryVolumesOf(owner.uid);
  const strayClaims = view.temporaryClaimsOf(owner.uid).filter((claim) => isStray(context, claim, owner));
  if (volumes.length + strayClaims.length + view.job.jobsOf(owner).length === 0) return undefined;
  const [cache, definition] =
    owner.kind === localBackups.kind ? [view.backups, localBackups] : [view.restores, localRestores];
  if (isRunning(cache.get(keyOf(owner)), owner.uid)) return undefined;
  if (isRunning(await client.get(definition, owner).catch(ignoreMissingKind), owner.uid)) return undefined;
  await deleteJobs(context, owner);
  for (const volume of volumes) await deleteTemporary(context, await keepIfLastCopy(context, volume));
  for (const claim of strayClaims) await client.delete(claims, claim);
  return undefined;
}

/** A temporary claim goes with its volume, unless that has gone first, as when someone has stripped its finalizer. */
function isStray({ view }: Context, claim: Claim, owner: Owner): boolean {
  return ownerOf(claim)?.uid === owner.uid && !isDeleting(claim) && !view.volumes.get(claim.metadata.name);
}

/** A thin snapshot outlives its source, and may then be the last of the data. */
async function keepIfLastCopy({ client, view }: Context, volume: LocalVolume): Promise<LocalVolume> {
  const source = view.volumes.get(volume.spec.source?.volumeName ?? '');
  const isLast =
    source && isLostOrOrphaned(source) && preparedID(volume) && !isLostOrOrphaned(volume) && !isDeleting(volume);
  return isLast ? client.patch(localVolumes, volume, { spec: { deletionPolicy: 'Retain' } }) : volume;
}
