import { expect } from 'chai';
import { join } from 'node:path';
import { startControlPlane, type ControlPlane } from '../../lab/control-plane.ts';
import { customKinds, namespace } from '../../lab/installation.ts';
import { Metrics } from '../../lab/metrics.ts';
import { repository, run } from '../../lab/process.ts';
import { startNode } from '../../lab/vm/node.ts';
import type { Vm } from '../../lab/vm/vm.ts';
import { eventually } from '../../lab/wait.ts';

export const NODE = 'node-1';
export const SECOND_NODE = 'node-2';
export const NODE_GRACE = '10s';

/** `eventually`, with the patience that emulation needs, and pauses that leave the processors to the guest. */
export const until = <T>(check: () => T | Promise<T>) => eventually(check, { timeout: 300_000, interval: 500 });

const disks = { thick: '2G', thin: '1G', tiny: '128M', crowded: '128M', mounted: '64M', raw: '16M' };

const probes = { timeoutSeconds: 60, startupSeconds: 600 };
/** The latest release is installed with these too, so a value that only this chart knows goes into `install`'s call. */
const values = {
  volumeGroup: 'data',
  pools: [{ name: 'thin', spec: { lvm: { volumeGroup: 'sparse', thin: { name: 'thin', overcommitPercent: 300 } } } }],
  storageClasses: [{ name: 'thin-xfs', parameters: { poolName: 'thin', fsType: 'xfs' } }],
  image: { repository: 'localhost/localvolume', pullPolicy: 'Never' },
  nodeGrace: NODE_GRACE,
  scanInterval: '15s',
  // Under emulation, each further replica makes every roll-out and reboot slower.
  controller: { probes, replicas: 1 },
  agent: { probes },
};

/** A checkout, and the tag of the image that the guest has of it. */
export interface Build {
  source: string;
  tag: 'current' | 'released';
}

export const thisBuild: Build = { source: repository, tag: 'current' };

export const chartOf = ({ source }: Build) => join(source, 'config/chart');

/** A control plane and one virtual machine or two, on which Helm installs the operator. */
export class Site {
  cluster!: ControlPlane;
  vm!: Vm;
  second?: Vm;
  isInstalled = false;
  /** The port of an S3 server on the host's loopback, which the first guest is then let reach. */
  storePort?: number;

  get api() {
    return this.cluster.api;
  }

  async start({ twoNodes = false } = {}) {
    this.cluster = await startControlPlane({ nodeLifecycle: true });
    this.vm = await startNode(this.cluster, NODE, disks, 1, this.storePort);
    this.second = twoNodes ? await startNode(this.cluster, SECOND_NODE, disks, 2) : undefined;
    for (const vm of this.#guests) {
      await vm.sh('vgcreate data /dev/disk/by-id/virtio-thick; vgcreate sparse /dev/disk/by-id/virtio-thin');
    }
  }

  get #guests() {
    return this.second ? [this.vm, this.second] : [this.vm];
  }

  vmOf(pod) {
    return pod.spec.nodeName === SECOND_NODE ? this.second! : this.vm;
  }

  async stop() {
    await this.vm?.stop();
    await this.second?.stop();
    await this.cluster?.stop();
    this.isInstalled = false;
  }

  helm(args: string[], input?: string) {
    const home = join(this.cluster.directory, 'helm');
    const env = { KUBECONFIG: this.cluster.kubeconfig, HELM_CACHE_HOME: home, HELM_CONFIG_HOME: home };
    return run('helm', [...args, '--namespace', namespace], { env, input, timeout: 400_000 });
  }

  /** Installs or upgrades with the lab's values and these `settings`, and waits for the pods. */
  async install(build = thisBuild, ...settings: string[]) {
    const release = ['localvolume', chartOf(build), '--create-namespace', '--values', '-'];
    const overrides = [`image.tag=${build.tag}`, ...settings].flatMap((setting) => ['--set', setting]);
    await this.helm(['upgrade', '--install', ...release, ...overrides], JSON.stringify(values));
    this.isInstalled = true;
    await this.untilRunning(build);
  }

  /** Waits until only the pods of this build are left, all ready. */
  untilRunning({ tag }: Build) {
    return until(async () => {
      const deployment = await this.api.get('Deployment', 'localvolume-controller', { namespace });
      const pods = await this.api.list('Pod', { namespace });
      const seen = pods.map((pod) => [pod.spec.containers[0].image, isReady(pod)]);
      expect(seen, 'the images and readiness of the pods').to.eql(
        Array(deployment.spec.replicas + this.#guests.length).fill([`${values.image.repository}:${tag}`, true]),
      );
    });
  }

  async uninstall() {
    await this.helm(['uninstall', 'localvolume']);
    this.isInstalled = false;
    await until(async () => expect(await this.api.list('Pod', { namespace })).to.eql([]));
  }

  /** Also removes the pools, the CRDs and the CSIDriver, so that the next install is a first one. */
  async uninstallCompletely() {
    await this.uninstall();
    for (const { metadata } of await this.api.list('LocalPool')) {
      await this.api.patch('LocalPool', metadata.name, { metadata: { finalizers: null } });
    }
    const definitions = customKinds.map((kind) => `${kind.toLowerCase()}s.localvolume.io`);
    await this.cluster.kubectl(['delete', 'crd', '--ignore-not-found', ...definitions]);
    await this.api.delete('CSIDriver', 'localvolume.io');
  }

  operatorPods(role: 'agent' | 'controller') {
    return this.api.list('Pod', { namespace, query: { labelSelector: `app.kubernetes.io/component=${role}` } });
  }

  /** Asks from inside the guest: the host has no way to a pod's address. */
  async metrics(pod) {
    const request = 'GET /metrics HTTP/1.0\r\n\r\n';
    const answer = await this.vm.sh(`exec 3<>/dev/tcp/${pod.status.podIP}/8080; printf '${request}' >&3; cat <&3`);
    expect(answer).to.match(/^HTTP\S+ 200 /);
    return new Metrics(`${answer.slice(answer.indexOf('\r\n\r\n')).trim()}\n`);
  }

  /** The paths of all logical volumes on the node. */
  async logicalVolumes() {
    return (await this.vm.sh('lvs --noheadings --options lv_path')).split(/\s+/);
  }

  async printState() {
    const kubectl = (line) => () => this.cluster.kubectl(line.split(' '));
    const guest = (script) => async () => {
      const running = this.#guests.filter(({ isOn }) => isOn);
      return (await Promise.all(running.map((vm) => vm.sh(script, { timeoutMs: 60_000 })))).join('\n\n');
    };
    const sources = {
      objects: kubectl('get nodes,pods,pvc,pv --all-namespaces --output wide'),
      ours: kubectl('get lpool,lnode,lvol,lsnap,lleak,lmove,lbackup,localrestore --all-namespaces --output wide'),
      conditions: kubectl('get lvol --output jsonpath={range.items[*]}{.metadata.name}{.status}{"\\n"}{end}'),
      events: async () => (await kubectl('events --all-namespaces')()).split('\n').slice(-25).join('\n'),
      operator: guest(`tail --verbose --lines 40 /var/log/pods/${namespace}_*/*/*.log`),
      storage: guest('lvs; findmnt --list --real --output SOURCE,TARGET; losetup'),
      kubelet: guest('journalctl --unit kubelet --output cat --grep ^E --lines 12 | cut -c 1-500'),
      console: async () => (await this.vm.console()).slice(-2000),
    };
    for (const [title, read] of Object.entries(sources)) {
      console.log(`\n----- ${title} -----\n${await Promise.try(read).catch(String)}`);
    }
  }
}

export function condition(object, type: string) {
  return object?.status?.conditions?.find((each) => each.type === type);
}

export function isReady(pod) {
  return !pod.metadata.deletionTimestamp && condition(pod, 'Ready')?.status === 'True';
}

export const site = new Site();
