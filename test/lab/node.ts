import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import type { Api } from './api.ts';
import type { ControlPlane } from './control-plane.ts';
import { LvmFaults } from './faults.ts';
import { namespace, type Installation } from './installation.ts';
import { Program, type ProgramOptions } from './program.ts';
import { VolumeGroup } from './volume-group.ts';

export const Mi = 2 ** 20;
export const Gi = 2 ** 30;

export interface NodeOptions {
  /** The bytes that its volume group `data` can hand out: 10Gi unless told. */
  size?: number;
  /** The size of the group's metadata area. */
  metadataBytes?: number;
  /** False for a node with no `group` and no `faults`, which needs no root. */
  lvm?: boolean;
  labels?: Record<string, string>;
  /** The value of `kubernetes.io/hostname`: the node's name unless told. */
  hostname?: string;
  /** How to start its agent, or false to leave it stopped. */
  agent?: ProgramOptions | false;
}

interface Surroundings {
  cluster: ControlPlane;
  installation: Installation;
  directory: string;
}

type Parts = Surroundings & Pick<LabNode, 'group' | 'faults'>;

/** A machine with no kubelet: a hand-made Node object, real LVM on a loop file, and an agent. */
export class LabNode {
  readonly name: string;
  /** `start`, `stop`, `kill`, `restart`, `metrics`, `log`. */
  readonly agent: Program;
  /** `volumes`, `lvm`, `hideDisk`, `showDisk`, `replaceDisk`. */
  readonly group: VolumeGroup;
  /** Faults in the agent's `lvm`, and the commands that it has run. */
  readonly faults: LvmFaults;
  /** Its agent's working directory, and so what `/proc/self/cwd` means on this node alone. */
  readonly directory: string;
  readonly #cluster: ControlPlane;
  readonly #labels: Record<string, string>;

  static async create(name: string, options: NodeOptions, surroundings: Surroundings) {
    const { size: sizeBytes, metadataBytes } = options;
    const parentDirectory = surroundings.directory;
    const lvm = options.lvm !== false && {
      group: await VolumeGroup.create({ sizeBytes, metadataBytes, parentDirectory }),
      faults: await LvmFaults.create(parentDirectory),
    };
    return new LabNode(name, options, { ...surroundings, ...lvm } as Parts);
  }

  private constructor(name: string, options: NodeOptions, parts: Parts) {
    this.name = name;
    this.group = parts.group;
    this.faults = parts.faults;
    this.directory = mkdtempSync(join(parts.directory, 'node-'));
    this.#cluster = parts.cluster;
    this.#labels = {
      'kubernetes.io/os': 'linux',
      'kubernetes.io/hostname': options.hostname ?? name,
      ...options.labels,
    };
    this.agent = new Program(parts.cluster, {
      name: `agent ${name}`,
      logFile: join(parts.directory, `agent-${name.slice(0, 200)}.log`),
      args: ['agent', '--node-name', name, '--scan-interval', '1s', '--metadata-only'],
      cwd: this.directory,
      env: { ...this.group?.env, ...this.faults?.env },
      credentials: () => parts.installation.agentCredentials(name),
    });
  }

  /** The logical volumes in its group, with their tags. */
  volumes() {
    return this.group.volumes();
  }

  /** Creates its Node object, Ready and schedulable. */
  async register() {
    await registerNode(this.#cluster.api, this.name, this.#labels);
  }

  /** Deletes its Node object, and leaves the agent and the disk as they are. */
  async unregister() {
    await this.#cluster.api.delete('Node', this.name);
  }

  async setReady(ready: boolean) {
    await this.#cluster.api.patchStatus('Node', this.name, { conditions: [readyCondition(ready)] });
  }

  /** The machine dies and its Node is deleted. Its disk is kept for `comeBack`. */
  async vanish() {
    await this.agent.kill();
    await this.unregister();
    await this.#shortenLease();
  }

  /** A dead agent's Lease lasts four more seconds, which many tests would only wait out. */
  async #shortenLease() {
    const { api } = this.#cluster;
    const name = `agent-${this.name}`;
    if (!(await api.get('Lease', name, { namespace }))) return;
    const spec = { leaseDurationSeconds: 1, renewTime: new Date().toISOString().replace('Z', '000Z') };
    await api.patch('Lease', name, { spec }, { namespace });
  }

  async comeBack() {
    await this.register();
    await this.agent.start();
  }

  async destroy() {
    await this.agent.kill();
    await Promise.all([this.faults?.remove(), this.group?.remove()]);
  }
}

export function registerNode(api: Api, name: string, labels: object = { 'kubernetes.io/hostname': name }) {
  const capacity = { cpu: '64', memory: '256Gi', pods: '5000' };
  return api.create('Node', name, {
    metadata: { labels },
    status: { capacity, allocatable: capacity, conditions: [readyCondition(true)] },
  });
}

function readyCondition(ready: boolean) {
  const now = new Date().toISOString();
  return { type: 'Ready', status: ready ? 'True' : 'Unknown', lastHeartbeatTime: now, lastTransitionTime: now };
}
