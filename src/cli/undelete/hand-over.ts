// The controller gives deleted data back only to the very namespace that had it. If that is gone or was made anew, or the
// record does not name it, an administrator hands the data over first. No LocalRestore can show the plan before that, so
// the plugin works it out with the controller's own functions.
import pLimit from 'p-limit';
import { isKeptForGood, isOpenTo, leakedVolumes, type LeakedVolume } from '../../api/leaked-volume.ts';
import { localPools } from '../../api/local-pool.ts';
import type { RestoreStatus } from '../../api/local-restore.ts';
import { localSnapshots } from '../../api/local-snapshot.ts';
import { localVolumes } from '../../api/local-volume.ts';
import { Annotation } from '../../api/names.ts';
import { isDeleting } from '../../api/owner.ts';
import { namespaceOfRecord } from '../../binding/records.ts';
import type { Plan as RestorePlan } from '../../binding/restore/claims.ts';
import { planUndelete } from '../../binding/restore/deleted.ts';
import { isOfNamespace, Obstacle, takeInventory, type Inventory } from '../../binding/restore/inventory.ts';
import { volumeSnapshotOf } from '../../binding/snapshot-content.ts';
import type { Client } from '../../kube/client.ts';
import { ignoreConflict } from '../../kube/errors.ts';
import { claims, namespaces, persistentVolumes, pods, type KubeObject } from '../../kube/types.ts';
import { planOf } from '../restore/plan.ts';
import { createRestore, type Request } from '../restore/request.ts';
import type { Plan, Step } from '../shared/plan.ts';
import { Progress, retryOnConflict } from '../shared/progress.ts';
import type { Session } from '../shared/session.ts';
import { firstFew } from '../shared/text.ts';

const WRITES_AT_ONCE = 16;

const byName = <T extends KubeObject>(objects: T[]) => new Map(objects.map((object) => [object.metadata.name, object]));

/** Whether there is data under the namespace's name that the controller would not show to it. */
export async function needsHandOver(client: Client, name: string, records: LeakedVolume[]): Promise<boolean> {
  const namespace = await client.get(namespaces, { name });
  if (!namespace || isDeleting(namespace)) return true;
  const { uid } = namespace.metadata;
  if (records.some((record) => namespaceOfRecord(record) === name && !isOpenTo(record, uid))) return true;
  const [volumes, own] = await Promise.all([
    client.list(localVolumes),
    client.list(claims, { namespace: name }).then(byName),
  ]);
  return volumes.some(
    (volume) =>
      volume.spec.claimRef?.namespace === name && !isOfNamespace(volume, uid, own.get(volume.spec.claimRef.name)),
  );
}

async function readInventory(client: Client, namespace: string): Promise<Inventory> {
  // A record is written before its owner goes. So the records are read last, and data that passes from an owner to a
  // record meanwhile is seen as at least one of them.
  const [volumes, snapshots, claimList, podList, pools, pvs] = await Promise.all([
    client.list(localVolumes),
    client.list(localSnapshots),
    client.list(claims, { namespace }),
    client.list(pods, { namespace }),
    client.list(localPools),
    client.list(persistentVolumes),
  ]);
  const records = await client.list(leakedVolumes);
  return takeInventory({
    ...{ namespace, now: client.now(), claims: claimList, pods: podList, taken: new Map() },
    volumes: volumes.filter(({ spec }) => spec.claimRef?.namespace === namespace),
    snapshots: snapshots.filter((it) => (volumeSnapshotOf(it) ?? it.metadata).namespace === namespace),
    records: records.filter((record) => namespaceOfRecord(record) === namespace),
    cluster: { volumes: byName(volumes), persistentVolumes: byName(pvs), pools: byName(pools), localNodes: new Map() },
  });
}

export async function planHandOver(session: Session, request: Request, timeoutMs: number): Promise<Plan> {
  const { client } = session;
  const { namespace, spec } = request;
  let [plan, isMissing] = [undefined as RestorePlan | undefined, false];
  await new Progress(timeoutMs).waitUntil(async () => {
    const present = await client.get(namespaces, { name: namespace });
    if (present && isDeleting(present)) return `namespace ${namespace} is still being deleted`;
    isMissing = !present;
    try {
      plan = planUndelete(await readInventory(client, namespace), spec.deleted ?? {}, spec.replace);
      return undefined;
    } catch (error) {
      if (!(error instanceof Obstacle)) throw error;
      if (error.isPassing) return error.message;
      throw new Error(`nothing changed. ${error.message}`, { cause: error });
    }
  });
  const recordNames = recordNamesIn(plan ?? {});
  const start = () => createRestore(client, { ...request, spec: { ...spec, deleted: { recordNames } } });
  const { steps, outcome, ...rest } = await planOf(session, request, plan ?? {}, { start });
  if (steps.length === 0) return { ...rest, steps, outcome };
  const create = () => client.create(namespaces, { metadata: { name: namespace } }).catch(ignoreConflict);
  const mayBeOthers = `Namespace ${namespace} may not be the one that had this data. Whoever uses it now gets the data.`;
  const empty = `Namespace ${namespace} holds nothing else: apply its manifests again.`;
  return {
    ...rest,
    warnings: [...(rest.warnings ?? []), !isMissing && mayBeOthers],
    steps: [
      ...(isMissing ? [{ description: `Create namespace ${namespace}`, run: create }] : []),
      handOver(client, namespace, recordNames),
      ...steps,
    ],
    outcome: isMissing ? `${typeof outcome === 'string' ? outcome : ''}\n${empty}` : outcome,
  };
}

export function recordNamesIn({ claims: ofClaims = [], snapshots = [] }: RestoreStatus): string[] {
  return [...ofClaims, ...snapshots].flatMap(({ recordName }) => recordName ?? []);
}

/** It also calls off each purge, so that none falls due while a key is missing or a node is away. */
export function handOver(client: Client, namespace: string, recordNames: string[]): Step {
  const run = async () => {
    const uid = (await client.get(namespaces, { name: namespace }))?.metadata.uid;
    if (!uid) throw new Error(`namespace ${namespace} was deleted meanwhile`);
    await pLimit(WRITES_AT_ONCE).map(recordNames, (name) =>
      retryOnConflict(async () => {
        const record = await client.get(leakedVolumes, { name });
        if (!record) throw new Error(`too late: the data of record ${name} was purged or recovered meanwhile`);
        if (isOpenTo(record, uid) && isKeptForGood(record)) return;
        const metadata = { annotations: isOpenTo(record, uid) ? undefined : { [Annotation.restoreTo]: uid } };
        await client.patch(leakedVolumes, record, { metadata, spec: { deletionPolicy: 'Retain', purgeAfter: null } });
      }),
    );
  };
  return {
    description: `Call off the purge of ${firstFew(recordNames, 20)}, and hand the data to namespace ${namespace}`,
    run,
  };
}
