import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Credentials } from './api.ts';
import { startControlPlane, type ControlPlane, type ControlPlaneOptions } from './control-plane.ts';
import { Installation } from './installation.ts';
import { LabNode, type NodeOptions } from './node.ts';
import { atExit } from './process.ts';
import { Program, type ProgramOptions } from './program.ts';
import { startPrometheus, type PrometheusOptions } from './prometheus.ts';
import { startProxy } from './proxy.ts';
import { emptyCluster } from './reset.ts';
import { isRoot } from './root.ts';

export { namespace } from './installation.ts';
export { Gi, Mi } from './node.ts';
export { consistently, eventually } from './wait.ts';

export interface ControllerOptions extends ProgramOptions {
  /** Off unless told, so that a killed controller's successor need not wait for its Lease to run out. */
  leaderElect?: boolean;
}

/** A real control plane with the operator's CRDs, RBAC and admission policy, and the programs that run against it. */
export class Lab {
  cluster!: ControlPlane;
  installation!: Installation;
  /** For logs and disks. Emptied by `reset`. */
  directory!: string;
  /** When the last test's programs had stopped, rounded down as Kubernetes' timestamps are. */
  emptiedAt = 0;
  readonly #nodes = new Map<string, LabNode>();
  readonly #controllers: Program[] = [];
  readonly #helpers: { stop(): unknown }[] = [];
  #freeLoopDevices?: () => void;

  /** `source` is the checkout whose manifests are installed: this one unless told. */
  async start({ source, ...options }: ControlPlaneOptions & { source?: string } = {}) {
    this.cluster = await startControlPlane(options);
    if (isRoot) this.#freeLoopDevices = atExit(() => detachLoopDevicesUnder(this.cluster.directory));
    this.directory = mkdtempSync(join(this.cluster.directory, 'run-'));
    this.installation = new Installation(this.cluster, source);
    await this.installation.apply();
    return this;
  }

  /** An admin's client. */
  get api() {
    return this.cluster.api;
  }

  kubectl(...args: Parameters<ControlPlane['kubectl']>) {
    return this.cluster.kubectl(...args);
  }

  /** The controller that was started first. */
  get controller() {
    if (!this.#controllers[0]) throw new Error('no controller has been started');
    return this.#controllers[0];
  }

  node(name: string) {
    const node = this.#nodes.get(name);
    if (!node) throw new Error(`the lab has no node ${name}`);
    return node;
  }

  get programs() {
    return [...this.#controllers, ...[...this.#nodes.values()].map((node) => node.agent)];
  }

  /** Starts one more controller. */
  startController({ leaderElect = false, ...options }: ControllerOptions = {}) {
    const name = `controller-${this.#controllers.length + 1}`;
    const controller = new Program(this.cluster, {
      name,
      logFile: join(this.directory, `${name}.log`),
      args: ['controller', '--node-grace', '3s', ...(leaderElect ? [] : ['--no-leader-elect'])],
      credentials: () => this.installation.controllerCredentials(),
    });
    this.#controllers.push(controller);
    return controller.start(options);
  }

  async addNode(name: string, options: NodeOptions = {}) {
    if (this.#nodes.has(name)) throw new Error(`the lab already has a node ${name}`);
    const node = await LabNode.create(name, options, this);
    this.#nodes.set(name, node);
    await node.register();
    if (options.agent !== false) await node.agent.start(options.agent);
    return node;
  }

  /** For good, disk and all. A node that is to return uses `vanish` and `comeBack`. */
  async removeNode(name: string) {
    const node = this.node(name);
    this.#nodes.delete(name);
    await node.destroy();
    await node.unregister();
  }

  /** A LocalPool, on every node's group `data` unless `spec` says otherwise. */
  addPool(name = 'default', spec: object = { lvm: { volumeGroup: 'data' } }) {
    return this.api.create('LocalPool', name, { spec });
  }

  /** A client with another identity. */
  client(credentials: Credentials) {
    const client = this.cluster.client(credentials);
    this.#helpers.push({ stop: () => client.close() });
    return client;
  }

  async startProxy() {
    return this.#keep(await startProxy(this.cluster));
  }

  /** Unless told otherwise, it scrapes the programs that have been started, as the jobs `localvolume-ROLE`. */
  async startPrometheus(options: Partial<PrometheusOptions> = {}) {
    const agents = [...this.#nodes.values()].map((node) => node.agent).filter((agent) => agent.process);
    const targets = {
      'localvolume-controller': this.#controllers.map((controller) => controller.address),
      'localvolume-agent': agents.map((agent) => agent.address),
    };
    return this.#keep(await startPrometheus({ targets, ...options }));
  }

  printLogs(lineCount = 40) {
    for (const program of this.programs) {
      const lines = program.log().trimEnd().split('\n');
      console.log(`\n----- ${program.name}: the last of ${lines.length} log lines -----`);
      console.log(lines.slice(-lineCount).join('\n'));
    }
  }

  /** Back to a fresh installation with no nodes and no programs. */
  async reset() {
    await this.#stopPrograms();
    rmSync(this.directory, { recursive: true, force: true });
    this.directory = mkdtempSync(join(this.cluster.directory, 'run-'));
    if (!this.cluster.apiServerRunning) await this.cluster.startApiServer();
    this.emptiedAt = Math.floor(Date.now() / 1000) * 1000;
    await emptyCluster(this.api);
    await this.installation.apply();
  }

  async stop() {
    await this.#stopPrograms();
    this.#freeLoopDevices?.();
    await this.cluster?.stop();
  }

  #keep<T extends { stop(): unknown }>(helper: T) {
    this.#helpers.push(helper);
    return helper;
  }

  async #stopPrograms() {
    await Promise.all([
      ...this.#controllers.splice(0).map((controller) => controller.kill()),
      ...[...this.#nodes.values()].map((node) => node.destroy()),
    ]);
    this.#nodes.clear();
    await Promise.all(this.#helpers.splice(0).map((helper) => helper.stop()));
  }
}

function detachLoopDevicesUnder(directory: string) {
  const listing = execFileSync('losetup', ['--list', '--json', '--output', 'NAME,BACK-FILE'], { encoding: 'utf8' });
  for (const device of JSON.parse(listing || '{}').loopdevices ?? []) {
    if (device['back-file']?.startsWith(`${directory}/`)) execFileSync('losetup', ['--detach', device.name]);
  }
}
