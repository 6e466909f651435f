// Creates the snapshots of a schedule's latest run, one cut at a time on each node.
import { findCondition } from '../../api/conditions.ts';
import { poolReport } from '../../api/local-node.ts';
import { localSnapshotSchedules, type LocalSnapshotSchedule } from '../../api/local-snapshot-schedule.ts';
import { localSnapshots, MAX_GROUP_SIZE, scheduleNameOf, type LocalSnapshot } from '../../api/local-snapshot.ts';
import { Label } from '../../api/names.ts';
import { isUnderWay } from '../../api/reasons.ts';
import { isTooLate } from '../../api/snapshot-request.ts';
import { updateStatus } from '../../kube/changes.ts';
import { ApiError, ignoreConflict } from '../../kube/errors.ts';
import { keyOf } from '../../kube/types.ts';
import { volumeOfClaim } from '../provisioner/source.ts';
import { keptDataRefusal } from '../space/kept-data.ts';
import { groupClaims, whyNotNow, type Served } from './claims.ts';
import type { ScheduleContext } from './context.ts';
import { lastCutAmong, nameInRun, willExpireOne, type TakenInstant } from './history.ts';

/** A cut that takes longer than this is in trouble, and no longer keeps the others on its node waiting. */
const LONGEST_TURN_MS = 30_000;

/** Takes up the claims that the run waits for. Returns the schedule, and by name why some of them must go on waiting. */
export async function takeWaiting(
  context: ScheduleContext,
  schedule: LocalSnapshotSchedule,
  served: Served[],
  history: TakenInstant[],
): Promise<{ schedule: LocalSnapshotSchedule; obstacles: Map<string, string> }> {
  const { run } = schedule.status ?? {};
  if (!run || run.waiting.length === 0) return { schedule, obstacles: new Map() };
  const waiting = new Set(run.waiting);
  const keyInRun = (name: string) => keyOf({ ...schedule.metadata, name: nameInRun(schedule, name) });
  // A run that only makes up for some claims takes the other claims of their pods too.
  const open = served.filter(({ name }) => waiting.has(name) || !context.view.snapshots.get(keyInRun(name)));
  // A crash may have left a group half made, and that must not keep its own rest waiting.
  const busyNodes = nodesWithCuts(context, new Set(run.waiting.map(keyInRun)));
  const hasTurn = ({ volume }: Served) => !busyNodes.has(volume.spec.nodeName);
  const whyWaits = (each: Served) => whyNotNow(context, each) ?? whyStillBusy(context, schedule, each);
  const due = open.filter(({ name }) => waiting.has(name));
  const obstacles = new Map(
    due.flatMap((each) => [whyWaits(each) ?? []].flat().map((why) => [each.name, why] as const)),
  );
  const isAnyReady = due.some((each) => !obstacles.has(each.name) && hasTurn(each));
  const groups = isAnyReady
    ? groupClaims(open, await context.live.podsIn(schedule.metadata.namespace ?? ''), lastCutAmong(history))
    : [];
  for (const group of groups.filter((claims) => claims.some(({ name }) => waiting.has(name)))) {
    const blocked = group.find(whyWaits);
    if (!blocked && !group.every(hasTurn)) continue;
    const obstacle = blocked
      ? `It is cut together with claim ${blocked.name}.`
      : (limitFor(context, schedule, group) ?? (await createSnapshots(context, schedule, group)));
    for (const { name, volume } of group) {
      if (obstacle) obstacles.set(name, obstacles.get(name) ?? obstacle);
      else if (waiting.delete(name)) busyNodes.add(volume.spec.nodeName);
    }
  }
  const status = { run: { ...run, waiting: due.map(({ name }) => name).filter((name) => waiting.has(name)) } };
  return { schedule: await updateStatus(context.client, localSnapshotSchedules, schedule, status), obstacles };
}

/** Whether the snapshot is on its way, with nothing known to be wrong. */
export function isBeingTaken(snapshot: LocalSnapshot): boolean {
  const ready = findCondition(snapshot, 'Ready');
  return !ready || isUnderWay(ready);
}

/**
 * Returns the nodes on which a schedule is taking a snapshot. Every LVM command on a volume group waits for the others,
 * so more than one cut at a time would delay new volumes.
 */
function nodesWithCuts(context: ScheduleContext, except: Set<string>): Set<string> {
  const isRecent = ({ metadata }: LocalSnapshot) =>
    Math.abs(context.client.now() - Date.parse(metadata.creationTimestamp)) < LONGEST_TURN_MS;
  const volumes = context
    .unfinishedSnapshots()
    .filter((snapshot) => isBeingTaken(snapshot) && isRecent(snapshot) && !except.has(keyOf(snapshot.metadata)))
    .map(({ metadata, spec }) => volumeOfClaim(context, { ...metadata, name: spec.claimName }));
  return new Set(volumes.flatMap((volume) => (typeof volume === 'string' ? [] : volume.spec.nodeName)));
}

function whyStillBusy({ client, view }: ScheduleContext, schedule: LocalSnapshotSchedule, { name, claim }: Served) {
  const earlier = view
    .snapshotsOfClaim(keyOf(claim.metadata))
    .filter((snapshot) => scheduleNameOf(snapshot) === schedule.metadata.name && !snapshot.spec.volumeID)
    .filter(({ metadata }) => metadata.name !== nameInRun(schedule, name))
    .find((snapshot) => isBeingTaken(snapshot) && !isTooLate(snapshot.metadata.creationTimestamp, client.now()));
  return earlier && `Its snapshot ${earlier.metadata.name} is still being taken.`;
}

/** Says which limit keeps the group from being taken, if one does. */
function limitFor(context: ScheduleContext, schedule: LocalSnapshotSchedule, group: Served[]): string | undefined {
  if (group.length > MAX_GROUP_SIZE)
    return `Its pods use ${group.length} of the selected claims, and one instant takes at most ${MAX_GROUP_SIZE}.`;
  const limitOf = ({ volume, pool }: Served) => {
    const near = poolReport(context.view.localNodes.get(volume.spec.nodeName), pool.metadata.name)?.nearLimit;
    const advice = 'What is left is kept for volumes. Lower keep, or delete snapshots.';
    return near ? `${near} ${advice}` : keptDataRefusal(context, schedule.metadata.namespace ?? '', pool);
  };
  const limit = group.map(limitOf).find(Boolean);
  const claimUIDs = group.map(({ claim }) => claim.metadata.uid);
  return limit && !willExpireOne(context, schedule, claimUIDs) ? limit : undefined;
}

/** The names follow from the run, so a pass that is repeated after a crash adds only what is missing. Returns any refusal. */
async function createSnapshots({ client }: ScheduleContext, schedule: LocalSnapshotSchedule, claims: Served[]) {
  const { namespace, name: scheduleName } = schedule.metadata;
  const group =
    claims.length > 1 ? { name: nameInRun(schedule, claims[0]?.name ?? ''), size: claims.length } : undefined;
  const draftOf = ({ name }: Served) => ({
    metadata: { namespace, name: nameInRun(schedule, name), labels: { [Label.schedule]: scheduleName } },
    spec: { claimName: name, group, deletionPolicy: 'Delete' as const },
  });
  try {
    for (const each of claims) await client.create(localSnapshots, draftOf(each)).catch(ignoreConflict);
    return undefined;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return `Its snapshot could not be created: ${error.status.message ?? error.message}`;
  }
}
