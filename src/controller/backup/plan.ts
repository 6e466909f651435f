// Decides whether a LocalBackup can begin, must wait, or is refused. Nothing is written here.
import { fails, findCondition, type Finding } from '../../api/conditions.ts';
import { derivedName } from '../../api/identity.ts';
import { lastGoodBackup, scheduleOfBackup, type BackupStatus, type LocalBackup } from '../../api/local-backup.ts';
import { isShared, type LocalPool } from '../../api/local-pool.ts';
import { MAX_GROUP_SIZE } from '../../api/local-snapshot.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { Label } from '../../api/names.ts';
import { toBytes } from '../../api/quantity.ts';
import { hasReason } from '../../api/reasons.ts';
import { claimNamesOf } from '../../kube/objects.ts';
import { keyOf, pods, type Pod } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { BACKUPS_DISABLED, hasFinished } from '../job/follow.ts';
import { selectClaims, sortClaims, whyNotNow, type Served } from '../schedule/claims.ts';
import { isThick, isWantedForSwitch } from './give-way.ts';
import { asUser, ROOT, userOfPod } from './user.ts';

export type Verdict =
  | { action: 'Wait' | 'Refuse'; finding: Finding }
  | { action: 'Begin'; plan: Required<Pick<BackupStatus, 'claims' | 'nodeName' | 'user'>> };

const refuse = (message: string): Verdict => ({ action: 'Refuse', finding: fails('CannotBackUp', message) });

/** Says why a volume of this pool can never be backed up, if so. */
export function whyNoBackup(volume: LocalVolume, pool: LocalPool, allowLive: boolean): string | undefined {
  if (pool.spec.lvm) return undefined;
  if (!allowLive)
    return `Pool ${pool.metadata.name} has no snapshots, so its files would not be of one instant. To read them while they are written to, set allowLive.`;
  const isExclusive = volume.spec.accessModes.includes('ReadWriteOncePod');
  return isExclusive ? 'It has no snapshots, and ReadWriteOncePod keeps a second pod from reading it.' : undefined;
}

export async function planBackup(context: Context, backup: LocalBackup): Promise<Verdict> {
  if (!context.settings.jobs) return { action: 'Refuse', finding: BACKUPS_DISABLED };
  const served = claimsOf(context, backup);
  if (!Array.isArray(served)) return served;
  const local = served.filter(({ pool }) => !isShared(pool));
  const [nodeName = '', other] = new Set(
    (local.length > 0 ? local : served.slice(0, 1)).map(({ volume }) => volume.spec.nodeName),
  );
  if (other)
    return refuse(
      `Its claims are on nodes ${nodeName} and ${other}, which share no instant. Use one LocalBackup for each, or a schedule.`,
    );
  if (
    served.some(({ pool }) => pool.spec.lvm) &&
    context.view.localNodes.get(nodeName)?.status?.temporarySnapshots !== true &&
    context.heartbeats.isAlive(nodeName)
  )
    return refuse(
      `The agent on node ${nodeName} is of an earlier release, which takes no snapshots for backups. Upgrade it.`,
    );

  const busy = served.flatMap((each) =>
    [whyBusy(context, each) ?? []].flat().map((why) => `Claim ${each.name} has to wait. ${why}`),
  );
  const finding = busy[0] ? fails('ClaimBusy', busy[0]) : awaitedTurn(context, backup, nodeName);
  if (finding) return { action: 'Wait', finding };
  const claims = served.map(({ name, claim, volume, pool }) => ({
    ...{ name, uid: claim.metadata.uid, volumeName: volume.metadata.name },
    ...{ volumeID: volume.spec.volumeID ?? '', size: String(volume.spec.size) },
    snapshotName: pool.spec.lvm && derivedName(`backup-of-${name}`, backup.metadata.uid, name),
  }));
  return { action: 'Begin', plan: { claims, nodeName, user: await userFor(context, backup, served) } };
}

function claimsOf(context: Context, { metadata: { namespace = '' }, spec }: LocalBackup): Served[] | Verdict {
  const named = (spec.claimNames ?? []).map((name) => context.view.claims.get(keyOf({ namespace, name })) ?? name);
  const missing = named.find((claim) => typeof claim === 'string');
  if (missing)
    return {
      action: 'Refuse',
      finding: fails('SourceNotFound', `There is no claim ${missing} in namespace ${namespace}.`),
    };
  const refusalOf = (volume: LocalVolume, pool: LocalPool) => whyNoBackup(volume, pool, spec.allowLive);
  const { served, refused, unbound } = spec.selector
    ? selectClaims(context, namespace, spec.selector, refusalOf)
    : sortClaims(
        context,
        named.filter((claim) => typeof claim !== 'string'),
        refusalOf,
      );
  for (const [name, cause] of refused) return refuse(`Claim ${name}: ${cause}`);
  if (unbound[0]) return { action: 'Wait', finding: fails('ClaimBusy', `Claim ${unbound[0]} is not bound yet.`) };
  if (served.length === 0)
    return refuse("Its selector matches no claim of this namespace. Compare it with the claims' labels.");
  return served.length > MAX_GROUP_SIZE
    ? refuse(`It selects ${served.length} claims, and one instant takes at most ${MAX_GROUP_SIZE}. Use a schedule.`)
    : served;
}

function whyBusy(context: Context, served: Served): string | undefined {
  const { volume, claim } = served;
  const { view } = context;
  const [other] = view
    .backupsAtWork()
    .filter(({ status }) => status?.claims?.some(({ uid }) => uid === claim.metadata.uid));
  if (other) return `It is in LocalBackup ${other.metadata.name}.`;
  const [earlier] = view.temporarySnapshotsOf(volume.metadata.name);
  if (earlier)
    return `Its earlier snapshot ${earlier.metadata.name} has yet to go. ${findCondition(earlier, 'Ready')?.message ?? ''}`.trim();
  const isGrowing =
    toBytes(volume.spec.size) > toBytes(volume.status?.capacity ?? 0) &&
    !hasReason(findCondition(volume, 'StorageReady'), 'GrowthFailed');
  if (isGrowing) return 'It is growing.';
  return isThick(context, volume) && isWantedForSwitch(context, volume)
    ? 'It is being switched.'
    : whyNotNow(context, served);
}

/**
 * Says whether the backup's repository was there when it was last used, and which other backup is using it. Two Jobs that
 * made a repository at the same moment would leave it with two different keys.
 */
export function repositoryOf({ view }: Context, { metadata, spec }: LocalBackup) {
  const others = view
    .backupsIn(metadata.namespace ?? '')
    .filter((other) => other.spec.secretName === spec.secretName && other.metadata.uid !== metadata.uid);
  const lastTimeOf = (reason: 'BackedUp' | 'RepositoryNotFound') =>
    others
      .filter((other) => hasReason(findCondition(other, 'Complete'), reason))
      .reduce((latest, { status }) => Math.max(latest, Date.parse(status?.completionTime ?? '')), 0);
  return {
    isKnown: lastTimeOf('BackedUp') > lastTimeOf('RepositoryNotFound'),
    otherUser: view.backupsAtWork().find((other) => others.includes(other)),
  };
}

function awaitedTurn(context: Context, backup: LocalBackup, nodeName: string): Finding | undefined {
  const { view, settings } = context;
  const { metadata } = backup;
  const turn = (message: string) => fails('WaitingForTurn', message);
  const onNode = view.backupsAtWork().filter(({ status }) => status?.nodeName === nodeName).length;
  if (onNode >= (settings.jobs?.perNode ?? 0)) return turn(`Node ${nodeName} has ${onNode} other backup(s) at work.`);
  const { isKnown, otherUser } = repositoryOf(context, backup);
  if (otherUser && !isKnown)
    return turn(`LocalBackup ${otherUser.metadata.name} is the first to use the repository, and goes alone.`);
  const schedule = view.schedules.get(keyOf({ ...metadata, name: scheduleOfBackup(backup) ?? '' }));
  const isLocked = schedule && !view.job.jobsOf(schedule.metadata).every(hasFinished);
  return isLocked ? turn("Its schedule's expired backups are being removed.") : undefined;
}

/** Returns the pod that uses these claims, if one does. */
export async function podOf(
  { client }: Context,
  namespace: string | undefined,
  claimNames: string[],
): Promise<Pod | undefined> {
  const users = (await client.list(pods, { namespace })).filter(
    (pod) => !pod.metadata.labels?.[Label.jobOf] && claimNamesOf(pod).some((name) => claimNames.includes(name)),
  );
  return users.find(({ status }) => status?.phase === 'Running') ?? users[0];
}

/** While no pod uses the claims, their last backup says whose they are. */
async function userFor(context: Context, { metadata, spec }: LocalBackup, served: Served[]) {
  const claimNames = served.map(({ name }) => name);
  const pod = await podOf(context, metadata.namespace, claimNames);
  const earlier = context.view.backupsIn(metadata.namespace ?? '');
  const known = served.map(({ claim }) => lastGoodBackup(earlier, claim.metadata)?.status?.user).find(Boolean);
  return asUser(pod ? userOfPod(pod, claimNames) : (known ?? ROOT), spec.runAsUser);
}
