// Plans a LocalRestore, and lets it go ahead or refuses it. Nothing is changed here but the LocalRestore itself.
import * as z from 'zod';
import { fails, holds, timestampOf, type Finding } from '../../api/conditions.ts';
import { isOpenTo } from '../../api/leaked-volume.ts';
import { isOver } from '../../api/local-move.ts';
import { localRestores, MAX_LISTED, MAX_RESTORED, noteOf, type LocalRestore } from '../../api/local-restore.ts';
import { Annotation, FINALIZER } from '../../api/names.ts';
import type { BackupSource, HeldBackup } from '../../api/restored-backup.ts';
import { readStoredJSON } from '../../api/stored-json.ts';
import type { Plan } from '../../binding/restore/claims.ts';
import { isOfNamespace, Obstacle, takeInventory, type Inventory } from '../../binding/restore/inventory.ts';
import { sameJSON } from '../../kube/changes.ts';
import type { Requeue } from '../../kube/queue.ts';
import { keyOf, namespaces, pods } from '../../kube/types.ts';
import { JOB_POLL_MS } from '../job/follow.ts';
import { planBackups } from './backup/plan.ts';
import { surveyRepository } from './backup/survey.ts';
import type { RestoreContext } from './context.ts';
import { listDeleted, planFromCluster } from './sources.ts';
import { endRestore, PREPARING, reportRestore } from './status.ts';

const PLANNED = fails('Planned', 'Nothing has changed. Set spec.planOnly to false to go ahead.');
const HAS_RUN = holds(
  'AlreadyRestored',
  'A restore of this name and source has run before, so nothing changes. To restore again, use another name.',
);
const NOTHING_LEFT = holds(
  'AlreadyRestored',
  'Each of these has been undeleted before, so nothing changes. status.warnings names any other records.',
);
const COPY = fails(
  'CopyOfRestore',
  'This is a copy of an earlier LocalRestore, as from a backup, so nothing changes. To restore again, use another name.',
);
const PLAN_CHANGED = fails(
  'PlanChanged',
  'It would no longer do what its plan had shown, so nothing changes. Set spec.planOnly again to see the new plan.',
);
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
const NO_PLAN = { claims: null, snapshots: null, pods: null, warnings: null, plannedFor: null };

export async function begin(context: RestoreContext, cached: LocalRestore): Promise<Requeue> {
  const { client } = context;
  const { namespace = '' } = cached.metadata;
  // Only a live read proves which namespace of this name asks. The cache may still show an earlier one.
  const [live, podList] = await Promise.all([
    client.get(namespaces, { name: namespace }),
    client.list(pods, { namespace }),
  ]);
  if (!live) return undefined;
  const inventory = inventoryOf(context, namespace, live.metadata.uid, podList);
  const deleted = cached.spec.planOnly && cached.spec.deleted ? listDeleted(context, inventory) : null;
  const earlier = earlierRun(context, cached, live.metadata.uid);
  const restore = earlier ? cached : await takeUp(context, cached);
  const { backup } = restore.spec;
  if (backup && !earlier) return beginFromBackup(context, restore, backup, inventory);
  const plan = earlier ?? blankList(restore) ?? orObstacle(() => planFromCluster(context, restore, inventory));
  return judge(context, restore, plan, { deleted, backups: null });
}

async function beginFromBackup(
  context: RestoreContext,
  restore: LocalRestore,
  backup: BackupSource,
  inventory: Inventory,
) {
  const none = { deleted: null, backups: null };
  // The Jobs of a restore that counts as ended would be cleared away at once.
  if (isOver(restore)) return judge(context, restore, new Obstacle('ReadingRepository', 'It is planned anew.'), none);
  const survey = await surveyRepository(context, restore, backup);
  if ('finding' in survey) {
    const { reason, message } = survey.finding;
    return judge(context, restore, new Obstacle(reason, message), none).then(() =>
      survey.hasFailed ? undefined : JOB_POLL_MS,
    );
  }
  const plan = orObstacle(() => planBackups(context, inventory, { ...restore.spec, backup }, survey.answer));
  return judge(context, restore, plan, { ...none, backups: restore.spec.planOnly ? survey.answer.held : null });
}

/** What the status lists under `planOnly`, whether or not the restore could go ahead. */
interface Listing {
  deleted: ReturnType<typeof listDeleted> | null;
  backups: HeldBackup[] | null;
}

async function judge(
  context: RestoreContext,
  restore: LocalRestore,
  plan: Plan | Obstacle | Finding,
  listing: Listing,
) {
  if (plan instanceof Obstacle && plan.isPassing) {
    await reportRestore(context, restore, plan.finding, { phase: 'Pending', ...listing, completionTime: null });
    return undefined;
  }
  if (plan instanceof Obstacle || 'reason' in plan)
    return endRestore(context, restore, 'reason' in plan ? plan : plan.finding, { ...NO_PLAN, ...listing });
  return adopt(context, restore, plan, listing);
}

async function adopt(context: RestoreContext, restore: LocalRestore, plan: Plan, listing: Listing) {
  const fields = {
    ...{ ...plan, ...listing, plannedFor: noteOf(restore), completionTime: null },
    pods: plan.pods.slice(0, MAX_LISTED.pods),
    warnings: plan.warnings.slice(0, MAX_LISTED.warnings).map((warning) => warning.slice(0, 4096)),
  };
  const count = plan.claims.length + plan.snapshots.length;
  if (count === 0) return endRestore(context, restore, NOTHING_LEFT, fields);
  if (count > MAX_RESTORED) {
    const message = `These are ${count} claims and snapshots, and one restore takes at most ${MAX_RESTORED}. Name fewer.`;
    return endRestore(context, restore, fails('CannotRestore', message), { ...NO_PLAN, ...listing });
  }
  if (restore.spec.planOnly) {
    await reportRestore(context, restore, PLANNED, { ...fields, phase: 'Planned' });
    return undefined;
  }
  const { plannedFor, ...shown } = restore.status ?? {};
  if (plannedFor === fields.plannedFor && !sameJSON(essenceOf(shown), essenceOf(plan)))
    return endRestore(context, restore, PLAN_CHANGED, NO_PLAN);
  const startTime = timestampOf(context.client.now());
  await reportRestore(context, restore, PREPARING, { ...fields, phase: 'Preparing', startTime });
  return 0;
}

/** Which data each claim gets, and which it gives up. That is what a person agrees to. */
function essenceOf({ claims = [], snapshots = [] }: Partial<Plan>): string[] {
  const ofClaims = claims.map((each) =>
    [each.name, each.volumeID, each.snapshot?.volumeID, each.backup?.snapshotID, each.fromVolumeID].join(),
  );
  return [...ofClaims, ...snapshots.map(({ volumeID }) => volumeID)].sort();
}

/** A restore runs once. The data notes those that it came from, and the object notes that it was asked to run. */
function earlierRun(context: RestoreContext, restore: LocalRestore, namespaceUID: string): Finding | undefined {
  const note = noteOf(restore);
  const isOnVolume = context.volumesWithNote(note).some(({ status }) => {
    const noted = status?.boundClaim?.namespaceUID;
    return !noted || noted === namespaceUID;
  });
  if (isOnVolume || context.recordsWithNote(note).some((record) => isOpenTo(record, namespaceUID))) return HAS_RUN;
  const [takenUp, uid] = restore.metadata.annotations?.[Annotation.takenUp]?.split('/') ?? [];
  return takenUp === note && uid !== restore.metadata.uid ? COPY : undefined;
}

/** Marks a restore that is asked to go ahead. Even if it is refused now, a copy of it must not run months later. */
async function takeUp({ client }: RestoreContext, restore: LocalRestore): Promise<LocalRestore> {
  const { uid, annotations = {}, finalizers = [] } = restore.metadata;
  const mark = `${noteOf(restore)}/${uid}`;
  if (restore.spec.planOnly || (annotations[Annotation.takenUp] === mark && finalizers.includes(FINALIZER)))
    return restore;
  const metadata = { annotations: { [Annotation.takenUp]: mark }, finalizers: [...new Set(finalizers).add(FINALIZER)] };
  return client.patch(localRestores, restore, { metadata });
}

const lastApplied = z.object({ spec: z.object({ deleted: z.record(z.string(), z.unknown()) }) });

/**
 * A template with no value leaves `claimNames:` blank, which must not be taken for all of the namespace. `kubectl apply`
 * drops such a null from the object, but keeps it in its annotation.
 */
function blankList({ metadata, spec }: LocalRestore): Finding | undefined {
  const applied = readStoredJSON(lastApplied, metadata.annotations?.[LAST_APPLIED])?.spec.deleted;
  const fields: Record<string, unknown> = { ...applied, ...spec.deleted };
  const blank = Object.keys(fields).find((name) => fields[name] === null);
  if (!blank) return undefined;
  return fails('SourceAmbiguous', `deleted.${blank} is blank. Give it names, or write deleted: {} to take everything.`);
}

function inventoryOf(context: RestoreContext, namespace: string, uid: string, podList: Inventory['pods']): Inventory {
  const { view } = context;
  const claimNamed = (name = '') => view.claims.get(keyOf({ namespace, name }));
  const takerOf = (name: string) =>
    view.restoresOfClaim(keyOf({ namespace, name }))[0] ??
    view.restoresRemovingClaim(keyOf({ namespace, name }))[0] ??
    view.restoresOfRecord(name)[0];
  return takeInventory({
    ...{ namespace, now: context.client.now(), pods: podList, cluster: view },
    claims: view.claimsIn(namespace),
    volumes: view
      .volumesInNamespace(namespace)
      .filter((it) => isOfNamespace(it, uid, claimNamed(it.spec.claimRef?.name))),
    snapshots: view.snapshotsOfTenant(namespace),
    records: context.recordsOfTenant(namespace).filter((record) => isOpenTo(record, uid)),
    taken: {
      get(name) {
        const taker = takerOf(name)?.metadata;
        return taker?.namespace === namespace ? taker.name : undefined;
      },
    },
  });
}

function orObstacle(plan: () => Plan): Plan | Obstacle {
  try {
    return plan();
  } catch (error) {
    if (error instanceof Obstacle) return error;
    throw error;
  }
}
