import assert from 'node:assert/strict';
import { sign } from 'node:crypto';
import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import type { Credentials, Json } from './api.ts';
import { tokenIssuer, type ControlPlane } from './control-plane.ts';
import { repository } from './process.ts';
import { eventually } from './wait.ts';

export const namespace = 'localvolume-system';
export const customKinds = [
  'LocalVolume',
  'LocalSnapshot',
  'LocalReplica',
  'LeakedVolume',
  'LocalPool',
  'LocalNode',
  'LocalMove',
  'LocalRestore',
  'LocalBackup',
  'LocalSnapshotSchedule',
];

/** Never scheduled: see `agentCredentials`. */
export const tokenAnchor = {
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'agent-token-anchor', namespace },
  spec: {
    serviceAccountName: 'localvolume-agent',
    schedulerName: 'none',
    containers: [{ name: 'none', image: 'none' }],
  },
};

export const parseManifests = (text: string): Json[] =>
  parseAllDocuments(text)
    .map((document) => document.toJS())
    .filter(Boolean);

export const readManifests = (source: string, pattern: string) =>
  globSync(join(source, pattern)).flatMap((file) => parseManifests(readFileSync(file, 'utf8')));

const manifestsOf = (source: string) => [
  ...readManifests(source, 'crds/*.yaml'),
  ...readManifests(source, 'config/install.yaml').filter(({ kind }) => !['Deployment', 'DaemonSet'].includes(kind)),
  tokenAnchor,
];

/** What users install, less the workloads: the lab runs those as plain processes, under the same accounts. */
export class Installation {
  readonly #cluster: ControlPlane;
  #manifests: Json[];
  /** Each manifest's object as it was last applied. */
  #applied: Json[] = [];

  /** `source` is the checkout whose manifests are installed. */
  constructor(cluster: ControlPlane, source = repository) {
    this.#cluster = cluster;
    this.#manifests = manifestsOf(source);
  }

  /** Applies another checkout's manifests over those that are installed, as an upgrade or a rollback does. */
  async changeTo(source: string) {
    this.#manifests = manifestsOf(source);
    this.#applied = [];
    await this.apply();
  }

  /** Installs, or repairs whatever has been changed or deleted since, and waits until it all is in force. */
  async apply() {
    const versions = (objects: Json[]) => objects.map((object) => object?.metadata.resourceVersion).join();
    if (this.#applied.length && versions(await this.#read()) === versions(this.#applied)) return;

    const { api } = this.#cluster;
    for (const manifest of this.#manifests) {
      await eventually(
        async () => assert(!(await api.apply(manifest)).metadata.deletionTimestamp, `${manifest.kind} is terminating`),
        { timeout: 60_000, interval: 200 },
      );
    }
    // A watch cache that is still filling answers 429, which would cost the first client a second.
    const installed = this.#manifests.flatMap(({ spec }) => spec?.names?.kind ?? []);
    for (const kind of installed) await eventually(() => api.list(kind, { query: { resourceVersion: '0' } }));
    this.#applied = await this.#read();
    await this.#untilPolicyIsEnforced();
  }

  controllerCredentials() {
    return this.#token('localvolume-controller', {});
  }

  /**
   * The token of an agent's pod, signed with this cluster's key. A token dies with its pod, and a pod with its Node,
   * but lab agents must outlive their Node. So each token names its own node, and one pod that stays.
   */
  agentCredentials(nodeName: string) {
    return this.#token('localvolume-agent', {
      pod: this.#reference('Pod', tokenAnchor.metadata.name),
      node: { name: nodeName },
    });
  }

  /** Signed here, so that a program can be started while the API server is down. */
  #token(account: string, boundTo: object): Credentials {
    const encode = (part: object) => Buffer.from(JSON.stringify(part)).toString('base64url');
    const now = Math.floor(Date.now() / 1000);
    const content = `${encode({ alg: 'ES256' })}.${encode({
      ...{ iss: tokenIssuer, aud: [tokenIssuer], iat: now, nbf: now, exp: now + 30 * 86_400 },
      sub: `system:serviceaccount:${namespace}:${account}`,
      'kubernetes.io': { namespace, serviceaccount: this.#reference('ServiceAccount', account), ...boundTo },
    })}`;
    const key = readFileSync(this.#cluster.serviceAccountKeyFile);
    const signature = sign('sha256', Buffer.from(content), { key, dsaEncoding: 'ieee-p1363' });
    return { token: `${content}.${signature.toString('base64url')}` };
  }

  #reference(kind: string, name: string) {
    const object = this.#applied.find((each) => each.kind === kind && each.metadata.name === name);
    return { name, uid: object.metadata.uid };
  }

  #read() {
    const { api } = this.#cluster;
    return Promise.all(
      this.#manifests.map(({ kind, metadata }) => api.get(kind, metadata.name, { namespace: metadata.namespace })),
    );
  }

  async #untilPolicyIsEnforced() {
    const agent = this.#cluster.client(this.agentCredentials('probe'));
    const foreignLease = () => agent.create('Lease', 'foreign', {}, { namespace, query: { dryRun: 'All' } });
    await eventually(() => assert.rejects(foreignLease, /only its own Lease/)).finally(() => agent.close());
  }
}
