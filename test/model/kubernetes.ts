// What Kubernetes' own controllers do for claims, PersistentVolumes and pods. Like any actor, they can fall behind.
import { crdName, definitions } from '../../src/api/crd.ts';
import { KubernetesAnnotation } from '../../src/api/names.ts';
import { keyOf } from '../../src/kube/types.ts';
import type { Json } from '../lab/api.ts';
import type { Jobs } from './jobs.ts';
import type { Actor, Scheduler, Task } from './scheduler.ts';
import type { Store } from './store.ts';
import type { Workload } from './workload.ts';

const WATCHED = ['PersistentVolume', 'PersistentVolumeClaim', 'StorageClass', 'Pod', 'Node', 'Job'];

export class Kubernetes implements Actor {
  readonly scheduler: Scheduler;
  readonly skewMs = 0;
  readonly dead = false;
  heldTasks?: Task[];
  readonly #store: Store;
  readonly #workload: Workload;
  readonly #jobs: Jobs;
  #awake = false;

  constructor(scheduler: Scheduler, store: Store, workload: Workload, jobs: Jobs) {
    this.scheduler = scheduler;
    this.#store = store;
    this.#workload = workload;
    this.#jobs = jobs;
    store.observers.add(({ object, gone }) => {
      const hasOwnerGone = gone && (object.kind === 'LocalBackup' || object.spec?.backup);
      if (WATCHED.includes(object.kind) || hasOwnerGone) this.wake();
    });
  }

  /** Each task makes one write, which wakes the next, so that anything can happen between two of them. */
  wake() {
    if (this.#awake) return;
    this.#awake = true;
    const run = () => {
      this.#awake = false;
      // The scheduler goes first at times, so that it can act on a claim that is about to be found Lost.
      if (this.#workload.pod && this.scheduler.random.chance(0.5) && this.#workload.step()) return;
      for (const [object, patch] of this.#wanted()) {
        if (this.#store.patch(object, patch, 'kubernetes') !== object) return;
      }
      if (!this.#workload.step()) this.#jobs.step();
    };
    this.scheduler.add({ actor: this, run, isWrite: true });
  }

  /** Deletes the objects of each CRD that is being deleted. When they have gone, the CRD is installed anew. */
  finishCrdDeletions() {
    const store = this.#store;
    for (const definition of definitions.filter(({ kind }) => store.terminating.has(kind))) {
      const objects = store.list(definition.kind);
      for (const object of objects) store.delete(object, 'kubernetes');
      if (objects.length > 0) {
        this.scheduler.after(1000, this, () => this.finishCrdDeletions());
        continue;
      }
      const name = crdName(definition);
      store.patch(store.get('CustomResourceDefinition', name), { metadata: { finalizers: null } }, 'kubernetes');
      store.create('CustomResourceDefinition', { metadata: { name } });
      store.terminating.delete(definition.kind);
    }
  }

  *#wanted(): Generator<[object: Json, patch: Json]> {
    const volumes = this.#store.list('PersistentVolume');
    for (const pv of volumes) {
      const { claimRef } = pv.spec;
      const claim = claimRef?.uid && this.#store.get('PersistentVolumeClaim', keyOf(claimRef));
      const exists = claim && claim.metadata.uid === claimRef.uid;
      const isSpare = exists && (claim.spec.volumeName ?? pv.metadata.name) !== pv.metadata.name;
      // A PV whose claim has bound another is released under Delete, and otherwise stays reserved by name.
      if (isSpare && pv.spec.persistentVolumeReclaimPolicy !== 'Delete')
        yield [pv, { spec: { claimRef: { uid: null } } }];
      const claimed = exists && !isSpare ? 'Bound' : 'Released';
      yield [pv, { status: { phase: claimRef?.uid ? claimed : 'Available' } }];
      if (pv.status.phase !== 'Bound') yield* unprotect(pv);
    }
    for (const claim of this.#store.list('PersistentVolumeClaim')) {
      const { name } = claim.metadata;
      if (!this.#workload.uses(name) && !this.#jobs.uses(name)) yield* unprotect(claim);
      if (claim.status.phase === 'Pending') yield* this.#bind(claim, volumes);
      else yield* this.#follow(claim);
    }
  }

  /** A claim that has been bound is Lost for as long as its PV is gone, or is another claim's. */
  *#follow(claim: Json): Generator<[object: Json, patch: Json]> {
    const { namespace, name, uid } = claim.metadata;
    const pv = this.#store.get('PersistentVolume', claim.spec.volumeName);
    if (pv && !pv.spec.claimRef) yield [pv, { spec: { claimRef: { namespace, name, uid } } }];
    yield [claim, { status: { phase: pv?.spec.claimRef?.uid === uid ? 'Bound' : 'Lost' } }];
  }

  *#bind(claim: Json, volumes: Json[]): Generator<[object: Json, patch: Json]> {
    const { namespace, name, uid } = claim.metadata;
    const { volumeName, storageClassName } = claim.spec;
    const fitting = volumes.filter(({ metadata, spec }) =>
      volumeName ? metadata.name === volumeName : spec.storageClassName === storageClassName,
    );
    const usable = fitting.filter(({ metadata, spec }) => !metadata.deletionTimestamp || spec.claimRef?.uid === uid);
    const pv =
      usable.find(({ spec: { claimRef } }) => claimRef?.name === name && (claimRef.uid ?? uid) === uid) ??
      usable.find(({ spec }) => !spec.claimRef);
    if (pv) {
      yield [pv, { spec: { claimRef: { namespace, name, uid } } }];
      yield [claim, { spec: { volumeName: pv.metadata.name }, status: { phase: 'Bound' } }];
      return;
    }
    const provisioner = !volumeName && this.#store.get('StorageClass', storageClassName)?.provisioner;
    if (provisioner)
      yield [claim, { metadata: { annotations: { [KubernetesAnnotation.storageProvisioner]: provisioner } } }];
  }
}

function* unprotect(object: Json): Generator<[object: Json, patch: Json]> {
  const { deletionTimestamp, finalizers } = object.metadata;
  if (deletionTimestamp)
    yield [object, { metadata: { finalizers: finalizers.filter((name) => !name.startsWith('kubernetes.io/')) } }];
}
