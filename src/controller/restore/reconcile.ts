// Takes a LocalRestore through its phases, one step in each pass:
// 1. plan.ts says which data each claim gets, or refuses.
// 2. `whilePreparing` waits until all of the data is ready, while the pods run. A backup's is first fetched, in
//    backup/fill.ts.
// 3. `whileSwitching` has the pods stopped and the present data fenced.
// 4. commit.ts then decides for all of the claims, and gives each its data.
import {
  currentCondition,
  endOfSecond,
  fails,
  findCondition,
  timestampOf,
  type Finding,
} from '../../api/conditions.ts';
import { parseDuration } from '../../api/duration.ts';
import { isAtWork, localRestores, type LocalRestore } from '../../api/local-restore.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { FINALIZER } from '../../api/names.ts';
import { hasFinalizer, isDeleting, servingNode } from '../../api/owner.ts';
import { inParallel } from '../../concurrency/all-ended.ts';
import { removeFinalizer } from '../../kube/changes.ts';
import { isKindMissing } from '../../kube/errors.ts';
import type { Requeue } from '../../kube/queue.ts';
import { JOB_POLL_MS } from '../job/follow.ts';
import { stopAndFence } from '../switch/steps.ts';
import { awaitsFilling, discardFilled, fillFromBackups } from './backup/fill.ts';
import { ClaimRefused, passQuota, removeUnservedClaims } from './claims.ts';
import { afterCommit, commit } from './commit.ts';
import type { RestoreContext } from './context.ts';
import { isSecured, judgeMember, judgeRecord, mayReplace, type Member } from './judge-restore.ts';
import { begin } from './plan.ts';
import { mayStopPods, switchOf } from './pods.ts';
import { absenceOf, awaited, callOffPurge, memberOf, prepare, shareReady } from './prepare.ts';
import { endRestore, PREPARING, progressOf, reportRestore } from './status.ts';

/** Running pods are not cached, so nothing tells when one has gone. Watches tell of the switch's other steps. */
const POLL_MS = { forPods: 250, otherwise: 2000 };

/** A Job tells the controller nothing until it ends, so while one runs the restore counts as getting further. */
const SIGN_OF_LIFE_MS = 60_000;

const STOPPING = fails('StoppingPods', 'The PersistentVolumes are withdrawn, and the pods that use them are stopped.');

/** Whether the restore has yet to be planned as it stands. One that has changed nothing is planned anew after an edit. */
export function needsPlan(restore: LocalRestore): boolean {
  const isJudged = restore.status?.phase !== 'Pending' && currentCondition(restore, 'Complete') !== undefined;
  return !restore.status?.startTime && !isJudged && !isDeleting(restore);
}

export async function reconcileRestore(context: RestoreContext, key: string): Promise<Requeue> {
  const restore = context.view.restores.get(key);
  if (!restore) return undefined;
  if (!isAtWork(restore)) return needsPlan(restore) ? begin(context, restore) : release(context, restore);
  if (restore.status?.committed) return afterCommit(context, restore);
  if (isDeleting(restore)) return giveUp(context, restore, fails('Cancelled', 'It was deleted.'));
  try {
    return await advance(context, restore);
  } catch (error) {
    if (error instanceof ClaimRefused) return giveUp(context, restore, error.finding);
    if (!isKindMissing(error)) throw error;
    return giveUp(context, restore, fails('CannotRestore', 'One of the CRDs is missing. Apply all of crds/.'));
  }
}

function giveUp(context: RestoreContext, restore: LocalRestore, { reason, message }: Finding): Promise<Requeue> {
  const kept = restore.spec.deleted ? ' Deleted data whose purge it has called off is kept until it is purged.' : '';
  return endRestore(
    context,
    restore,
    fails(reason, `${message.replace(/\.?$/, '.')} No claim has got other data.${kept}`),
  );
}

async function advance(context: RestoreContext, restore: LocalRestore): Promise<Requeue> {
  const { claims = [], snapshots = [] } = restore.status ?? {};
  const look = () => claims.map((entry) => memberOf(context, restore, entry));
  const failureIn = (members: Member[]) => members.map((each) => judgeMember(restore.metadata.uid, each)).find(Boolean);
  const kept = snapshots.map(({ recordName }) => context.view.records.get(recordName));
  const found = look();
  const failure =
    failureIn(found) ?? snapshots.map(({ name }, index) => judgeRecord(`snapshot ${name}`, kept[index])).find(Boolean);
  if (failure) return giveUp(context, restore, failure);

  // Every purge is called off first, so that none falls due while the claims are being made.
  await inParallel([...found.map(({ record }) => record), ...kept], (record) => callOffPurge(context, record));
  await inParallel(found, (member) => prepare(context, restore, member));
  const members = look();
  if (failureIn(members)) return 0;
  if (claims.some(awaitsFilling)) return whileFilling(context, restore, members);
  // A snapshot on a node that is away need not hold up the claims. It is attached when that node is back.
  const isSnapshotUnsure = snapshots.some(({ recordName }) => {
    const record = context.view.records.get(recordName);
    const isAtHand =
      record && !absenceOf(context, servingNode(record)) && findCondition(record, 'Reachable')?.status !== 'False';
    return isAtHand && !isSecured(record);
  });
  const waits = members.flatMap((member) => awaited(context, member) ?? []);
  const wait = waits.find((each) => each !== PREPARING) ?? waits[0] ?? (isSnapshotUnsure ? PREPARING : undefined);
  return (restore.status?.phase === 'Preparing' ? whilePreparing : whileSwitching)(context, restore, members, wait);
}

async function whileFilling(context: RestoreContext, restore: LocalRestore, members: Member[]): Promise<Requeue> {
  // A quota must refuse before any room is taken.
  await passQuota(context, restore, members);
  const filling = await fillFromBackups(context, restore, members);
  if (filling.state === 'Failed') return giveUp(context, restore, filling.finding);
  if (filling.state === 'Advanced')
    return reportRestore(context, restore, PREPARING, { claims: filling.claims }).then(() => 0);
  const now = context.client.now();
  const isDue = filling.isAtWork && now - Date.parse(restore.status?.progressTime ?? '') >= SIGN_OF_LIFE_MS;
  const fields = { progress: progressOf(filling.shares), progressTime: isDue ? timestampOf(now) : undefined };
  await reportRestore(context, restore, filling.finding, fields);
  return JOB_POLL_MS;
}

async function whilePreparing(context: RestoreContext, restore: LocalRestore, members: Member[], wait?: Finding) {
  if (wait) {
    await reportRestore(context, restore, wait, { progress: progressOf(members.map(shareReady)) });
    return undefined;
  }
  await passQuota(context, restore, members);
  if (presentVolumes(members).length === 0) return commit(context, restore, members);
  await reportRestore(context, restore, STOPPING, { phase: 'Switching', progress: '0%' });
  return 0;
}

const presentVolumes = (members: Member[]) =>
  members.flatMap(({ entry, volume }) => (entry.action === 'Replace' && volume) || []);

async function whileSwitching(context: RestoreContext, restore: LocalRestore, members: Member[], wait?: Finding) {
  const volumes = presentVolumes(members);
  const standstill = await stopAndFence(
    context,
    switchOf(context, restore, volumes),
    mayStopPods(context, restore, volumes),
  );
  if (standstill.state === 'Withdrawing' || standstill.state === 'InUse')
    return waitOrTimeOut(context, restore, STOPPING);
  const pauseTime = restore.status?.pauseTime ?? timestampOf(context.client.now());
  if (standstill.state === 'Stopping') {
    const { pods } = standstill;
    const finding =
      pods.length > 1 ? STOPPING : fails('StoppingPods', `Waiting for pod ${pods[0]?.metadata.name ?? ''} to stop.`);
    // A pod's deletionTimestamp is the end of its grace period, all of which it may take.
    const graceEnds = pods.map(({ metadata }) => Date.parse(metadata.deletionTimestamp ?? '') || context.client.now());
    const requeue = await waitOrTimeOut(context, restore, finding, { pauseTime }, Math.max(...graceEnds));
    return requeue && POLL_MS.forPods;
  }
  const open = volumes.filter((volume) => !mayReplace(volume, context.heartbeats.isAlive(servingNode(volume))));
  if (!wait && open.length === 0) return commit(context, restore, members);
  const progress = progressOf(volumes.map((volume) => (open.includes(volume) ? 0 : 0.5)));
  return waitOrTimeOut(context, restore, wait ?? fencing(open), { pauseTime, progress });
}

function fencing(open: LocalVolume[]): Finding {
  const held = open.find((volume) => findCondition(volume, 'InUse')?.status === 'True');
  const holders = held && `Claim ${held.spec.claimRef?.name ?? ''}: ${findCondition(held, 'InUse')?.message ?? ''}`;
  return fails('Fencing', `The present data is fenced once nothing has it open. ${holders ?? ''}`.trim());
}

/** Reports what the switch waits for. The pods are down meanwhile, so a switch that makes no progress is given up. */
async function waitOrTimeOut(
  context: RestoreContext,
  stale: LocalRestore,
  finding: Finding,
  fields = {},
  notBefore = 0,
) {
  const restore = await reportRestore(context, stale, finding, fields);
  const { switchTimeout } = restore.spec;
  const since = Math.max(endOfSecond(restore.status?.progressTime ?? ''), notBefore);
  if (context.client.now() < since + parseDuration(switchTimeout)) return POLL_MS.otherwise;
  const message = `The switch got no further for ${switchTimeout}. It waited with ${finding.reason}: ${finding.message}`;
  return giveUp(context, restore, fails('SwitchTimedOut', message));
}

/** Removes the finalizer of a restore that is not at work. Its volumes and replicas see that by themselves. */
async function release(context: RestoreContext, restore: LocalRestore): Promise<Requeue> {
  if (!hasFinalizer(restore)) return undefined;
  await removeUnservedClaims(context, restore);
  if (!(await discardFilled(context, restore))) return POLL_MS.otherwise;
  await removeFinalizer(context.client, localRestores, restore, FINALIZER);
  return undefined;
}
