// A move is a replica and a switch. This takes a LocalMove through its phases, one step in each pass:
// 1. `begin` chooses the target.
// 2. `whileCopying` waits for the replicas to catch up, while the pod runs.
// 3. `whileSwitching` has the pod stopped and the sources fenced, and waits until every replica is verified.
// 4. commit.ts then decides for all of the volumes, and has each switched to its replica.
import { endOfSecond, fails, findCondition, timestampOf, type Finding } from '../../api/conditions.ts';
import { parseDuration } from '../../api/duration.ts';
import { isOver, localMoves, waitsForPod, type LocalMove } from '../../api/local-move.ts';
import { wantsFence, type LocalVolume } from '../../api/local-volume.ts';
import { FINALIZER } from '../../api/names.ts';
import { isDeleting } from '../../api/owner.ts';
import { addFinalizer, removeFinalizer } from '../../kube/changes.ts';
import { isKindMissing } from '../../kube/errors.ts';
import type { Requeue } from '../../kube/queue.ts';
import { keyOf, type Pod } from '../../kube/types.ts';
import { askToEvict, podsUsing, usersAmong } from '../switch/pods.ts';
import { resume, stopAndFence } from '../switch/steps.ts';
import { afterCommit, commit } from './commit.ts';
import type { MoveContext } from './context.ts';
import { judgeFailure, maySwitch } from './judge-move.ts';
import { interruption, isCaughtUp, joinMove, replicaNameOf, switchOf, type Member } from './members.ts';
import { planMove } from './plan.ts';
import { endMove, progressOf, reportMove } from './status.ts';
import { podRefusal, readWorkload } from './target.ts';

/** Running pods are not cached. One that is stopped by hand must be seen before its replacement is scheduled. */
const POD_POLL_MS = 1000;
const BUDGET_POLL_MS = 3000;
const SWITCH_POLL_MS = 500;

const STOPPING = fails('StoppingPods', 'The PersistentVolumes are withdrawn, and the pods that use them are stopped.');

export async function reconcileMove(context: MoveContext, name: string): Promise<Requeue> {
  const move = context.view.moves.get(name);
  if (!move) return undefined;
  if (isOver(move)) return releaseMove(context, move);
  if (move.status?.committed) return afterCommit(context, move);
  if (isDeleting(move))
    return endMove(context, move, fails('Cancelled', 'It was deleted, so the volumes stay where they were.'));
  return move.status?.volumes ? advance(context, move) : begin(context, move);
}

async function begin(context: MoveContext, cached: LocalMove): Promise<Requeue> {
  const plan = await planMove(context, cached);
  if ('reason' in plan) return endMove(context, cached, plan);
  const move = await addFinalizer(context.client, localMoves, cached, FINALIZER);
  const copying = fails('Copying', `Copying to node ${plan.nodeName}.`);
  return advance(context, await reportMove(context, move, copying, { ...plan, phase: 'Copying' }));
}

async function advance(context: MoveContext, move: LocalMove): Promise<Requeue> {
  const { volumes, replicas } = context.view;
  const found: Member[] = [];
  for (const entry of move.status?.volumes ?? []) {
    const [volume, replica] = [volumes.get(entry.name), replicas.get(replicaNameOf(move, entry))];
    const failure = judgeFailure(move.metadata.uid, entry, volume, replica);
    if (failure) return endMove(context, move, failure);
    if (volume) found.push({ entry, volume, replica });
  }
  const members: Member[] = [];
  try {
    for (const member of found) members.push(await joinMove(context, move, member));
  } catch (error) {
    if (!isKindMissing(error)) throw error;
    return endMove(context, move, fails('CannotMove', 'The CRD of LocalReplicas is missing. Apply all of crds/.'));
  }
  // A fence is lifted only when the move has failed, and never to go on copying.
  const isSwitching = move.status?.phase === 'Switching' || members.some(({ volume }) => wantsFence(volume));
  return isSwitching ? whileSwitching(context, move, members) : whileCopying(context, move, members);
}

async function whileCopying(context: MoveContext, move: LocalMove, members: Member[]): Promise<Requeue> {
  const { nodeName = '', fromNodeName = '' } = move.status ?? {};
  const wait = (finding: Finding, delayMs?: number) =>
    reportMove(context, move, finding, progressOf(members, move)).then(() => delayMs);
  const volumes = members.map(({ volume }) => volume);
  await resume(context, volumes);

  const trouble = interruption(context, move, members);
  if (trouble) return wait(trouble);
  // The fence of an earlier move must not be taken for this one's.
  if (!members.every(isCaughtUp) || volumes.some(({ status }) => status?.fence))
    return wait(copying(members, nodeName));

  const pollMs = move.spec.cutover === 'WhenUnused' ? POD_POLL_MS : BUDGET_POLL_MS;
  // A recent listing that all moves share is enough to go on waiting, but the switch begins only on a new one.
  const recent = waitsForPod(move) ? await context.podPolls.onNode(fromNodeName, pollMs / 2) : [];
  const stillHeld = await heldByPods(context, move, usersAmong(context, volumes, recent));
  if (stillHeld) return wait(stillHeld, pollMs);
  const users = await podsUsing(context, volumes, fromNodeName);
  const held = await heldByPods(context, move, users);
  if (held) return wait(held, pollMs);
  // The target may have changed during a long copy, so the pods are checked against it again.
  const refusal = await podRefusal(context, move, await readWorkload(context, volumes, users), nodeName);
  if (refusal) return endMove(context, move, fails('NoTarget', refusal));
  await reportMove(context, move, STOPPING, { ...progressOf(members, move), phase: 'Switching' });
  return 0;
}

/** Says why these pods may not be stopped now, if so. */
async function heldByPods(context: MoveContext, move: LocalMove, users: Pod[]): Promise<Finding | undefined> {
  const running = users.filter((pod) => !isDeleting(pod));
  if (running[0] && move.spec.cutover === 'WhenUnused') {
    const message = `Little is left to copy. The volumes are switched when pod ${keyOf(running[0].metadata)} is stopped.`;
    return fails('WaitingUntilUnused', message);
  }
  for (const pod of running) {
    const refusal = await context.podPolls.refusalOf(pod, () => askToEvict(context, pod, { dryRun: true }));
    if (refusal) return blocked(refusal);
  }
  return undefined;
}

function blocked(refusal: string): Finding {
  return fails('EvictionBlocked', `${refusal.replace(/\.?$/, '.')} The pod keeps running, and the move waits.`);
}

function copying(members: Member[], nodeName: string): Finding {
  const isFilling = members.some(({ replica }) => (replica?.status?.copy?.step ?? 'Filling') === 'Filling');
  return fails(
    'Copying',
    isFilling ? `Copying to node ${nodeName}.` : `Checking the copy on node ${nodeName}, and catching up.`,
  );
}

async function whileSwitching(context: MoveContext, move: LocalMove, members: Member[]): Promise<Requeue> {
  const volumes = members.map(({ volume }) => volume);
  const backToCopying = (finding: Finding) => reportMove(context, move, finding, { phase: 'Copying' }).then(() => 0);
  const standstill = await stopAndFence(context, switchOf(context, move, volumes), move.spec.cutover === 'Evict');
  switch (standstill.state) {
    case 'Withdrawing':
      return waitOrTimeOut(context, move, members, STOPPING);
    case 'InUse':
      return backToCopying(fails('WaitingUntilUnused', 'A pod has come to use the volumes again.'));
    case 'EvictionRefused':
      // Once a pod has been stopped the move fails, because each retry would stop that pod again.
      return standstill.hasStoppedNone
        ? backToCopying(blocked(standstill.refusal))
        : endMove(context, move, fails('EvictionBlocked', standstill.refusal));
    case 'Stopping':
      return waitForPods(context, move, members, standstill.pods);
    case 'Fencing':
      return whileFenced(context, move, members);
  }
}

function waitForPods(context: MoveContext, move: LocalMove, members: Member[], pods: Pod[]): Promise<Requeue> {
  // A pod's deletionTimestamp is the end of its grace period, all of which it may take.
  const graceEnds = pods.map(({ metadata }) => Date.parse(metadata.deletionTimestamp ?? '') || context.client.now());
  const names = pods.map(({ metadata }) => keyOf(metadata)).join(', ');
  const finding = fails('StoppingPods', `Waiting for pod ${names} to stop.`);
  return waitOrTimeOut(context, move, members, finding, Math.max(...graceEnds));
}

async function whileFenced(context: MoveContext, move: LocalMove, members: Member[]): Promise<Requeue> {
  const trouble = interruption(context, move, members);
  if (!trouble && members.every(({ volume, replica }) => maySwitch(volume, replica)))
    return commit(context, move, members);
  const finding = trouble ?? lastPass(members.map(({ volume }) => volume));
  if (move.status?.pauseTime) return waitOrTimeOut(context, move, members, finding);
  await reportMove(context, move, finding, { pauseTime: timestampOf(context.client.now()) });
  return SWITCH_POLL_MS;
}

function lastPass(volumes: LocalVolume[]): Finding {
  const open = volumes.find(({ status }) => !status?.fence);
  if (!open) return fails('Verifying', 'The source is fenced. What has changed is copied, flushed and verified.');
  const inUse = findCondition(open, 'InUse');
  const holders = inUse?.status === 'True' ? inUse.message : '';
  return fails('Fencing', `LocalVolume ${open.metadata.name} is fenced once nothing has it open. ${holders}`.trim());
}

/** Reports what the switch waits for. Its pod is down meanwhile, so a switch that makes no progress is given up. */
async function waitOrTimeOut(
  context: MoveContext,
  stale: LocalMove,
  members: Member[],
  finding: Finding,
  notBefore = 0,
): Promise<Requeue> {
  const move = await reportMove(context, stale, finding, progressOf(members, stale));
  const since = Math.max(endOfSecond(move.status?.progressTime ?? ''), notBefore);
  if (context.client.now() < since + parseDuration(move.spec.switchTimeout)) return SWITCH_POLL_MS;
  const message = `The switch got no further for ${move.spec.switchTimeout}, so the volumes stay where they were. It waited with ${finding.reason}: ${finding.message}`;
  return endMove(context, move, fails('SwitchTimedOut', message));
}

/** Removes the finalizer of a move that has ended, once each of its volumes is done or on its way back. */
async function releaseMove({ client, view }: MoveContext, move: LocalMove): Promise<undefined> {
  const states = move.status?.volumes?.map(({ name }) => view.volumes.get(name)?.status?.move) ?? [];
  const isNeeded = states.some((state) => state?.uid === move.metadata.uid && state.stage !== 'Returning');
  if (!isNeeded) await removeFinalizer(client, localMoves, move, FINALIZER);
  return undefined;
}
