import { endOfSecond, fails, findCondition, holds, withFindings, type Finding } from '../../api/conditions.ts';
import { formatDuration } from '../../api/duration.ts';
import { leakedVolumes, purgeBeganAt, type LeakedVolume } from '../../api/leaked-volume.ts';
import { isDeleting, servingNode } from '../../api/owner.ts';
import { isStorageAway } from '../../api/reasons.ts';
import { updateStatus } from '../../kube/changes.ts';
import type { Requeue } from '../../kube/queue.ts';
import type { Context } from '../context.ts';
import { assignAgent } from '../volume/status.ts';
import { judgeApproval } from './approval.ts';
import { DELAYED } from './judge-destruction.ts';
import { cachedVerdict, HEARTBEAT_POLL_MS, noteDeletion, reportVerdict } from './older-copy.ts';
import { followFate } from './record-fate.ts';

const LONGEST_WAIT_MS = 3_600_000;

/** Approves the purge of a LeakedVolume that an agent can reach, and expires one that none can. */
export async function reconcileLeak(context: Context, name: string): Promise<Requeue> {
  const cached = context.view.leaks.get(name);
  if (!cached || isDeleting(cached)) return;
  const newerCopy = cachedVerdict(context, cached);
  const judged = newerCopy ? await reportVerdict(context, cached, newerCopy) : cached;
  const { leak, waitMs, hold } = await followFate(context, judged, newerCopy);
  if (waitMs === 0) return 0;
  if (leak.spec.deletionPolicy === 'Delete') await noteDeletion(context, leak);
  const expiresInMs = await reportOrExpire(
    context,
    await assignAgent(context, leak, leakedVolumes),
    waitMs === undefined ? hold : DELAYED,
  );
  // Timers run on the monotonic clock, and the API server's may be set forward meanwhile.
  return waitMs === undefined ? expiresInMs : Math.min(waitMs, LONGEST_WAIT_MS);
}

async function reportOrExpire(context: Context, leak: LeakedVolume, hold?: Finding): Promise<Requeue> {
  const nodeName = servingNode(leak);
  const storageReady = findCondition(leak, 'StorageReady');

  if (storageReady && !isStorageAway(storageReady) && context.heartbeats.isAlive(nodeName)) {
    const { volumeID, formerOwner } = leak.spec;
    const facts = { deletionPolicy: leak.spec.deletionPolicy };
    const approval = hold ?? (await judgeApproval(context, { object: leak, volumeID, facts, owner: formerOwner }));
    await report(context, leak, holds('AgentAnswers', `The agent on node ${nodeName} answers for it.`), approval);
    return approval.reason === 'WaitingForAgent' ? HEARTBEAT_POLL_MS : undefined;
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
  // The time in which it waited for its delay does not count, or a node that is away then would never purge it.
  const since = Math.max(endOfSecond(awaySince), purgeBeganAt(leak));
  const remainingMs = since + settings.leakRetentionMs - client.now();
  if (remainingMs > 0) return remainingMs;
  await client.delete(leakedVolumes, leak);
  const stayed = `Storage ${leak.spec.volumeID} stayed away for ${formatDuration(settings.leakRetentionMs)}.`;
  events.warn(leak, 'Expired', `${stayed} If it comes back, it is recorded anew and kept.`);
  return undefined;
}
