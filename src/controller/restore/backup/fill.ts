// Makes the data of a restore from backups ready, while the pods run:
// 1. Each claim gets a temporary volume, and a Job for each backup fills and verifies them.
// 2. The restore notes their storage, and the volumes are deleted under Retain, which puts that storage on record.
// 3. The restore names those records, and from there on takes their data as it would a deleted claim's.
import { fails, type Finding } from '../../../api/conditions.ts';
import { derivedName, leakName } from '../../../api/identity.ts';
import { leakedVolumes } from '../../../api/leaked-volume.ts';
import type { LocalRestore, RestoredClaim } from '../../../api/local-restore.ts';
import { localVolumes, type LocalVolume } from '../../../api/local-volume.ts';
import { Annotation } from '../../../api/names.ts';
import { wasVolumeNamed } from '../../../api/owner.ts';
import { toQuantity } from '../../../api/quantity.ts';
import { inParallel } from '../../../concurrency/all-ended.ts';
import { claims, type Claim } from '../../../kube/types.ts';
import { formatDataSince } from '../../backup/task.ts';
import type { Context } from '../../context.ts';
import { deleteJobs, followJob, type JobState } from '../../job/follow.ts';
import { createTemporary, deleteTemporary, followTemporary } from '../../job/temporary.ts';
import type { Member } from '../judge-restore.ts';
import { presentSize } from '../prepare.ts';
import { PREPARING } from '../status.ts';
import { shapeFor } from './shape.ts';

type Filled = Member & { claim: Claim; backup: NonNullable<RestoredClaim['backup']> };

export type Filling =
  | { state: 'Failed'; finding: Finding }
  /** `isAtWork` says that a Job runs. It gives up by itself if it gets no further. */
  | { state: 'Waiting'; finding: Finding; shares: number[]; isAtWork: boolean }
  /** The restore must write these entries. */
  | { state: 'Advanced'; claims: RestoredClaim[] };

export const temporaryNameOf = ({ metadata }: LocalRestore, { name }: RestoredClaim) =>
  derivedName(`restore-of-${name}`, metadata.uid, name, 'backup');

export const awaitsFilling = ({ backup, recordName }: RestoredClaim) => backup !== undefined && !recordName;

export async function fillFromBackups(context: Context, restore: LocalRestore, all: Member[]): Promise<Filling> {
  const members = all.flatMap(({ claim, ...member }) =>
    claim && member.entry.backup ? { ...member, claim, backup: member.entry.backup } : [],
  );
  if (members.length < all.length) return { state: 'Waiting', finding: PREPARING, shares: [0], isAtWork: false };
  if (members.every(({ backup }) => backup.filledID)) return putOnRecord(context, restore, members);

  const jobs: JobState<'Restore'>[] = [];
  const busy = new Map<string, number>();
  for (const group of Map.groupBy(members, ({ backup }) => backup.id).values()) {
    const nodeName = group[0]?.entry.nodeName ?? '';
    const hasTurn = (busy.get(nodeName) ?? 0) < (context.settings.jobs?.perNode ?? 1);
    const job = await fillGroup(context, restore, group, hasTurn);
    if (job.state === 'Failed') return { state: 'Failed', finding: job.finding };
    if (job.state !== 'Done') busy.set(nodeName, (busy.get(nodeName) ?? 0) + 1);
    jobs.push(job);
  }
  const [waiting] = jobs.filter((job) => job.state !== 'Done');
  if (!waiting) return { state: 'Advanced', claims: members.map((member) => noteFilled(context, restore, member)) };
  const shares = jobs.map(({ state }) => Number(state === 'Done'));
  return {
    state: 'Waiting',
    finding: waiting.finding,
    shares,
    isAtWork: jobs.some(({ state }) => state === 'Running'),
  };
}

/** The volumes of all backups are made at once, so that no other claim takes their room while they wait for their turn. */
async function fillGroup(
  context: Context,
  restore: LocalRestore,
  group: Filled[],
  hasTurn: boolean,
): Promise<JobState<'Restore'>> {
  const refusal = (await inParallel(group, (member) => makeVolume(context, restore, member))).find(Boolean);
  if (refusal) return { state: 'Failed', finding: fails('CannotRestore', refusal) };
  if (!hasTurn) return { state: 'Starting', finding: PREPARING };
  const standings = await inParallel(group, ({ entry }) =>
    followTemporary(context, restore, temporaryNameOf(restore, entry), `The new volume of claim ${entry.name}`),
  );
  const unusable = standings.filter((standing) => standing.state !== 'Usable');
  const worst = unusable.find(({ state }) => state === 'Failed') ?? unusable[0];
  if (worst) return { state: worst.state === 'Failed' ? 'Failed' : 'Starting', finding: worst.finding ?? PREPARING };

  const [
    {
      entry: { nodeName },
      backup: { user },
    },
  ] = group as [Filled];
  const mounts = group.map(({ entry, backup: { volumeMode } }) => ({
    name: entry.name,
    claimName: temporaryNameOf(restore, entry),
    volumeMode,
  }));
  const wanted = group.map(({ entry: { name }, backup }) => ({ ...backup, name, claim: undefined }));
  // A Job counts only for the very volumes that it has filled, and not for later ones of the same names.
  const id = standings.map((standing) => standing.state === 'Usable' && standing.volume.metadata.uid).join();
  return followJob(context, {
    ...{ owner: restore, action: 'Restore' as const, id },
    plan: () => ({
      task: { action: 'Restore', claims: wanted },
      secretName: restore.spec.backup?.secretName ?? '',
      data: { user, node: context.view.nodes.get(nodeName), mounts },
    }),
  });
}

async function makeVolume(context: Context, restore: LocalRestore, member: Filled): Promise<string | undefined> {
  const { entry, claim, volume, backup } = member;
  const name = temporaryNameOf(restore, entry);
  if (context.view.volumes.get(name)) return undefined;
  const shape = shapeFor(context, claim, entry.action === 'Replace' ? volume : undefined);
  if (typeof shape === 'string') return `Claim ${entry.name}: ${shape}`;
  const size = toQuantity(Math.max(backup.sizeBytes, presentSize(member)));
  await createTemporary(context, restore, name, {
    ...shape.spec,
    nodeName: entry.nodeName,
    poolName: entry.poolName,
    size,
  });
  return undefined;
}

function noteFilled({ view }: Context, restore: LocalRestore, { entry, backup }: Filled): RestoredClaim {
  const { spec, status } = view.volumes.get(temporaryNameOf(restore, entry)) ?? {};
  const key = spec?.encryption && { ...spec.encryption, fingerprint: status?.keyFingerprint };
  return { ...entry, key, backup: { ...backup, filledID: spec?.volumeID } };
}

const recordNameOf = ({ nodeName, backup }: RestoredClaim) => leakName(nodeName, backup?.filledID ?? '');

/** Whoever undeletes the record of a filled volume gets a volume of the same name, which is not the restore's. */
const ifOwn = ({ metadata }: LocalRestore, volume: LocalVolume | undefined) =>
  volume?.spec.temporaryFor?.uid === metadata.uid ? volume : undefined;

async function putOnRecord(context: Context, restore: LocalRestore, members: Filled[]): Promise<Filling> {
  const { client, view } = context;
  await deleteJobs(context, restore.metadata);
  const states = await inParallel(members, async ({ entry }) => {
    const name = temporaryNameOf(restore, entry);
    const volume = ifOwn(restore, view.volumes.get(name));
    if (volume) {
      const isKept = volume.spec.deletionPolicy === 'Retain';
      await deleteTemporary(
        context,
        isKept ? volume : await client.patch(localVolumes, volume, { spec: { deletionPolicy: 'Retain' } }),
      );
      return 'Coming';
    }
    if (view.records.get(recordNameOf(entry))) return 'OnRecord';
    // The record is written before the volume goes, so it is read after the volume.
    const live =
      ifOwn(restore, await client.get(localVolumes, { name })) ??
      (await client.get(leakedVolumes, { name: recordNameOf(entry) }));
    return live ? 'Coming' : 'Gone';
  });
  if (states.includes('Gone'))
    return { state: 'Failed', finding: fails('TargetLost', 'A volume that it had filled was deleted.') };
  if (states.includes('Coming')) return { state: 'Waiting', finding: PREPARING, shares: [1], isAtWork: false };
  const claims = members.map(({ entry, backup }) => ({
    ...entry,
    volumeID: backup.filledID,
    recordName: recordNameOf(entry),
  }));
  return { state: 'Advanced', claims };
}

/**
 * Has what a failed restore has filled destroyed. No pod has had it, and the repository has it still. Returns false while
 * some of it has yet to go on record.
 */
export async function discardFilled({ client, view }: Context, restore: LocalRestore): Promise<boolean> {
  const filled = restore.status?.committed
    ? []
    : (restore.status?.claims ?? []).filter(({ backup }) => backup?.filledID);
  const areDone = await inParallel(filled, async (entry) => {
    const name = temporaryNameOf(restore, entry);
    if (ifOwn(restore, await client.get(localVolumes, { name }))?.spec.deletionPolicy === 'Retain') return false;
    const record = await client.get(leakedVolumes, { name: recordNameOf(entry) });
    const isOwn = record && wasVolumeNamed(record, name) && record.metadata.generation === 1;
    if (isOwn && view.restoresOfRecord(record.metadata.name).length === 0)
      await client.patch(leakedVolumes, record, { spec: { deletionPolicy: 'Delete' } });
    return true;
  });
  return areDone.every(Boolean);
}

/** Lets the claim's next backups say that they carry on those of an earlier claim, and are not of a blank volume. */
export async function noteDataSince({ client }: Context, { entry, claim }: Member): Promise<void> {
  if (!entry.backup || !claim || claim.metadata.uid !== entry.claimUID) return;
  const since = formatDataSince(entry.backup.since, claim);
  if (claim.metadata.annotations?.[Annotation.dataSince] !== since)
    await client.patch(claims, claim, { metadata: { annotations: { [Annotation.dataSince]: since } } });
}
