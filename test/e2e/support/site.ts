import { expect } from 'chai';
import { join } from 'node:path';
import { startControlPlane, type ControlPlane } from '../../lab/control-plane.ts';
import { namespace } from '../../lab/installation.ts';
import { Metrics } from '../../lab/metrics.ts';
import { repository, run } from '../../lab/process.ts';
import { startNode } from '../../lab/vm/node.ts';
import type { Vm } from '../../lab/vm/vm.ts';
import { eventually } from '../../lab/wait.ts';

export const NODE = 'node-1';
export const NODE_GRACE = '10s';

/** `eventually`, with the patience that emulation needs, and pauses that leave the processors to the guest. */
export const until = <T>(check: () => T | Promise<T>) => eventually(check, { timeout: 300_000, interval: 500 });

const disks = { thick: '2G', thin: '1G', tiny: '128M', mounted: '64M', raw: '16M' };

const probes = { timeoutSeconds: 60, startupSeconds: 600 };
const values = {
  volumeGroup: 'data',
  pools: [{ name: 'thin', spec: { lvm: { volumeGroup: 'sparse', thin: { name: 'thin', overcommitPercent: 300 } } } }],
  storageClasses: [{ name: 'thin-xfs', parameters: { poolName: 'thin', fsType: 'xfs' } }],
  image: { repository: 'localhost/localvolume', tag: 'e2e', pullPolicy: 'Never' },
  nodeGrace: NODE_GRACE,
  scanInterval: '15s',
  controller: { probes },
  agent: { probes },
};

/** A control plane and one virtual machine, on which Helm has installed the operator. */
export class Site {
  cluster!: ControlPlane;
  vm!: Vm;

  get api() {
    return this.cluster.api;
  }

  async start() {
    this.cluster = await startControlPlane({ nodeLifecycle: true });
    this.vm = await startNode(this.cluster, NODE, disks);
    await this.vm.sh('vgcreate data /dev/disk/by-id/virtio-thick; vgcreate sparse /dev/disk/by-id/virtio-thin');
    await this.install();
  }

  async stop() {
    await this.vm?.stop();
    await this.cluster?.stop();
  }

  helm(args: string[], input?: string) {
    const home = join(this.cluster.directory, 'helm');
    const env = { KUBECONFIG: this.cluster.kubeconfig, HELM_CACHE_HOME: home, HELM_CONFIG_HOME: home };
    return run('helm', [...args, '--namespace', namespace], { env, input, timeout: 400_000 });
  }

  /** Installs or upgrades, and waits until only the new pods are left, all ready. */
  async install(...settings: string[]) {
    const release = ['localvolume', join(repository, 'config/chart'), '--create-namespace', '--values', '-'];
    const overrides = settings.flatMap((setting) => ['--set', setting]);
    await this.helm(['upgrade', '--install', ...release, ...overrides], JSON.stringify(values));
    await until(async () => {
      const deployment = await this.api.get('Deployment', 'localvolume-controller', { namespace });
      const pods = await this.api.list('Pod', { namespace });
      const { image } = deployment.spec.template.spec.containers[0];
      const seen = pods.map((pod) => [pod.spec.containers[0].image, isReady(pod)]);
      expect(seen, 'the images and readiness of the pods').to.eql(
        Array(deployment.spec.replicas + 1).fill([image, true]),
      );
    });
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
    const guest = (script) => () => this.vm.sh(script, { timeoutMs: 60_000 });
    const sources = {
      objects: kubectl('get nodes,pods,pvc,pv --all-namespaces --output wide'),
      ours: kubectl('get lpool,lnode,lvol,lsnap,lleak --all-namespaces --output wide'),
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
