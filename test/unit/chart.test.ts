import { rejects } from 'node:assert/strict';
import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { parse } from 'yaml';
import { parseManifests } from '../lab/installation.ts';
import { repository, run } from '../lab/process.ts';

const read = (path) => readFileSync(join(repository, path), 'utf8');

async function render(values = {}, flags: string[] = []) {
  const command = ['template', 'release', 'config/chart', '--namespace=storage', '--kube-version=1.32.0', '--values=-'];
  return parseManifests(await run('helm', [...command, ...flags], { input: JSON.stringify(values), cwd: repository }));
}

const ofKind = (objects, kind) => objects.filter((object) => object.kind === kind);
const podOf = (objects, kind) => ofKind(objects, kind)[0].spec.template.spec;

describe('the Helm chart', function () {
  this.timeout(30_000);
  let defaults;
  before(async () => (defaults = await render()));

  it("has the package's version", () => {
    const { version } = JSON.parse(read('package.json'));
    expect(parse(read('config/chart/Chart.yaml'))).to.include({ version, appVersion: version });
  });

  it('runs two unprivileged controllers', () => {
    const { securityContext, containers } = podOf(defaults, 'Deployment');
    expect(ofKind(defaults, 'Deployment')[0].spec.replicas).to.equal(2);
    expect(securityContext.runAsNonRoot).to.equal(true);
    expect(containers[0].securityContext).to.include({ readOnlyRootFilesystem: true, allowPrivilegeEscalation: false });
  });

  it("runs an agent in the host's namespaces, whatever the node's taints", () => {
    const pod = podOf(defaults, 'DaemonSet');
    expect(pod).to.deep.include({
      hostPID: true,
      priorityClassName: 'system-node-critical',
      tolerations: [{ operator: 'Exists' }],
    });
    expect(pod).not.to.have.property('volumes');
    expect(pod.containers[0].args).to.include('--nsenter');
  });

  it('passes values on as flags', async () => {
    const objects = await render({
      ...{ nodeGrace: '1m', leakRetention: '24h', maxMissingNodes: 3, topologyKey: 'example.com/host' },
      ...{ capacity: false, scanInterval: '5s', logLevel: 'debug' },
      agent: { port: 9000, extraArgs: ['--command-timeout=9m'] },
    });
    expect(podOf(objects, 'Deployment').containers[0].args).to.deep.equal([
      ...['controller', '--namespace=storage', '--listen=:8080', '--node-grace=1m', '--leak-retention=24h'],
      ...['--max-missing-nodes=3', '--topology-key=example.com/host', '--log-level=debug', '--no-capacity'],
    ]);
    expect(podOf(objects, 'DaemonSet').containers[0].args).to.deep.equal([
      ...['agent', '--node-name=$(NODE_NAME)', '--namespace=storage', '--listen=:9000', '--nsenter'],
      ...['--scan-interval=5s', '--log-level=debug', '--command-timeout=9m'],
    ]);
  });

  it("confines the agent of the release's own namespace", () => {
    const [{ expression }] = ofKind(defaults, 'ValidatingAdmissionPolicy')[0].spec.matchConditions;
    expect(expression).to.include("'system:serviceaccount:storage:localvolume-agent'");
  });

  it('grants no wildcard and no access to secrets', () => {
    const rules = [...ofKind(defaults, 'ClusterRole'), ...ofKind(defaults, 'Role')].flatMap((role) => role.rules);
    expect(rules).not.to.have.length(0);
    expect(JSON.stringify(rules)).not.to.match(/\*|secrets/);
  });

  it('holds the CRDs of crds/, and keeps them at uninstall', () => {
    const crds = ofKind(defaults, 'CustomResourceDefinition');
    expect(crds).to.have.length(5);
    for (const { metadata } of crds) expect(metadata.annotations['helm.sh/resource-policy']).to.equal('keep');
    const sources = globSync('crds/*.yaml', { cwd: repository }).map((file) => parse(read(file)).spec);
    expect(crds.map((crd) => crd.spec)).to.have.deep.members(sources);
  });

  it('leaves CRDs and pools out of install.yaml', () => {
    const kinds = parseManifests(read('config/install.yaml')).map((object) => object.kind);
    expect(kinds).to.include.members(['Namespace', 'Deployment', 'DaemonSet', 'ValidatingAdmissionPolicyBinding']);
    expect(kinds).not.to.include('CustomResourceDefinition').and.not.to.include('LocalPool');
  });

  it('fills in the defaults of a StorageClass, and lets them be turned off', async () => {
    const storageClasses = [{ name: 'a' }, { name: 'b', allowVolumeExpansion: false, parameters: { fsType: 'xfs' } }];
    const [a, b] = ofKind(await render({ storageClasses }), 'StorageClass');
    expect(a).to.include({
      provisioner: 'localvolume.io',
      volumeBindingMode: 'WaitForFirstConsumer',
      allowVolumeExpansion: true,
    });
    expect(b).to.deep.include({ allowVolumeExpansion: false, parameters: { fsType: 'xfs' } });
  });

  for (const [what, values, message] of [
    ['a misspelt value', { volumegroup: 'data' }, /volumegroup/],
    ['a duration without a unit', { nodeGrace: '300' }, /nodeGrace/],
    ['a group that looks like a flag', { volumeGroup: '--force' }, /volumeGroup/],
    ['a pool without a spec', { pools: [{ name: 'fast' }] }, /spec/],
    ['two default pools', { volumeGroup: 'a', pools: [{ name: 'default', spec: { lvm: {} } }] }, /two pools/],
    [
      'one host port for both roles',
      { agent: { hostNetwork: true }, controller: { hostNetwork: true } },
      /must differ/,
    ],
  ] as const) {
    it(`refuses ${what}`, () => rejects(render(values), message));
  }

  it('refuses a Kubernetes older than 1.32', () => rejects(render({}, ['--kube-version=1.31.9']), /kubeVersion/));
});
