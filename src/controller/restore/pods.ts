// Stops the pods of a restore's claims. They are deleted and not evicted: whoever restores has already lost the data that
// a disruption budget would keep available.
import { findCondition } from '../../api/conditions.ts';
import { parseDuration } from '../../api/duration.ts';
import type { LocalRestore } from '../../api/local-restore.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { isDeleting } from '../../api/owner.ts';
import { hasReason } from '../../api/reasons.ts';
import { inParallel } from '../../concurrency/all-ended.ts';
import { ignoreConflict } from '../../kube/errors.ts';
import { claimKeysOf, isPending } from '../../kube/objects.ts';
import { keyOf, pods, type Pod } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { podsUsing } from '../switch/pods.ts';
import type { Switch } from '../switch/steps.ts';
import { isAbandoned } from './judge-restore.ts';

const HEAD_START_MS = 5000;

async function deletePod({ client, events }: Context, restore: LocalRestore, pod: Pod, gracePeriodSeconds?: number) {
  await client.delete(pods, pod, { anyVersion: true, gracePeriodSeconds }).catch(ignoreConflict);
  events.normal(pod, 'StoppedForRestore', `LocalRestore ${restore.metadata.name} gives its claims other data.`);
  return undefined;
}

/**
 * An agent begins an LV's fence under the running pod, which is then down for less time. So the pods run on until that is
 * done. Some fences cannot be begun, and nothing rests on this, so it is waited for only briefly.
 */
export function mayStopPods({ client, view }: Context, restore: LocalRestore, volumes: LocalVolume[]): boolean {
  const { progressTime = '', pauseTime } = restore.status ?? {};
  const patienceMs = Math.min(HEAD_START_MS, parseDuration(restore.spec.switchTimeout) / 4);
  const isAboutToBegin = (volume: LocalVolume) => {
    const lvm = view.pools.get(volume.spec.poolName)?.spec.lvm;
    return lvm && !lvm.raid && hasReason(findCondition(volume, 'StorageReady'), 'Available');
  };
  const isEarly = pauseTime === undefined && Math.abs(client.now() - Date.parse(progressTime)) < patienceMs;
  return !(isEarly && volumes.some(isAboutToBegin));
}

export function switchOf(context: Context, restore: LocalRestore, volumes: LocalVolume[]): Switch {
  const abandoned = volumes.filter((volume) => isAbandoned(volume, context.heartbeats.isAlive(volume.spec.nodeName)));
  const deadNodes = new Set(abandoned.map(({ spec }) => spec.nodeName));
  // A pod that is pinned to its node is made again at once. It cannot start on a claim that is Lost, so it may stay.
  const { pauseTime } = restore.status ?? {};
  const isLatecomer = (pod: Pod) =>
    pauseTime !== undefined && pod.metadata.creationTimestamp > pauseTime && isPending(pod);
  return {
    volumes,
    async findPods() {
      const placed = (await podsUsing(context, volumes)).filter((pod) => pod.spec.nodeName && !isLatecomer(pod));
      // A dead kubelet never confirms that a pod has ended, so its pods get no grace.
      const dead = placed.filter(({ spec }) => deadNodes.has(spec.nodeName ?? ''));
      await inParallel(dead, (pod) => deletePod(context, restore, pod, 0));
      return placed.filter((pod) => !dead.includes(pod));
    },
    stopPod: (pod) => deletePod(context, restore, pod),
  };
}

/** A scheduler whose cache was behind may have sent a new pod to a node that the data is not on. It can never start. */
export async function stopStrays(context: Context, restore: LocalRestore, volumes: LocalVolume[]): Promise<void> {
  const local = volumes.filter(({ status }) => !status?.servedBy);
  const homes = new Map(local.map(({ spec }) => [spec.claimRef && keyOf(spec.claimRef), spec.nodeName]));
  const isAstray = (pod: Pod) =>
    claimKeysOf(pod).some((key) => pod.spec.nodeName && (homes.get(key) ?? pod.spec.nodeName) !== pod.spec.nodeName);
  const strays = (await podsUsing(context, local)).filter((pod) => isAstray(pod) && !isDeleting(pod));
  await inParallel(strays, (pod) => deletePod(context, restore, pod));
}
