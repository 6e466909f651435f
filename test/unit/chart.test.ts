import { rejects } from 'node:assert/strict';
import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { Command } from 'commander';
import { parse } from 'yaml';
import { addRoleCommands } from '../../src/roles.ts';
import { parseManifests, readManifests } from '../lab/installation.ts';
import { repository, run } from '../lab/process.ts';

const read = (path) => readFileSync(join(repository, path), 'utf8');

async function render(values = {}, flags: string[] = []) {
  const command = ['template', 'release', 'config/chart', '--namespace=storage', '--kube-version=1.32.0', '--values=-'];
  return parseManifests(await run('helm', [...command, ...flags], { input: JSON.stringify(values), cwd: repository }));
}

const lvm = { volumeGroup: 'data' };
const withPool = (spec) => ({ pools: [{ name: 'fast', spec }] });
const withClass = (parameters) => ({ storageClasses: [{ name: 'fast', parameters }] });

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
    expect(crds).to.have.length(10);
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

  it('mounts nothing of the host until CSI is on, and then makes snapshot classes', async () => {
    const agentOf = (objects) => objects.find(({ kind }) => kind === 'DaemonSet').spec.template.spec;
    expect(JSON.stringify(agentOf(await render({})))).not.to.match(/hostPath|csi/);
    const snapshotClasses = [{ name: 'kept', deletionPolicy: 'Retain', default: true, labels: { backup: 'true' } }];
    const objects = await render({ csi: { enabled: true, kubeletRoot: '/var/lib/k0s/kubelet/', snapshotClasses } });
    expect(agentOf(objects).containers[0].args).to.include.members([
      '--csi-endpoint=unix:///var/lib/k0s/kubelet/plugins/localvolume.io/csi.sock',
      '--kubelet-root=/var/lib/k0s/kubelet',
    ]);
    const { metadata, ...snapshotClass } = objects.find(({ kind }) => kind === 'VolumeSnapshotClass');
    expect(snapshotClass).to.include({ driver: 'localvolume.io', deletionPolicy: 'Retain' });
    expect([metadata.labels.backup, Object.values(metadata.annotations)]).to.eql(['true', ['true']]);
    await rejects(render({ storageClasses: [{ name: 'early', parameters: { publish: 'CSI' } }] }), /needs csi.enabled/);
  });

  it('takes an image by digest, labels, affinity, strategies and annotations for classes', async () => {
    const digest = `sha256:${'a'.repeat(64)}`;
    const affinity = { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: 'zone' }] } };
    const role = { affinity, podLabels: { team: 'storage', 'app.kubernetes.io/name': 'other' } };
    const objects = await render({
      image: { tag: 'next', digest },
      controller: { ...role, updateStrategy: { type: 'Recreate' } },
      agent: { ...role, updateStrategy: { type: 'OnDelete' } },
      storageClasses: [{ name: 'a', default: true, annotations: { team: 'storage' } }],
    });
    const [controller, agent] = ['Deployment', 'DaemonSet'].map((kind) => ofKind(objects, kind)[0].spec);
    for (const { template, selector } of [controller, agent]) {
      expect(template.metadata.labels).to.eql({ ...selector.matchLabels, team: 'storage' });
      expect(template.spec.affinity).to.eql(affinity);
      expect(template.spec.containers[0].image).to.equal(`localvolume-operator:next@${digest}`);
    }
    expect([controller.strategy, agent.updateStrategy]).to.eql([{ type: 'Recreate' }, { type: 'OnDelete' }]);
    expect(ofKind(objects, 'StorageClass')[0].metadata.annotations).to.eql({
      team: 'storage',
      'storageclass.kubernetes.io/is-default-class': 'true',
    });
  });

  it('gives the pool "default" a deletionDelay, and no other pool, and only when asked', async () => {
    const delays = async (values) =>
      ofKind(await render(values), 'LocalPool').map(({ metadata, spec }) => [metadata.name, spec.deletionDelay]);
    const values = { volumeGroup: 'data', ...withPool({ lvm }) };
    expect(await delays(values)).to.eql([
      ['default', undefined],
      ['fast', undefined],
    ]);
    expect(await delays({ ...values, deletionDelay: '365d' })).to.eql([
      ['default', '365d'],
      ['fast', undefined],
    ]);
    expect(await delays({ pools: [{ name: 'default', spec: { lvm } }], deletionDelay: '1h' })).to.eql([
      ['default', '1h'],
    ]);
  });

  it("checks a deletionDelay by the CRD's own form and limit", () => {
    const { pattern } = JSON.parse(read('config/chart/values.schema.json')).definitions.poolSpec.properties
      .deletionDelay;
    const [, most] = /must be at most (\w+)/.exec(read('crds/localpools.yaml'))!;
    expect(read('config/chart/templates/_pools.tpl')).to.include(`"${pattern}"`).and.include(`"most" "${most}"`);
  });

  it('takes the pools and the classes of every sample', async () => {
    const samples = readManifests(repository, 'config/samples/*.yaml');
    const pools = ofKind(samples, 'LocalPool').map(({ spec }, index) => ({ name: `pool-${index}`, spec }));
    const storageClasses = ofKind(samples, 'StorageClass')
      .filter(({ provisioner }) => provisioner === 'localvolume.io')
      .map(({ parameters }, index) => ({ name: `class-${index}`, parameters }));
    expect(Math.min(pools.length, storageClasses.length)).to.be.above(3);
    const rendered = ofKind(await render({ pools, storageClasses, csi: { enabled: true } }), 'LocalPool');
    expect(rendered.map(({ spec }) => spec)).to.have.deep.members(pools.map(({ spec }) => spec));
  });

  it('has no hook, and nothing that Argo CD or Flux would delete a CRD or a pool by', async () => {
    // This is how Argo CD renders a chart. Of an object that comes twice, it takes the last.
    const objects = await render({ volumeGroup: 'data' }, ['--include-crds']);
    expect(JSON.stringify(objects)).not.to.match(/(helm\.sh|argoproj\.io)\/hook/);
    const kustomized = parseManifests(await run('kubectl', ['kustomize', repository]));
    const lasting = [...objects, ...kustomized].filter(({ kind }) =>
      /^(CustomResourceDefinition|LocalPool)$/.test(kind),
    );
    expect(lasting).to.have.length(11 + 1 + 10);
    for (const { metadata } of lasting) {
      expect(metadata.annotations, metadata.name).to.include({
        'helm.sh/resource-policy': 'keep',
        'argocd.argoproj.io/sync-options': 'Prune=false,Delete=false',
        'kustomize.toolkit.fluxcd.io/prune': 'disabled',
      });
    }
    const [first, last] = objects.filter(({ metadata }) => metadata.name === 'localpools.localvolume.io');
    expect(first.spec).to.eql(last.spec);
  });

  it("asks for what OpenShift's constraints allow, and may use those that it needs", async () => {
    const usable = (objects) =>
      ofKind(objects, 'Role').flatMap(({ metadata, rules }) =>
        rules.filter(({ verbs }) => verbs.includes('use')).map((rule) => `${metadata.name}: ${rule.resourceNames}`),
      );
    expect(JSON.stringify(podOf(defaults, 'Deployment'))).not.to.match(/runAsUser|runAsGroup|fsGroup/);
    // With no user in the pod, runAsNonRoot needs the image to give one by number.
    expect(read('Dockerfile')).to.match(/^USER [1-9]\d*:/m);
    expect(usable(defaults)).to.eql(['localvolume-agent: privileged']);
    expect(usable(await render({ controller: { hostNetwork: true } }))).to.include(
      'localvolume-controller: hostnetwork-v2',
    );
  });

  it('has a quota only for the system priority classes that it uses', async () => {
    const quotas = async (values) => ofKind(await render(values), 'ResourceQuota');
    const [quota] = await quotas({ controller: { priorityClassName: 'high' } });
    expect(quota.spec.scopeSelector.matchExpressions[0].values).to.eql(['system-node-critical']);
    expect(await quotas({ controller: { priorityClassName: '' }, agent: { priorityClassName: '' } })).to.eql([]);
  });

  for (const [name, good, bad] of [
    ['leakRetention', ['7d', '1d12h', '1s'], ['999ms', '1w']],
    ['scanInterval', ['0.1s', '1d'], ['0s', '99ms', '24h1ms']],
    ['nodeGrace', ['0s', '400d'], ['-5m']],
    ['maxMissingNodes', ['100%', 0], ['150%', -1, 1_000_000]],
    ['topologyKey', ['example.com/a_b'], ['a b']],
  ] as const) {
    it(`takes and refuses the same ${name} as the program`, async () => {
      const program = new Command();
      addRoleCommands(program);
      const flag = program.commands.flatMap(({ options }) => options).find((each) => each.attributeName() === name)!;
      const take = (value) => flag.parseArg!(String(value), undefined);
      for (const value of good) {
        take(value);
        expect(JSON.stringify(await render({ [name]: value }))).to.include(`"${flag.long}=${value}"`);
      }
      for (const value of bad) {
        expect(() => take(value)).to.throw();
        await rejects(render({ [name]: value }), new RegExp(`${name}: .*(such as|must be at)`));
      }
    });
  }

  for (const [what, values, message] of [
    ['a misspelt value', { volumegroup: 'data' }, /volumegroup/],
    ['a duration without a unit', { nodeGrace: '300' }, /nodeGrace/],
    ['a group that looks like a flag', { volumeGroup: '--force' }, /volumeGroup/],
    ['a pool without a spec', { pools: [{ name: 'fast' }] }, /spec/],
    ["a pool's misspelt field", withPool({ lvm: { volumegroup: 'data' } }), /volumegroup/],
    ["a pool's misspelt option", withPool({ lvm, holddeletion: true }), /holddeletion/],
    ['a pool of two kinds', withPool({ lvm, directory: { path: '/data' } }), /exactly one of/],
    ["a pool's relative path", withPool({ directory: { path: 'data' } }), /directory.path/],
    ["a pool's misspelt quantity", withPool({ lvm, reserve: '10gb' }), /reserve/],
    ["a class's misspelt parameter", withClass({ poolname: 'fast' }), /poolname/],
    ["a class's unknown filesystem", withClass({ 'csi.storage.k8s.io/fstype': 'btrfs' }), /ext4.*xfs/],
    ['two classes of one name', { storageClasses: [{ name: 'a' }, { name: 'a' }] }, /two storageClasses/],
    ['a digest that is cut short', { image: { digest: 'sha256:0123' } }, /digest/],
    ["the other role's strategy", { agent: { updateStrategy: { type: 'Recreate' } } }, /OnDelete/],
    ['a delay that no pool would get', { deletionDelay: '24h' }, /deletionDelay is for the pool/],
    ['a delay in weeks', { volumeGroup: 'data', deletionDelay: '1w' }, /deletionDelay.*such as 7d/],
    ["a pool's absurd delay", withPool({ lvm, deletionDelay: '366d' }), /deletionDelay.*at most 365d/],
    [
      'two delays for one pool',
      { deletionDelay: '1h', pools: [{ name: 'default', spec: { lvm, deletionDelay: '7d' } }] },
      /Keep one/,
    ],
    ['two default pools', { volumeGroup: 'a', pools: [{ name: 'default', spec: { lvm } }] }, /two pools/],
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
