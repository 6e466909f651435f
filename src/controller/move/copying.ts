// The phase in which the pod runs, up to the decision to stop it.
import { fails, type Finding } from '../../api/conditions.ts';
import { waitsForPod, type LocalMove } from '../../api/local-move.ts';
import { isDeleting } from '../../api/owner.ts';
import type { Requeue } from '../../kube/queue.ts';
import { keyOf, type Pod } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { interruption, isCaughtUp, setStage, stageOf, type Member } from './members.ts';
import { evict, podsUsing, usersAmong } from './pods.ts';
import { endMove, progressOf, reportMove } from './status.ts';
import { podRefusal, readWorkload } from './target.ts';

/** Running pods are not cached. One that is stopped by hand must be seen before its successor is scheduled. */
const POD_POLL_MS = 1000;
const BUDGET_POLL_MS = 3000;

export async function whileCopying(context: Context, move: LocalMove, members: Member[]): Promise<Requeue> {
  const { nodeName = '', fromNodeName = '' } = move.status ?? {};
  const wait = (finding: Finding, delayMs?: number) =>
    reportMove(context, move, finding, progressOf(members, move)).then(() => delayMs);
  for (const member of members) if (stageOf(member) === 'Stopping') await setStage(context, member.volume, 'Copying');

  const trouble = interruption(context, move, members);
  if (trouble) return wait(trouble);
  const volumes = members.map(({ volume }) => volume);
  // The fence of an earlier move must not be taken for this one's.
  if (!members.every(isCaughtUp) || volumes.some(({ status }) => status?.fence))
    return wait(copying(members, nodeName));

  const pollMs = move.spec.cutover === 'WhenUnused' ? POD_POLL_MS : BUDGET_POLL_MS;
  // A shared listing is enough to go on waiting, but not to begin the switch.
  const recent = waitsForPod(move) ? await context.podPolls.onNode(fromNodeName, pollMs / 2) : [];
  const stillHeld = await heldByPods(context, move, usersAmong(context, volumes, recent));
  if (stillHeld) return wait(stillHeld, pollMs);
  const users = await podsUsing(context, volumes, fromNodeName);
  const held = await heldByPods(context, move, users);
  if (held) return wait(held, pollMs);
  // A long copy may outlast what was found when its target was chosen.
  const refusal = await podRefusal(context, move, await readWorkload(context, volumes, users), nodeName);
  if (refusal) return endMove(context, move, fails('NoTarget', refusal));
  await reportMove(context, move, STOPPING, { ...progressOf(members, move), phase: 'Switching' });
  return 0;
}

/** Says why these pods may not be stopped now, if so. */
async function heldByPods(context: Context, move: LocalMove, users: Pod[]): Promise<Finding | undefined> {
  const running = users.filter((pod) => !isDeleting(pod));
  if (running[0] && move.spec.cutover === 'WhenUnused') {
    const message = `Little is left to copy. The volumes are switched when pod ${keyOf(running[0].metadata)} is stopped.`;
    return fails('WaitingUntilUnused', message);
  }
  for (const pod of running) {
    const refusal = await context.podPolls.refusalOf(pod, () => evict(context, pod, move, true));
    if (refusal) return blocked(refusal);
  }
  return undefined;
}

export const STOPPING = fails(
  'StoppingPods',
  'The PersistentVolumes are withdrawn, and the pods that use them are stopped.',
);

export function blocked(refusal: string): Finding {
  return fails('EvictionBlocked', `${refusal.replace(/\.?$/, '.')} The pod keeps running, and the move waits.`);
}

function copying(members: Member[], nodeName: string): Finding {
  const isFilling = members.some(({ copy }) => (copy?.status?.copy?.step ?? 'Filling') === 'Filling');
  return fails(
    'Copying',
    isFilling ? `Copying to node ${nodeName}.` : `Checking the copy on node ${nodeName}, and catching up.`,
  );
}
