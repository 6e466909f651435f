// upgrade.test.ts makes what every release can store. This has the formats that the second release added.
import { expect } from 'chai';
import { readFileSync, writeFileSync } from 'node:fs';
import { claimsOf, onHost, onlyOn } from '../lab/claims.ts';
import { cliOf, runWithPlugin } from '../lab/cli.ts';
import { encryptedBy } from '../lab/csi.ts';
import { movesOf, MOVING, ownDirectory } from '../lab/moves.ts';
import { condition } from '../lab/objects.ts';
import { buildRelease, releases } from '../lab/release.ts';
import { rows, tenantsOf } from '../lab/tenants.ts';
import { useLab } from '../lab/use-lab.ts';
import { CSI_FLAGS, startAgentNode, type AgentNode } from '../lab/vm/agent-node.ts';
import { until } from './stage.ts';

describe('what the second release has stored', () => {
  const lab = useLab();
  const { createClass, createClaim, provision, volume, volumeOf, leaks, untilGone, untilPoolReport } = claimsOf(lab);
  let source: string;
  let guest: AgentNode | undefined;
  before(async () => (source = await buildRelease(releases[1]!)));
  afterEach(() => guest?.vm.stop());

  it('has deleted data that can be undeleted, and a kept source that is purged once its successor is proved', async () => {
    const { createMove, outcomeOf } = movesOf(lab, 90_000);
    const fileOf = async (claim: string) => `${(await volumeOf(claim)).status.path}/rows`;
    const recordOf = (reason: string) =>
      until(async () => (await leaks()).find(({ spec }) => spec.reason === reason).metadata.name);
    await lab.addPool('default', { ...ownDirectory(), deletionDelay: '1h' });
    await lab.startController({ source });
    for (const node of ['from', 'to']) {
      await lab.addNode(node, { ...MOVING, agent: { ...MOVING.agent, source } });
      await untilPoolReport(node, 'default', ({ health }) => expect(health).to.equal('Healthy'));
    }
    await createClass('local', onlyOn('from'));
    const { name } = (await provision('moved', 'local')).metadata;
    await provision('deleted', 'local');
    for (const claim of ['moved', 'deleted']) writeFileSync(await fileOf(claim), `the rows of ${claim}`);
    await lab.api.patch('StorageClass', 'local', { allowedTopologies: null });
    await createMove('away', { volumeNames: [name], nodeName: 'to' });
    expect(await outcomeOf('away')).to.match(/^Succeeded/);
    await lab.api.delete('PersistentVolumeClaim', 'deleted');
    const [kept] = [await recordOf('Moved'), await recordOf('Deleted')];

    await lab.controller.restart({});
    for (const node of ['from', 'to']) await lab.node(node).agent.restart(MOVING.agent);
    await cliOf(lab).ok(['undelete', 'pvc/deleted', '--yes']);
    await until(async () =>
      expect(condition(await lab.api.get('LeakedVolume', kept), 'Superseded')?.reason).to.equal('NewerCopyWhole'),
    );
    await lab.api.patch('LeakedVolume', kept, { spec: { purgeAfter: '2020-01-01T00:00:00Z' } });
    await untilGone('LeakedVolume', kept);
    for (const claim of ['moved', 'deleted'])
      expect(readFileSync(await fileOf(claim), 'utf8')).to.equal(`the rows of ${claim}`);
  });

  it('has undeletes that its plugin left unfinished, which are finished, or called off if they took nothing', async () => {
    const { addPools, tenant } = tenantsOf(lab);
    await addPools();
    await Promise.all([lab.startController({ source }), lab.addNode('a', { agent: { source } })]);
    /** By namespace: the last write that the plugin makes, and the data that the pod ends on. */
    const cuts = {
      reserved: [/^POST .*\/localvolumes$/, 'new'],
      displacing: [/^DELETE .*\/persistentvolumeclaims\//, 'old'],
      stopped: [/^DELETE .*\/pods\//, 'old'],
    } as const;
    const each = (work) => Promise.all(Object.entries(cuts).map(([name, cut]) => work(tenant(name), ...cut)));

    await each(async (db, last: RegExp) => {
      await db.deploy('old');
      await db.destroy();
      await db.deploy('new');
      const proxy = await lab.startProxy();
      proxy.afterWrite = ({ method, path }) => {
        if (!last.test(`${method} ${path}`)) return;
        proxy.beforeRequest = () => 'drop';
        return 'drop';
      };
      const env = { KUBECONFIG: lab.cluster.writeKubeconfig({ token: lab.cluster.adminToken }, proxy.url) };
      const args = [`${source}/dist/localvolume.js`, ...db.undelete('--all', '--replace')];
      const { code, stderr } = await runWithPlugin(process.execPath, args, { env });
      expect([code, proxy.beforeRequest !== undefined], stderr).to.eql([1, true]);
    });
    // A volume that is released before its former record has gone is recorded anew by the agent, without its claim.
    await until(async () => {
      const recovered = (await lab.api.list('LocalVolume')).map(({ spec }) => spec.volumeID);
      const ofReserved = (await leaks()).filter(({ spec }) => spec.formerClaim.namespace === 'reserved');
      expect(ofReserved.filter(({ spec }) => recovered.includes(spec.volumeID))).to.eql([]);
    });
    await Promise.all([lab.controller.restart({}), lab.node('a').agent.restart({})]);
    await until(async () => expect(JSON.stringify(await lab.api.list('LocalVolume'))).not.to.contain('/swapping":"'));
    await each(async (db, _, age: string) => {
      await db.untilScheduled();
      expect(await db.read()).to.eql(rows(age));
      await db.untilRecords(2);
    });
  });

  it('has an encrypted volume and a mirror with checksums, which open after a power cut', async () => {
    const node = (guest = await startAgentNode(lab, 'guest', lab.cluster.url, { left: '256M', right: '256M' }));
    const key = { passphrase: 'open-sesame' };
    const nodeSelector = { matchLabels: onHost('guest').nodeSelector };
    const raid = { level: 'raid1', integrity: true };
    await node.vm.sh('vgcreate mirrored /dev/disk/by-id/virtio-left /dev/disk/by-id/virtio-right');
    await lab.addPool('mirrored', { lvm: { volumeGroup: 'mirrored', raid }, nodeSelector });
    await lab.addPool('default', { lvm: { volumeGroup: 'data' }, nodeSelector, deletionDelay: '1h' });
    await createClass('mirror', { ...onlyOn('guest'), parameters: { poolName: 'mirrored', publish: 'CSI' } });
    await createClass('secret', { ...onlyOn('guest'), parameters: { publish: 'CSI', ...encryptedBy('key') } });
    await Promise.all([lab.startController({ source }), node.agent.start({ source, flags: CSI_FLAGS })]);

    const claims = ['mirror', 'secret'];
    const volumeNameOf = (claim: string): Promise<string> =>
      until(async () => {
        const { spec, status } = await lab.api.get('PersistentVolumeClaim', claim);
        expect(status.phase).to.equal('Bound');
        return spec.volumeName;
      });
    async function inVolume(claim: string, script: string) {
      const pv = await lab.api.get('PersistentVolume', await volumeNameOf(claim));
      const calls = (await node.connectToPlugin()).callsFor(pv, '/mnt');
      await until(() => calls.mount(key));
      return node.vm.sh(`cd ${calls.path}; ${script}`);
    }
    for (const claim of claims) await createClaim(claim, { storageClassName: claim, size: '32Mi' });
    for (const claim of claims) await inVolume(claim, `echo the rows of ${claim} >rows; sync rows .`);

    await node.vm.powerCut();
    await Promise.all([node.boot(), lab.controller.restart({})]);
    await node.agent.start({ flags: [...CSI_FLAGS, '--scan-interval', '5s'] });
    for (const claim of claims) expect(await inVolume(claim, 'cat rows')).to.equal(`the rows of ${claim}`);
    await until(async () => {
      expect(condition(await volume(await volumeNameOf('mirror')), 'Degraded').reason).to.equal('Redundant');
      expect((await volume(await volumeNameOf('secret'))).status.keyFingerprint).to.be.a('string');
    });
  });
});
