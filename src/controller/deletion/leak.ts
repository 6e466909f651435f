import { endOfSecond, fails, findCondition, holds, withFindings, type Finding } from '../../api/conditions.ts';
import { leakedVolumes, type LeakedVolume } from '../../api/leaked-volume.ts';
import { isDeleting, servingNode } from '../../api/owner.ts';
import { isStorageAway } from '../../api/reasons.ts';
import { updateStatus } from '../../kube/changes.ts';
import type { Requeue } from '../../kube/queue.ts';
import { formatDuration } from '../../runtime/duration.ts';
import type { Context } from '../context.ts';
import { assignAgent } from '../volume/status.ts';
import { judgeApproval } from './approval.ts';

/** Approves the purge of a LeakedVolume that an agent can reach, and expires one that none can. */
export async function reconcileLeak(context: Context, name: string): Promise<Requeue> {
  const cached = context.view.leaks.get(name);
  if (!cached || isDeleting(cached)) return;
  const leak = await assignAgent(context, cached, leakedVolumes);
  const nodeName = servingNode(leak);
  const storageReady = findCondition(leak, 'StorageReady');

  if (storageReady && !isStorageAway(storageReady) && context.heartbeats.isAlive(nodeName)) {
    const { volumeID, formerOwner } = leak.spec;
    const approval = await judgeApproval(context, { object: leak, volumeID, owner: formerOwner });
    await report(context, leak, holds('AgentAnswers', `The agent on node ${nodeName} answers for it.`), approval);
    return;
  }
  // A record that no agent has ever reached needs no status, so a large backlog costs no writes.
  if (!storageReady && !findCondition(leak, 'Reachable')) return expire(context, leak);
  const away = fails('StorageAway', `Node ${nodeName}, its agent or its disk is away. Bring it back to go on.`);
  return expire(context, await report(context, leak, away, away));
}

function report({ client }: Context, leak: LeakedVolume, Reachable: Finding, DeletionApproved: Finding) {
  return updateStatus(client, leakedVolumes, leak, {
    conditions: withFindings(leak, { Reachable, DeletionApproved }, client.now()),
  });
}

async function expire({ client, events, settings }: Context, leak: LeakedVolume): Promise<Requeue> {
  if (leak.spec.deletionPolicy === 'Retain' && !leak.spec.ephemeral) return;
  const awaySince = findCondition(leak, 'Reachable')?.lastTransitionTime ?? leak.metadata.creationTimestamp;
  const remainingMs = endOfSecond(awaySince) + settings.leakRetentionMs - client.now();
  if (remainingMs > 0) return remainingMs;
  await client.delete(leakedVolumes, leak);
  const stayed = `Storage ${leak.spec.volumeID} stayed away for ${formatDuration(settings.leakRetentionMs)}.`;
  events.warn(leak, 'Expired', `${stayed} If it comes back, it is recorded anew and kept.`);
  return undefined;
}
