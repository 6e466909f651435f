import { rejects } from 'node:assert/strict';
import { join } from 'node:path';
import { expect } from 'chai';
import { customKinds, namespace } from '../lab/installation.ts';
import { Program } from '../lab/program.ts';
import { buildRelease, releases } from '../lab/release.ts';
import { eventually } from '../lab/wait.ts';
import { expectCrdsOf, laterChart, values } from './charts.ts';
import { chart, cluster, controller, crds, helm, identities, kubectl, pool, useCluster } from './cluster.ts';

const overcommit = async () => (await pool('thin')).spec.lvm.thin.overcommitPercent;
const firstChart = async () => join(await buildRelease(releases[0]!), 'config/chart');

/** Runs a Helm command that must be refused before it has made a revision, and returns its message. */
async function refusal(command: () => Promise<unknown>) {
  const revisions = async () => (await cluster.api.list('Secret', { namespace })).map(({ metadata }) => metadata.name);
  const before = await revisions();
  let message = '';
  await rejects(command, ({ stderr }) => Boolean((message = stderr)));
  expect(await revisions()).to.eql(before);
  return message;
}

/** Runs the kubectl command with which a message ends. */
function follow(message: string) {
  const [, command = '', quoted] = /: kubectl ([^'\n]+)(?:'(.*)')?$/m.exec(message) ?? [];
  expect(command, message).not.to.equal('');
  return cluster.kubectl([...command.trim().split(' '), ...(quoted ? [quoted] : [])]);
}

for (const version of [3, 4]) {
  const deploy = (source, given, ...flags) =>
    helm(version, ['upgrade', '--install', 'localvolume', source, ...flags], given);

  describe(`Helm ${version}`, () => {
    useCluster();

    it('installs, changes a pool, upgrades, uninstalls and reinstalls, and deletes no CRD or pool', async () => {
      await deploy(chart, values(200), '--no-hooks');
      const installed = await identities();
      expect(Object.keys(installed)).to.have.length(customKinds.length + 2);

      await deploy(chart, values(300, { deletionDelay: '7d' }));
      expect([await overcommit(), (await pool('default')).spec.deletionDelay]).to.eql([300, '7d']);

      await deploy(laterChart(), values(300, { volumeGroup: '' }));
      await expectCrdsOf('later');

      await helm(version, ['uninstall', 'localvolume']);
      expect(await controller()).to.equal(undefined);

      await deploy(chart, values(300));
      await expectCrdsOf('this');
      expect(await identities()).to.eql(installed);
    });

    it('upgrades in place from 0.1.0, whose pools were hooks', async () => {
      await deploy(await firstChart(), values(200));
      expect((await pool('thin')).metadata.annotations).to.have.property('helm.sh/hook');
      const installed = await identities();

      const upgrade = () => deploy(chart, values(300), '--reuse-values');
      if (version === 3) await follow(await refusal(upgrade));
      await upgrade();
      expect(await overcommit()).to.equal(300);
      await deploy(chart, values(400));
      expect(await overcommit()).to.equal(400);
      expect(await identities()).to.include(installed);
    });
  });

  describe(`in other cases, Helm ${version}`, () => {
    useCluster();

    it('never ignores a changed pool that it takes back into a release', async () => {
      await deploy(chart, values(200));
      for (const [percent, leave] of [
        [300, () => helm(version, ['uninstall', 'localvolume'])],
        [400, () => deploy(chart, values(0, { pools: [] }))],
      ] as const) {
        await leave();
        if (version === 3) await follow(await refusal(() => deploy(chart, values(percent))));
        await deploy(chart, values(percent));
        expect(await overcommit()).to.equal(percent);
      }
    });

    it('needs --take-ownership under another name, and only when the LocalPool CRD changes', async () => {
      const named = (source, given, ...flags) =>
        helm(version, ['upgrade', '--install', 'storage', source, ...flags], given);
      expect(await named(chart, values(200))).to.include('--take-ownership');
      await named(chart, values(300));
      expect(await overcommit()).to.equal(300);

      const later = laterChart();
      expect(await refusal(() => named(later, values(300)))).to.match(/localpools.*invalid ownership/);
      await named(later, values(300), '--take-ownership');
      await expectCrdsOf('later');
      await named(chart, values(300));
      await expectCrdsOf('this');
    });

    it('makes no CRD under crds.install=false', async () => {
      await deploy(chart, { crds: { install: false }, controller: { replicas: 0 } });
      expect(await crds()).to.eql([]);
    });

    it('stops before a change to a class that Kubernetes would refuse, and names a remedy that works', async () => {
      await deploy(chart, values(200));
      const withClass = (fields) => () =>
        deploy(chart, values(300, { storageClasses: [{ name: 'local', ...fields }] }));
      const xfs = withClass({ parameters: { fsType: 'xfs' } });
      expect(await refusal(withClass({ reclaimPolicy: 'Retain' }))).to.include('the reclaimPolicy of');
      expect(await refusal(withClass({ volumeBindingMode: 'Immediate' }))).to.include('the volumeBindingMode of');
      await follow(await refusal(xfs));
      await xfs();
      await withClass({ parameters: { fsType: 'xfs' }, mountOptions: ['noatime'], default: true })();
      expect(await cluster.api.get('StorageClass', 'local')).to.deep.include({
        parameters: { fsType: 'xfs' },
        mountOptions: ['noatime'],
      });
    });

    it("stops before a change to a pool's storage", async () => {
      await deploy(chart, values(200));
      for (const [spec, wanted] of [
        [{ lvm: { volumeGroup: 'other', thin: { name: 'thin' } } }, 'volume group other with thin pool thin'],
        [{ lvm: { volumeGroup: 'sparse' } }, 'volume group sparse.'],
        [{ directory: { path: '/data' } }, 'directory /data'],
      ] as const) {
        const message = await refusal(() => deploy(chart, values(200, { pools: [{ name: 'thin', spec }] })));
        expect(message).to.include(`cannot change to ${wanted}`);
      }
    });

    it('changes the update strategies of a running release', async () => {
      await deploy(chart, values(200));
      const roles = {
        controller: { replicas: 0, updateStrategy: { type: 'Recreate' } },
        agent: { updateStrategy: { type: 'OnDelete' } },
      };
      await deploy(chart, values(200, roles));
      const agent = await cluster.api.get('DaemonSet', 'localvolume-agent', { namespace });
      expect([(await controller()).spec.strategy.type, agent.spec.updateStrategy.type]).to.eql([
        'Recreate',
        'OnDelete',
      ]);
    });

    it('does not wait for a pool that has no nodes yet', async () => {
      await deploy(chart, values(200));
      const credentials = await cluster.serviceAccountCredentials(namespace, 'localvolume-controller');
      const program = new Program(cluster, {
        name: 'controller',
        logFile: join(cluster.directory, 'controller.log'),
        args: ['controller', '--no-leader-elect', '--no-capacity'],
        credentials: () => credentials,
      });
      try {
        await program.start();
        await eventually(async () =>
          expect(await kubectl('get localpool thin -o jsonpath={.status}')).to.match(/Ready/),
        );
        await deploy(chart, values(300), '--wait', '--timeout=30s');
        expect((await pool('thin')).status.nodes).to.equal(0);
      } finally {
        await program.kill();
      }
    });
  });
}

describe('after Helm 3, Helm 4', () => {
  useCluster();

  it('upgrades the release, and reinstalls it', async () => {
    const later = laterChart();
    await helm(3, ['install', 'localvolume', chart], values(200));
    const installed = await identities();
    await helm(4, ['upgrade', 'localvolume', later], values(300));
    await expectCrdsOf('later');
    await helm(4, ['uninstall', 'localvolume']);
    await helm(4, ['install', 'localvolume', later], values(300));
    expect([await overcommit(), await identities()]).to.eql([300, installed]);
  });
});

describe('in place of Flux, which is Helm with --take-ownership under a name of its own, Helm 3', () => {
  useCluster();

  it('goes through the whole life of a release', async () => {
    const name = `${namespace}-localvolume`;
    const deploy = (source, given) => helm(3, ['upgrade', '--install', name, source, '--take-ownership'], given);
    await deploy(chart, values(200));
    const installed = await identities();
    await deploy(laterChart(), values(300));
    await expectCrdsOf('later');
    await helm(3, ['uninstall', name]);
    await deploy(chart, values(300));
    await expectCrdsOf('this');
    expect([await overcommit(), await identities()]).to.eql([300, installed]);
  });
});
