// The phase in which the pod is stopped, up to the commit.
import { endOfSecond, fails, findCondition, timestampOf, type Finding } from '../../api/conditions.ts';
import { parseDuration } from '../../api/duration.ts';
import type { LocalMove } from '../../api/local-move.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { isDeleting } from '../../api/owner.ts';
import type { Requeue } from '../../kube/queue.ts';
import { keyOf, type Pod } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { COMMITTED } from './committed.ts';
import { blocked, STOPPING } from './copying.ts';
import { maySwitch } from './judge-move.ts';
import { interruption, setStage, stageOf, type Member } from './members.ts';
import { evict, podsUsing } from './pods.ts';
import { endMove, progressOf, reportMove } from './status.ts';

const POLL_MS = 500;

export async function whileSwitching(context: Context, move: LocalMove, members: Member[]): Promise<Requeue> {
  const early = members.filter((member) => stageOf(member) === 'Copying');
  for (const { volume } of early) await setStage(context, volume, 'Stopping');
  if (early.length > 0) return 0;

  const volumes = members.map(({ volume }) => volume);
  // Once a claim is Lost, no successor can be scheduled to the old node. So pods are listed, and stopped, only then.
  if (!volumes.every((volume) => isWithdrawn(context, volume))) return wait(context, move, members, STOPPING);
  const users = await podsUsing(context, volumes, move.status?.fromNodeName);
  if (users.length > 0) return stopPods(context, move, members, users);

  const unfenced = members.filter((member) => stageOf(member) === 'Stopping');
  for (const { volume } of unfenced) await setStage(context, volume, 'Fencing');
  const trouble = interruption(context, move, members);
  if (!trouble && members.every(({ volume, copy }) => maySwitch(volume, copy))) return commit(context, move, members);
  const finding = trouble ?? lastPass(volumes);
  if (move.status?.pauseTime) return wait(context, move, members, finding);
  await reportMove(context, move, finding, { pauseTime: timestampOf(context.client.now()) });
  return POLL_MS;
}

function isWithdrawn({ view }: Context, { metadata, spec }: LocalVolume): boolean {
  const claim = spec.claimRef && view.claims.get(keyOf(spec.claimRef));
  const isStillBound = claim?.spec.volumeName === metadata.name && claim.status?.phase === 'Bound';
  return !view.persistentVolumes.get(metadata.name) && !isStillBound;
}

function lastPass(volumes: LocalVolume[]): Finding {
  const open = volumes.find(({ status }) => !status?.fence);
  if (!open) return fails('Verifying', 'The source is fenced. What has changed is copied, flushed and verified.');
  const inUse = findCondition(open, 'InUse');
  const holders = inUse?.status === 'True' ? inUse.message : '';
  return fails('Fencing', `LocalVolume ${open.metadata.name} is fenced once nothing has it open. ${holders}`.trim());
}

async function stopPods(context: Context, move: LocalMove, members: Member[], users: Pod[]): Promise<Requeue> {
  const running = users.filter((pod) => !isDeleting(pod));
  const isFencing = members.some((member) => stageOf(member) === 'Fencing');
  const backToCopying = (finding: Finding) => reportMove(context, move, finding, { phase: 'Copying' }).then(() => 0);
  if (running.length > 0 && move.spec.cutover === 'WhenUnused' && !isFencing)
    return backToCopying(fails('WaitingUntilUnused', 'A pod has come to use the volumes again.'));
  for (const pod of running) {
    const refusal = await evict(context, pod, move);
    if (!refusal) continue;
    // Trying again would stop the pods that a budget does allow to be stopped, over and over.
    const hasStoppedNone = !isFencing && pod === running[0] && running.length === users.length;
    return hasStoppedNone ? backToCopying(blocked(refusal)) : endMove(context, move, fails('EvictionBlocked', refusal));
  }
  // A pod's deletionTimestamp is the end of its grace period, all of which it may take.
  const graceEnds = users.map(({ metadata }) => Date.parse(metadata.deletionTimestamp ?? '') || context.client.now());
  const names = users.map(({ metadata }) => keyOf(metadata)).join(', ');
  return wait(
    context,
    move,
    members,
    fails('StoppingPods', `Waiting for pod ${names} to stop.`),
    Math.max(...graceEnds),
  );
}

/** A pod waits meanwhile, so a switch that gets no further is given up. */
async function wait(
  context: Context,
  stale: LocalMove,
  members: Member[],
  finding: Finding,
  notBefore = 0,
): Promise<Requeue> {
  const move = await reportMove(context, stale, finding, progressOf(members, stale));
  const since = Math.max(endOfSecond(move.status?.progressTime ?? ''), notBefore);
  if (context.client.now() < since + parseDuration(move.spec.switchTimeout)) return POLL_MS;
  const message = `The switch got no further for ${move.spec.switchTimeout}, so the volumes stay where they were. It waited with ${finding.reason}: ${finding.message}`;
  return endMove(context, move, fails('SwitchTimedOut', message));
}

/** This one write decides for all of the move's volumes. */
async function commit(context: Context, move: LocalMove, members: Member[]): Promise<Requeue> {
  const volumes = members.map(({ entry, volume, copy }) => ({
    ...entry,
    volumeID: copy?.status?.volumeID,
    fence: volume.status?.fence,
  }));
  await reportMove(context, move, COMMITTED, { ...progressOf(members, move), committed: true, volumes });
  return 0;
}
