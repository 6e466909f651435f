import { isAtWork, restorePhase, type LocalRestore } from '../../api/local-restore.ts';
import { isDeleting } from '../../api/owner.ts';
import { claimRefOf } from '../../binding/claims.ts';
import { namespaceOfRecord } from '../../binding/records.ts';
import { volumeSnapshotOf } from '../../binding/snapshot-content.ts';
import { KeyedLock } from '../../concurrency/keyed-lock.ts';
import { throttle } from '../../concurrency/throttle.ts';
import { keyOf } from '../../kube/types.ts';
import type { Manager } from '../manager.ts';
import { onNodeChange, onPoolChange } from '../watches.ts';
import { createRestoreContext } from './context.ts';
import { endSwap, readJournal } from './legacy.ts';
import { needsPlan, reconcileRestore } from './reconcile.ts';
import { MANY_CLAIMS } from './status.ts';

/** A pass looks at all of a restore's claims, and planning lists pods. So neither follows each single change. */
const COSTLY_PASS = { intervalMs: 250, burst: 0 };

export function setUpRestores(manager: Manager): void {
  const { role } = manager;
  const context = createRestoreContext(manager);
  const { view } = context;
  // The restores of a namespace are planned one at a time, so that each sees the claims that the others have taken.
  const planning = new KeyedLock();
  const queue = role.queue('restores', 8, (key) => {
    const [restore, reconcile] = [view.restores.get(key), () => reconcileRestore(context, key)];
    return restore && needsPlan(restore) ? planning.run(restore.metadata.namespace ?? '', reconcile) : reconcile();
  });
  const addSoon = throttle(COSTLY_PASS, queue.add);
  const unfinishedIn = view.restores.index((it) => (isAtWork(it) || needsPlan(it) ? it.metadata.namespace : undefined));
  const wake = (namespace = '') => {
    for (const restore of unfinishedIn(namespace)) {
      const isCheap = isAtWork(restore) && (restore.status?.claims?.length ?? 0) <= MANY_CLAIMS;
      (isCheap ? queue.add : addSoon)(keyOf(restore.metadata));
    }
  };
  const wakeAll = () => [...unfinishedIn.values()].forEach((namespace) => wake(namespace));

  view.restores.onChange(({ metadata }) => {
    queue.add(keyOf(metadata));
    wake(metadata.namespace);
  });
  view.claims.onChange(({ metadata }) => wake(metadata.namespace));
  view.job.onChange(wake);
  view.pendingPods.onChange(({ metadata }) => wake(metadata.namespace));
  view.volumes.onChange(({ spec }, { previous }) => wake((spec.claimRef ?? previous?.spec.claimRef)?.namespace));
  view.persistentVolumes.onChange((pv) => wake(claimRefOf(pv)?.namespace));
  view.replicas.onChange(({ spec }) => wake(spec.source?.restore.namespace));
  view.records.onChange((record) => wake(namespaceOfRecord(record)));
  view.snapshots.onChange((it) => [it.metadata, volumeSnapshotOf(it)].forEach((name) => wake(name?.namespace)));
  onNodeChange(context, wakeAll);
  onPoolChange(context, wakeAll);

  const swaps = role.queue('swaps', 4, (name) => endSwap(context, name));
  view.volumes.onChange((volume) => readJournal(volume) && swaps.add(volume.metadata.name));
  registerRestoreMetrics(manager);
}

function registerRestoreMetrics({ context: { view, client }, gauge }: Manager): void {
  const phaseOf = ({ status }: LocalRestore) => status?.phase ?? 'Pending';
  gauge('restores', 'LocalRestores in each phase.', ['phase'], () => {
    const groups = Object.groupBy(view.restores.list(), phaseOf);
    return restorePhase.options.map((phase) => [{ phase }, groups[phase]?.length ?? 0]);
  });
  const help = 'The longest time for which a restore has got no further.';
  gauge('restore_stalled_seconds', help, ['restore_namespace', 'phase'], () => {
    const isDue = (it: LocalRestore) => isAtWork(it) || (needsPlan(it) && !it.spec.planOnly && !isDeleting(it));
    const labelsOf = (it: LocalRestore) => ({ restore_namespace: it.metadata.namespace ?? '', phase: phaseOf(it) });
    const since = ({ metadata, status }: LocalRestore) =>
      Date.parse(status?.progressTime ?? metadata.creationTimestamp);
    const groups = Map.groupBy(view.restores.list().filter(isDue), (restore) => JSON.stringify(labelsOf(restore)));
    return [...groups.values()].map((restores) => [
      labelsOf(restores[0] as LocalRestore),
      Math.max(client.now() - Math.min(...restores.map(since)), 0) / 1000,
    ]);
  });
}
