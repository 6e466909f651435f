// Kubernetes' Job controller and garbage collector, with the scheduler and the kubelets that run the Jobs' pods.
import { formatPage, unpack, type Order } from '../../src/api/job-task.ts';
import { Label } from '../../src/api/names.ts';
import { JobError } from '../../src/job/error.ts';
import { keyOf } from '../../src/kube/types.ts';
import type { Json } from '../lab/api.ts';
import { storageBehind } from './disk.ts';
import { isDeleting, servesJob } from './referee/facts.ts';
import { Repository } from './repository.ts';
import { claimNamesOf, nodeOf } from './workload.ts';
import type { Machine, World } from './world.ts';

/** Long enough that a history can act while a Job runs. */
const RUN_MS = 3000;
/** How long a pod stays on a machine that is off, before Kubernetes deletes it. */
const TOLERATION_MS = 30_000;

/**
 * The garbage collector deletes an object of one name at most this often. A controller whose watch is down makes it again
 * each time, and if that took no time, the watch would never come back.
 */
const COLLECTION_MS = 500;

export const ENDINGS = ['fails', 'is killed', 'is killed when its work is done'] as const;
type Ending = (typeof ENDINGS)[number] | 'succeeds';

interface Container {
  /** The storage that it has open, in the order of its pod's claims. */
  mounts: string[];
  ending: Ending;
  isDue: boolean;
  /** Does the rest of its work, and returns its answer. */
  finish?: () => object;
}

const ownerOf = ({ metadata }: Json) => metadata.ownerReferences[0];
const orderOf = ({ spec }: Json) => unpack(spec.containers[0].args[0]) as Order;
const hasStopped = ({ status }: Json) => status.phase === 'Succeeded' || status.phase === 'Failed';

const UNREACHABLE = new JobError('StoreUnreachable', 'The store does not answer.');

/** Returns what the work gives, or the error with which a Job would end. */
function attempt<T>(work: () => T): T | JobError {
  try {
    return work();
  } catch (error) {
    if (error instanceof JobError) return error;
    throw error;
  }
}

export class Jobs {
  readonly repository: Repository;
  /** How the next containers that start will end. All others succeed. */
  readonly endings: Ending[] = [];
  /** The repository's store is slow, so no container ends by itself until the next `heal`. */
  slow = false;
  readonly #world: World;
  /** By the UID of its pod. */
  readonly #containers = new Map<string, Container>();
  readonly #justCollected = new Set<string>();

  constructor(world: World) {
    this.#world = world;
    this.repository = new Repository(world);
  }

  get pods(): Json[] {
    return this.#world.store.list('Pod').filter(servesJob);
  }

  isOpen(id: string): boolean {
    return this.#containers.values().some(({ mounts }) => mounts.includes(id));
  }

  /** Kubernetes keeps a claim for a pod that has a node, even after that pod has stopped. */
  uses(claimName: string): boolean {
    return this.pods.some((pod) => pod.spec.nodeName && claimNamesOf(pod).includes(claimName));
  }

  heal() {
    if (this.slow) this.#world.kubernetes.wake();
    this.slow = false;
  }

  /** The machine has lost its power or its disk. */
  cutOff(machine: Machine) {
    const { store, scheduler, kubernetes } = this.#world;
    for (const pod of this.pods.filter(({ spec }) => spec.nodeName === machine.name)) {
      const { uid } = pod.metadata;
      if (this.#containers.has(uid)) this.#containers.set(uid, { mounts: [], ending: 'is killed', isDue: true });
      scheduler.after(TOLERATION_MS, kubernetes, () => {
        const live = this.pods.find(({ metadata }) => metadata.uid === uid);
        if (live && !machine.agent) store.delete(live, 'kubernetes');
      });
    }
  }

  /** Takes one step, and returns whether there was one to take. */
  step(): boolean {
    const { store, setup } = this.#world;
    if (!setup.jobs) return false;
    // A kubelet also stops a pod that was deleted by force, or that a restore of etcd has forgotten.
    for (const uid of this.#containers.keys())
      if (!this.pods.some(({ metadata }) => metadata.uid === uid)) this.#containers.delete(uid);
    return (
      this.pods.some((pod) => this.#stepPod(pod)) ||
      store.list('Job').some((job) => this.#stepJob(job)) ||
      this.#collectGarbage()
    );
  }

  #collectGarbage(): boolean {
    const { store, scheduler, kubernetes } = this.#world;
    const isOrphan = (object: Json) => {
      const { kind, name, uid } = ownerOf(object);
      return !isDeleting(object) && store.get(kind, keyOf({ ...object.metadata, name }))?.metadata.uid !== uid;
    };
    const owned = ['Job', 'Pod', 'PersistentVolumeClaim'].flatMap((kind) => store.list(kind)).filter(servesJob);
    const nameOf = ({ kind, metadata }: Json) => `${kind} ${metadata.name}`;
    const orphan = owned.find((object) => isOrphan(object) && !this.#justCollected.has(nameOf(object)));
    if (!orphan) return false;
    this.#justCollected.add(nameOf(orphan));
    scheduler.after(COLLECTION_MS, kubernetes, () => {
      this.#justCollected.delete(nameOf(orphan));
      kubernetes.wake();
    });
    return Boolean(store.delete(orphan, 'kubernetes'));
  }

  /** A Job gets one pod and no second try. */
  #stepJob(job: Json): boolean {
    const { store } = this.#world;
    const { namespace, name, uid } = job.metadata;
    if (job.status?.conditions) return false;
    const pod = this.pods.find((each) => ownerOf(each).uid === uid);
    const report = (status: Json) => store.patch(job, { status }, 'kubernetes') !== job;
    if (pod && !hasStopped(pod) && !isDeleting(pod)) return report({ active: 1 });
    if (pod ?? job.status?.active) {
      const type = pod?.status.phase === 'Succeeded' ? 'Complete' : 'Failed';
      return report({ active: 0, conditions: [{ type, status: 'True' }] });
    }
    if (store.isNamespaceTerminating) return false;
    const { metadata, spec } = job.spec.template;
    const own = { namespace, name: this.#world.newID(`${name}-`), ownerReferences: [{ kind: 'Job', name, uid }] };
    return Boolean(store.create('Pod', { metadata: { ...metadata, ...own }, spec }, 'kubernetes'));
  }

  #stepPod(pod: Json): boolean {
    const { store, machines } = this.#world;
    const { uid } = pod.metadata;
    const machine = machines.find(({ name }) => name === pod.spec.nodeName);
    const hasNode = machine && store.get('Node', machine.name);
    if (hasNode && !machine.agent) return false;
    if (isDeleting(pod)) {
      this.#containers.delete(uid);
      return this.#patch(pod, { metadata: { finalizers: null } });
    }
    if (!machine) return this.#schedule(pod);
    if (!hasNode) return store.delete(pod, 'kubernetes') !== pod;
    if (hasStopped(pod)) return false;
    const container = this.#containers.get(uid);
    if (!container) return this.#start(pod, machine);
    return container.isDue && !this.slow && this.#stop(pod, container);
  }

  #schedule(pod: Json): boolean {
    const { store, machines, workload } = this.#world;
    const volumes = workload.volumesOf(pod);
    if (!volumes.every(Boolean)) return false;
    const fits = ({ name, agent }: Machine) =>
      agent && store.get('Node', name) && volumes.every((pv) => nodeOf(pv) === name);
    const nodeName = machines.find(fits)?.name;
    return nodeName !== undefined && this.#patch(pod, { spec: { nodeName } });
  }

  #start(pod: Json, machine: Machine): boolean {
    const { workload, scheduler, kubernetes } = this.#world;
    const mounts = workload.volumesOf(pod).map((pv) => pv && storageBehind(pv.spec));
    if (!mounts.every((id) => this.#world.reachableOn(machine).includes(id))) return false;
    const rest = attempt(() => this.repository.begin(orderOf(pod).task, mounts, pod.metadata.labels[Label.jobOf]));
    const finish = rest instanceof JobError ? () => rest : rest;
    const container: Container = { mounts, ending: this.endings.shift() ?? 'succeeds', isDue: false, finish };
    this.#containers.set(pod.metadata.uid, container);
    scheduler.after(RUN_MS, kubernetes, () => {
      container.isDue = true;
      kubernetes.wake();
    });
    this.#patch(pod, { status: { phase: 'Running' } });
    return true;
  }

  #stop(pod: Json, { finish, ending }: Container): boolean {
    const works = ending === 'succeeds' || ending === 'is killed when its work is done';
    const result = works ? attempt(finish!) : UNREACHABLE;
    const outcome =
      result instanceof JobError ? { failure: { reason: result.reason, message: result.message } } : { answer: result };
    const terminated = ending.startsWith('is killed')
      ? { exitCode: 137 }
      : { exitCode: outcome.failure ? 1 : 0, message: formatPage(outcome, orderOf(pod).page) };
    const phase = terminated.exitCode === 0 ? 'Succeeded' : 'Failed';
    this.#containers.delete(pod.metadata.uid);
    return this.#patch(pod, { status: { phase, containerStatuses: [{ name: 'restic', state: { terminated } }] } });
  }

  #patch(pod: Json, change: Json): boolean {
    return this.#world.store.patch(pod, change, 'kubernetes') !== pod;
  }
}
