import { currentCondition, findCondition } from '../../api/conditions.ts';
import {
  isDeletedRecord,
  isKeptForGood,
  isLastCopy,
  isWhole,
  leakedVolumes,
  successorOf,
  type LeakedVolume,
} from '../../api/leaked-volume.ts';
import { localPools } from '../../api/local-pool.ts';
import { describeOwner } from '../../api/owner.ts';
import { readOperator } from '../shared/operator.ts';
import type { Plan, Step } from '../shared/plan.ts';
import { patchShown } from '../shared/progress.ts';
import type { Session } from '../shared/session.ts';
import { count } from '../shared/text.ts';
import { describeLeak, isReachable, ownersByVolumeID, totalSize } from './records.ts';

/** A purge only sets the records to Delete. The controller and the agent still make their own checks. */
export async function planPurge(session: Session, leaks: LeakedVolume[]): Promise<Plan> {
  const { client } = session;
  const [operator, pools, owners, records] = await Promise.all([
    readOperator(session),
    client.list(localPools),
    ownersByVolumeID(client),
    client.list(leakedVolumes),
  ]);
  for (const { metadata, spec } of leaks) {
    const owner = owners.get(spec.volumeID);
    if (owner) throw new Error(`the storage of ${metadata.name} is named by ${describeOwner(owner)}`);
  }
  const reachable = leaks.filter((leak) => isReachable(leak, operator));
  const away = leaks.length - reachable.length;
  const held = pools.filter(
    ({ metadata, spec }) => spec.holdDeletion && leaks.some((leak) => leak.spec.poolName === metadata.name),
  );
  const steps = leaks.map((leak): Step => ({
    description: `Set deletionPolicy Delete on ${describeLeak(leak)}`,
    run: () => patchShown(client, leakedVolumes, leak, { spec: { deletionPolicy: 'Delete' } }),
  }));
  if (reachable.length > 0) steps.push(awaitDestruction(session, reachable));
  const outcome = [
    reachable.length > 0 && `Destroyed ${count(reachable.length, 'volume')}, ${totalSize(reachable)}.`,
    away > 0 && `Out of reach: ${count(away, 'volume')}, to be destroyed on return unless the record has expired.`,
  ];
  return {
    title: `Purge ${count(leaks.length, leaks.some(isDeletedRecord) ? 'volume' : 'leaked volume')}, ${totalSize(leaks)}`,
    warnings: [
      `The data is destroyed for good${leaks.some(isDeletedRecord) ? ', and can no longer be undeleted' : ''}.`,
      ...leaks.flatMap((leak) => reasonsToKeep(leak).map((reason) => `${leak.metadata.name} ${reason}.`)),
      ...newerDataWarnings(leaks, records),
      ...held.map(({ metadata }) => `LocalPool ${metadata.name} holds deletion; its purges start when that is lifted.`),
    ],
    steps,
    outcome: outcome.filter(Boolean).join(' ') || 'No record matches.',
    details: { leaks: leaks.map(({ metadata }) => metadata.name) },
  };
}

/** Each completes "The record …". */
function reasonsToKeep(leak: LeakedVolume): string[] {
  const isUnproven = successorOf(leak) && findCondition(leak, 'Superseded')?.status !== 'True';
  return [
    (isLastCopy(leak) || isUnproven) && 'may be the last copy of a moved volume',
    leak.spec.reason === 'Deleted' && isKeptForGood(leak) && 'has had its purge called off',
  ].filter((reason) => typeof reason === 'string');
}

/** Someone who has two records of a claim may take the wrong one for the stale copy. */
function newerDataWarnings(leaks: LeakedVolume[], records: LeakedVolume[]): string[] {
  const purged = new Map(leaks.map(({ metadata, spec }) => [spec.volumeID, metadata.name]));
  return records.flatMap((older) => {
    const newer = purged.has(older.spec.volumeID) ? undefined : purged.get(successorOf(older)?.volumeID ?? '');
    return newer ? `${newer} has newer data than ${older.metadata.name}, which stays.` : [];
  });
}

/** A purge by filter skips each record that there is a reason to keep. The user has to name such a record. */
export async function planBulkPurge(session: Session, leaks: LeakedVolume[]): Promise<Plan> {
  const others = leaks.filter((leak) => reasonsToKeep(leak).length === 0);
  const plan = await planPurge(session, others);
  const spared = leaks.flatMap((leak) =>
    reasonsToKeep(leak).map((reason) => `${leak.metadata.name} was left, as it ${reason}. Name it to purge it.`),
  );
  return { ...plan, outcome: [plan.outcome, ...spared].join('\n') };
}

function awaitDestruction({ client }: Session, leaks: LeakedVolume[]): Step {
  const names = new Set(leaks.map(({ metadata }) => metadata.name));
  const pending = async () => {
    const remaining = (await client.list(leakedVolumes)).filter(({ metadata }) => names.has(metadata.name));
    const kept = remaining.find(({ spec }) => spec.deletionPolicy !== 'Delete');
    if (kept) throw new Error(`${kept.metadata.name} is Retain again, so its data is kept`);
    return remaining[0] && `${remaining.length} left; ${remaining[0].metadata.name}: ${waitMessage(remaining[0])}`;
  };
  return {
    description: 'Wait until the agents have destroyed the data',
    run: async (progress) => {
      await progress.waitUntil(pending);
      // A record also goes when someone recovers its data.
      const owners = await ownersByVolumeID(client);
      const owner = leaks.map(({ spec }) => owners.get(spec.volumeID)).find(Boolean);
      if (owner) throw new Error(`${describeOwner(owner)} named the storage meanwhile, and may have its data`);
    },
  };
}

function waitMessage(leak: LeakedVolume): string {
  const approval = currentCondition(leak, 'DeletionApproved');
  const inUse = currentCondition(leak, 'InUse');
  const storage = currentCondition(leak, 'StorageReady');
  if (approval?.status !== 'True') return approval?.message ?? 'The controller has yet to approve.';
  if (inUse?.status === 'True') return inUse.message;
  return storage && !isWhole(leak) ? storage.message : 'The agent is destroying it.';
}
