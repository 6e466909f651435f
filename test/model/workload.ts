// A StatefulSet of one pod, with the scheduler and the kubelets that run it.
import { ApiError } from '../../src/kube/errors.ts';
import type { Json } from '../lab/api.ts';
import { storageBehind } from './disk.ts';
import type { Process } from './process.ts';
import type { Machine, World } from './world.ts';

const POD = { namespace: 'db', name: 'app' };

export class Workload {
  /** The claims that its next pod uses. With none, it is scaled to zero. */
  claimNames: string[] = [];
  /** Its disruption budget allows no eviction. */
  protected = false;
  /** The storage that the pod has open, and the storage that someone on the node has opened by hand. */
  mounts: string[] = [];
  readonly openedByHand = new Set<string>();
  readonly #world: World;
  /** Where the pod's PVs led when it was scheduled. A kubelet goes on trying that after a PV has gone. */
  #known: string[] = [];

  constructor(world: World) {
    this.#world = world;
  }

  get pod(): Json {
    return this.#world.store.get('Pod', `${POD.namespace}/${POD.name}`);
  }

  isOpen(id: string): boolean {
    return this.mounts.includes(id) || this.openedByHand.has(id) || this.#world.jobs.isOpen(id);
  }

  /** Whether a pod that has a node names the claim, which Kubernetes then keeps. */
  uses(claimName: string): boolean {
    return Boolean(this.pod?.spec.nodeName) && claimNamesOf(this.pod).includes(claimName);
  }

  scale(claimNames: string[]) {
    this.claimNames = claimNames;
    if (this.pod && claimNames.length === 0) this.#world.store.delete(this.pod);
    this.#world.kubernetes.wake();
  }

  evict({ metadata }: Json, dryRun: boolean, author: Process) {
    const { pod } = this;
    if (!pod) return;
    if (pod.metadata.uid !== metadata.uid) throw new ApiError('evict', 409, { message: 'conflict' });
    if (this.protected && pod.status.phase === 'Running')
      throw new ApiError('evict', 429, { message: 'The disruption budget allows no eviction.' });
    if (!dryRun) this.#world.store.delete(pod, author);
  }

  /** The pod can no longer write to anything on this machine, which has lost its power or its disk. */
  cutOff({ disks }: Machine) {
    const isElsewhere = (id: string) => !disks.some(({ identity }) => id.startsWith(`${identity}:`));
    this.mounts = this.mounts.filter(isElsewhere);
  }

  /** Takes one step, and returns whether there was one to take. */
  step(): boolean {
    const { store, machines } = this.#world;
    const { pod } = this;
    // A kubelet also stops a pod that a restore of etcd has forgotten, or has taken back to before it had a node.
    if (!pod?.spec.nodeName) this.mounts = [];
    if (!pod) return this.claimNames.length > 0 && this.#create();
    const patch = (change: Json) => store.patch(pod, change, 'kubernetes') !== pod;
    const machine = machines.find(({ name }) => name === pod.spec.nodeName);
    const hasNode = machine && store.get('Node', machine.name);
    if (pod.metadata.deletionTimestamp) {
      if (hasNode && !machine.agent) return false;
      this.mounts = [];
      return patch({ metadata: { finalizers: null } });
    }
    if (!machine) return this.#schedule(pod, patch);
    if (!hasNode) return store.delete(pod, 'kubernetes') !== pod;
    return this.mounts.length === 0 && this.#mount(pod, machine) && patch({ status: { phase: 'Running' } });
  }

  #create(): boolean {
    const volumes = this.claimNames.map((claimName) => ({ name: claimName, persistentVolumeClaim: { claimName } }));
    const metadata = { ...POD, ownerReferences: [{ kind: 'StatefulSet', controller: true }] };
    this.#world.store.create('Pod', { metadata, spec: { containers: [], volumes } }, 'kubernetes');
    return true;
  }

  /** The PV of each of the pod's claims, where that is bound and not being deleted. */
  volumesOf(pod: Json): Json[] {
    const { store } = this.#world;
    return claimNamesOf(pod).map((name) => {
      const claim = store.get('PersistentVolumeClaim', `${POD.namespace}/${name}`);
      const isUsable = claim?.status.phase === 'Bound' && !claim.metadata.deletionTimestamp;
      const pv = isUsable ? store.get('PersistentVolume', claim.spec.volumeName) : undefined;
      return pv?.spec.claimRef?.uid === claim?.metadata.uid ? pv : undefined;
    });
  }

  #schedule(pod: Json, patch: (change: Json) => boolean): boolean {
    const volumes = this.volumesOf(pod);
    if (!volumes.every(Boolean)) return false;
    const [nodeName, other] = new Set<string>(volumes.map(nodeOf));
    if (other || !this.#world.store.get('Node', nodeName!)) return false;
    this.#known = volumes.map((pv) => storageBehind(pv.spec));
    return patch({ spec: { nodeName } });
  }

  #mount(pod: Json, machine: Machine): boolean {
    const ids = this.volumesOf(pod).map((pv, index) => (pv ? storageBehind(pv.spec) : this.#known[index]!));
    const reachable = this.#world.reachableOn(machine);
    if (!ids.every((id) => reachable.includes(id))) return false;
    this.mounts = ids;
    this.#world.referee.restores.mounted(claimNamesOf(pod), ids);
    return ids.length > 0;
  }
}

export const nodeOf = (pv: Json): string =>
  pv.spec.nodeAffinity.required.nodeSelectorTerms[0].matchExpressions[0].values[0];

export const claimNamesOf = (pod: Json): string[] =>
  pod.spec.volumes.flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? []);
