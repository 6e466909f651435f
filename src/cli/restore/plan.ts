// Turns a LocalRestore into a plan for the user. The controller does the work, so the steps only start and follow it.
import { currentCondition } from '../../api/conditions.ts';
import { localRestores, type LocalRestore, type RestoreStatus } from '../../api/local-restore.ts';
import { Label } from '../../api/names.ts';
import { isDeleting } from '../../api/owner.ts';
import { ignoreMissingKind, isConflict } from '../../kube/errors.ts';
import { keyOf } from '../../kube/types.ts';
import { planRestoreKeyCheck } from '../keys/check.ts';
import type { ChangeFlags } from '../shared/command.ts';
import { Unfinished } from '../shared/exit.ts';
import type { Plan, Step } from '../shared/plan.ts';
import { Progress } from '../shared/progress.ts';
import type { Session } from '../shared/session.ts';
import { firstFew, listOf } from '../shared/text.ts';
import { createRestore, discardIfUnstarted, followRestore, messageOfRestore, type Request } from './request.ts';
import { Run, type Beginning } from './run.ts';

const MOST_SHOWN = 20;

/** Has the controller plan the request, and returns that LocalRestore. The caller must discard it. */
export async function askController(session: Session, request: Request, timeoutMs: number): Promise<LocalRestore> {
  const { client } = session;
  const created = await createRestore(client, { ...request, spec: { ...request.spec, planOnly: true } });
  const isJudged = (it: LocalRestore) =>
    it.status?.phase !== 'Pending' && currentCondition(it, 'Complete') !== undefined;
  try {
    return await followRestore(client, new Progress(timeoutMs), created, isJudged);
  } catch (error) {
    await discardIfUnstarted(client, created);
    throw error instanceof Unfinished
      ? new Unfinished(`nothing changed, and there is no plan yet. ${error.awaited}`)
      : error;
  }
}

/** `before` gives the steps that go ahead of all others. */
export async function planByController(
  session: Session,
  request: Request,
  flags: ChangeFlags,
  before: (status: RestoreStatus) => Step[] = () => [],
): Promise<Plan> {
  const { client } = session;
  const planned = await askController(session, request, flags.timeout);
  const { status = {} } = planned;
  if (status.phase === 'Failed') {
    await discardIfUnstarted(client, planned);
    throw new Error(`nothing changed. ${messageOfRestore(planned)}`);
  }
  const start = () =>
    client.patch(localRestores, planned, { spec: { planOnly: false } }).catch((error: unknown) => {
      if (!isConflict(error)) throw error;
      throw new Error(`nothing changed: LocalRestore ${keyOf(planned.metadata)} was edited meanwhile`);
    });
  const plan = await planOf(session, request, status, { start, planned });
  return { ...plan, steps: plan.steps.length > 0 ? [...before(status), ...plan.steps] : [] };
}

/**
 * Returns the plan of following the restore that an earlier run of this command has left, if there is one. One that has
 * succeeded unseen counts too, or running the command again would roll the data back a second time.
 */
export async function planResumption(session: Session, request: Request): Promise<Plan | undefined> {
  const selection = { namespace: request.namespace, labelSelector: `${Label.unreported}=${request.mark}` };
  const earlier = (await session.client.list(localRestores, selection).catch(ignoreMissingKind)) ?? [];
  const restore = earlier.find((it) => !it.spec.planOnly && it.status?.phase !== 'Failed' && !isDeleting(it));
  if (!restore) return undefined;
  const run = new Run(session, { start: () => Promise.resolve(restore), planned: restore });
  const it = `LocalRestore ${keyOf(restore.metadata)}`;
  const ended = restore.status?.completionTime;
  const description = ended ? `Take note that ${it} has succeeded, at ${ended}` : `Follow ${it} to its end`;
  return {
    ...describe(session, request, restore.status ?? {}),
    warnings: ['An earlier run of this command was interrupted. This run only follows it, and begins no other.'],
    steps: [{ description, run: (progress) => run.finish(progress) }],
    outcome: () => describe(session, request, run.latest?.status ?? {}).outcome,
  };
}

export async function planOf(
  session: Session,
  request: Request,
  status: RestoreStatus,
  beginning: Beginning,
): Promise<Plan> {
  const { claims = [], snapshots = [], pods = [], warnings = [] } = status;
  const keyed = (name: string) => keyOf({ namespace: request.namespace, name });
  const run = new Run(session, beginning);
  const keys = await planRestoreKeyCheck(session, request.namespace, status);
  const sources = [
    ...claims.map(({ name, source }) => `claim ${keyed(name)} from ${source}`),
    ...snapshots.map(({ name, recordName }) => `snapshot ${keyed(name)} from record ${recordName}`),
  ];
  const replaced = claims.filter(({ action }) => action === 'Replace').map(({ name }) => keyed(name));
  const stop = pods.length > 0 ? `Delete ${listOf('pod', pods.map(keyed))}, and switch` : 'Switch';
  const steps: (Step | false)[] = [
    ...keys.steps,
    {
      description: [
        `Have LocalRestore ${keyed(request.name)} make the data ready, while all pods run:`,
        ...sources,
      ].join('\n       '),
      run: (progress) => run.until(progress, ({ phase }) => phase === 'Switching'),
    },
    replaced.length > 0 && {
      description: `${stop} ${listOf('claim', replaced, MOST_SHOWN)} to that data. The present data goes on record`,
      run: (progress) => run.until(progress, ({ committed }) => committed),
    },
    { description: 'Wait until all of it can be used', run: (progress) => run.finish(progress) },
  ];
  const { outcome, ...described } = describe(session, request, status);
  const leftOut = warnings.filter((warning) => warning.startsWith('Left out'));
  return {
    ...described,
    warnings: [...keys.warnings, ...warnings],
    steps: sources.length > 0 ? steps.filter((step) => step !== false) : [],
    outcome: [outcome, ...keys.outcome, ...leftOut].join('\n'),
    cleanUp: () => discardIfUnstarted(session.client, run.latest),
  };
}

function describe(session: Session, { command, namespace }: Request, { claims = [], snapshots = [] }: RestoreStatus) {
  const keyed = (name: string) => keyOf({ namespace, name });
  const undeleted = [
    ...claims.map(({ name }) => `claim ${keyed(name)}`),
    ...snapshots.map(({ name }) => `snapshot ${keyed(name)}`),
  ];
  const restored = claims.map(({ name, source }) => `${keyed(name)} to ${source}`);
  const records = claims.flatMap(({ replacedRecord }) => replacedRecord ?? []);
  const goBack = session.kubectl(['localvolume', 'undelete', ...records, '--replace', '-n', namespace]);
  const outcome = [
    ...claims.flatMap(({ name, source, replacedRecord }) => [
      `Claim ${keyed(name)} has the data of ${source}.`,
      ...(replacedRecord ? [`  What it held is on record as LeakedVolume ${replacedRecord}.`] : []),
    ]),
    ...snapshots.map(({ name }) => `Snapshot ${keyed(name)} is back.`),
    ...(records.length > 0 ? ['To swap that back:', `  ${goBack}`] : []),
  ];
  return {
    title:
      command === 'undelete'
        ? `Undelete ${firstFew(undeleted, MOST_SHOWN)}`
        : `Restore ${listOf('claim', restored, MOST_SHOWN)}`,
    outcome: outcome.join('\n') || 'Nothing changed: each of these has been undeleted before.',
    details: {
      claims: claims.map(({ name, volumeName: volume, replacedRecord: record }) => {
        return { namespace, name, volume, replaced: record ? [{ volume, record }] : [] };
      }),
      ...(command === 'undelete' && { snapshots: snapshots.map(({ name }) => ({ namespace, name })) }),
    },
  };
}
