import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Api, type Credentials } from './api.ts';
import { startEtcd, type Etcd } from './etcd.ts';
import { createAuthority, writeKey, type Authority, type KeyPair } from './pki.ts';
import { freePort, run, start, temporaryDirectory, type Process, type RunOptions } from './process.ts';

export const tokenIssuer = 'https://kubernetes.default.svc';

const controllers = [
  ...['persistentvolume-binder', 'persistentvolume-expander', 'ephemeral-volume'],
  ...['persistentvolume-protection', 'persistentvolumeclaim-protection'],
  ...['statefulset', 'daemonset', 'deployment', 'replicaset', 'job'],
  ...['garbage-collector', 'pod-garbage-collector', 'namespace', 'serviceaccount'],
  ...['root-ca-certificate-publisher', 'clusterrole-aggregation', 'resourcequota', 'disruption'],
].map((name) => `${name}-controller`);

export interface ControlPlaneOptions {
  /** More names and addresses for the API server's certificate, such as the one by which a guest reaches it. */
  sans?: string[];
  /** Mark silent nodes NotReady and taint them. For real kubelets: hand-made Nodes send no heartbeats. */
  nodeLifecycle?: boolean;
  apiServerFlags?: string[];
  controllerManagerFlags?: string[];
}

/** A real etcd, API server, controller manager and scheduler, on loopback. */
export class ControlPlane {
  readonly #options: ControlPlaneOptions;
  readonly #temporary = temporaryDirectory('cluster');
  /** Holds keys, kubeconfigs and each program's `NAME.log`. */
  readonly directory = this.#temporary.path;
  readonly adminToken = randomUUID();
  readonly serviceAccountKeyFile = writeKey(join(this.directory, 'service-accounts.key'));
  port!: number;
  authority!: Authority;
  serving!: KeyPair;
  /** An admin's client. */
  api!: Api;
  /** The path of an admin's kubeconfig. */
  kubeconfig!: string;
  #etcd?: Etcd;
  #apiServer?: Process;
  #managers: Process[] = [];

  constructor(options: ControlPlaneOptions) {
    this.#options = options;
  }

  get url() {
    return `https://127.0.0.1:${this.port}`;
  }

  get ca() {
    return readFileSync(this.authority.certFile, 'utf8');
  }

  get apiServerRunning() {
    return this.#apiServer?.running ?? false;
  }

  async start() {
    this.port = await freePort();
    this.authority = await createAuthority(this.directory);
    this.serving = await this.authority.server(['127.0.0.1', 'localhost', '10.96.0.1', ...(this.#options.sans ?? [])]);
    this.api = this.client({ token: this.adminToken });
    this.kubeconfig = this.writeKubeconfig({ token: this.adminToken });
    writeFileSync(join(this.directory, 'tokens.csv'), `${this.adminToken},admin,admin,system:masters\n`);
    this.#etcd = await startEtcd(join(this.directory, 'etcd.log'));
    await this.startApiServer();
    await this.#expectChosenVersion();
    await this.#startManagers();
  }

  async stop() {
    this.api?.close();
    await Promise.all([...this.#managers.map((manager) => manager.kill()), this.#apiServer?.kill()]);
    await this.#etcd?.stop();
    this.#temporary.remove();
  }

  /** Runs the real kubectl, as the admin unless `kubeconfig` names another file. */
  kubectl(args: string[], { kubeconfig = this.kubeconfig, ...options }: RunOptions & { kubeconfig?: string } = {}) {
    const env = { KUBECONFIG: kubeconfig, KUBECACHEDIR: join(this.directory, 'kubectl-cache'), ...options.env };
    return run('kubectl', args, { ...options, env });
  }

  client(credentials: Credentials) {
    return new Api(this.url, this.ca, credentials);
  }

  /** Writes a self-contained kubeconfig and returns its path. */
  writeKubeconfig({ token, cert, key }: Credentials, server = this.url) {
    const base64 = (pem?: string) => pem && Buffer.from(pem).toString('base64');
    const file = join(this.directory, `${randomUUID().slice(0, 8)}.kubeconfig`);
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'lab', cluster: { server, 'certificate-authority-data': base64(this.ca) } }],
      users: [
        { name: 'lab', user: { token, 'client-certificate-data': base64(cert), 'client-key-data': base64(key) } },
      ],
      contexts: [{ name: 'lab', context: { cluster: 'lab', user: 'lab' } }],
      'current-context': 'lab',
    };
    writeFileSync(file, JSON.stringify(config), { mode: 0o600 });
    return file;
  }

  async userCredentials(user: string, group = 'users'): Promise<Credentials> {
    const { certFile, keyFile } = await this.authority.client(user, group);
    return { cert: readFileSync(certFile, 'utf8'), key: readFileSync(keyFile, 'utf8') };
  }

  /** The identity of that node's kubelet. */
  nodeCredentials(nodeName: string) {
    return this.userCredentials(`system:node:${nodeName}`, 'system:nodes');
  }

  /** A service account's token. One that is bound to a scheduled `pod` names that pod's node. */
  async serviceAccountCredentials(namespace: string, name: string, pod?: string): Promise<Credentials> {
    const boundObjectRef = pod && { apiVersion: 'v1', kind: 'Pod', name: pod };
    const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
    const { status } = await this.api.request('POST', path, { spec: { expirationSeconds: 604_800, boundObjectRef } });
    return { token: status.token };
  }

  async stopApiServer() {
    await this.#apiServer?.kill();
    this.api.close();
  }

  async startApiServer() {
    this.#apiServer = this.#launch('kube-apiserver', [
      `--etcd-servers=${this.#etcd?.url}`,
      ...['--bind-address=127.0.0.1', '--advertise-address=127.0.0.1', `--secure-port=${this.port}`],
      ...['--endpoint-reconciler-type=none', '--service-cluster-ip-range=10.96.0.0/24'],
      ...[`--tls-cert-file=${this.serving.certFile}`, `--tls-private-key-file=${this.serving.keyFile}`],
      ...[`--client-ca-file=${this.authority.certFile}`, `--token-auth-file=${join(this.directory, 'tokens.csv')}`],
      `--service-account-issuer=${tokenIssuer}`,
      `--service-account-key-file=${this.serviceAccountKeyFile}`,
      `--service-account-signing-key-file=${this.serviceAccountKeyFile}`,
      ...['--authorization-mode=Node,RBAC', '--allow-privileged'],
      // No guest has such an address, so a request for logs never makes the API server dial off loopback.
      '--kubelet-preferred-address-types=ExternalIP',
      // OpenShift turns the second one on.
      '--enable-admission-plugins=NodeRestriction,OwnerReferencesPermissionEnforcement',
      // Without the lifecycle controller, nothing would lift the not-ready taint that this plugin puts on new Nodes.
      ...(this.#options.nodeLifecycle ? [] : ['--disable-admission-plugins=TaintNodesByCondition']),
      ...(this.#options.apiServerFlags ?? []),
    ]);
    await this.#apiServer.until(() => this.api.request('GET', '/readyz'));
  }

  async restartApiServer() {
    await this.stopApiServer();
    await this.startApiServer();
  }

  /** Freezes Kubernetes' own controllers for the time of `work`. */
  async withoutControllerManager(work: () => Promise<unknown>) {
    this.#managers[0]?.signal('SIGSTOP');
    await work().finally(() => this.#managers[0]?.signal('SIGCONT'));
  }

  /** Makes etcd forget its history. */
  compact() {
    return this.#etcd!.compact();
  }

  /** Saves etcd's content, for `rewind`. */
  snapshot() {
    return this.#etcd!.snapshot();
  }

  /** Restores a snapshot as an administrator would after a disaster: resource versions go backwards. */
  async rewind(snapshot: string) {
    await Promise.all([...this.#managers.map((manager) => manager.kill()), this.stopApiServer()]);
    await this.#etcd!.restore(snapshot);
    await this.startApiServer();
    await this.#startManagers();
  }

  /** `make KUBERNETES=1.32` only changes the PATH, where a missing program would fall back to the default version. */
  async #expectChosenVersion() {
    if (!process.env.KUBERNETES) return;
    const { major, minor } = await this.api.request('GET', '/version');
    assert.equal(`${major}.${minor}`, process.env.KUBERNETES, 'the API server is not of the chosen version');
  }

  async #startManagers() {
    const { nodeLifecycle, controllerManagerFlags = [] } = this.#options;
    const lifecycle = nodeLifecycle ? ['node-lifecycle-controller', 'taint-eviction-controller'] : [];
    const common = [
      ...[`--kubeconfig=${this.kubeconfig}`, '--secure-port=0', '--leader-elect=false'],
      ...['--kube-api-qps=1000', '--kube-api-burst=2000'],
    ];
    const manager = this.#launch('kube-controller-manager', [
      ...common,
      `--controllers=${[...controllers, ...lifecycle].join(',')}`,
      `--root-ca-file=${this.authority.certFile}`,
      '--pvclaimbinder-sync-period=2s',
      ...controllerManagerFlags,
    ]);
    this.#managers = [manager, this.#launch('kube-scheduler', common)];
    await manager.until(() => this.api.request('GET', '/api/v1/namespaces/default/serviceaccounts/default'));
  }

  #launch(program: string, args: string[]) {
    // Less garbage collection shortens the start by a good part, for some more memory.
    return start(program, args, { logFile: join(this.directory, `${program}.log`), env: { GOGC: '300' } });
  }
}

export async function startControlPlane(options: ControlPlaneOptions = {}) {
  const cluster = new ControlPlane(options);
  try {
    await cluster.start();
  } catch (error) {
    await cluster.stop();
    throw error;
  }
  return cluster;
}
