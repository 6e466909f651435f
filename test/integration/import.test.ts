import { expect } from 'chai';
import { cliOf } from '../lab/cli.ts';
import { foreignOf, nodeLabels } from '../lab/foreign.ts';
import { condition, objectsOf } from '../lab/objects.ts';
import { sideBySide } from '../lab/side-by-side.ts';
import { eventually, Mi, useLab } from '../lab/use-lab.ts';

const IMPORTING = 'localvolume.io/importing';

describe('kubectl localvolume import', () => {
  const lab = useLab({ nodes: { a: { labels: nodeLabels('a') } }, controller: true, pool: true, per: 'suite' });
  const { volume, createVolume, createClaim, until, untilPhase, untilReason, untilGone, untilBound } = objectsOf(lab);
  const cli = cliOf(lab);
  const foreign = foreignOf(lab);
  const alongside = sideBySide();

  before(() => foreign.installProducts());
  after(() => lab.installation && foreign.removeProducts());

  const pvOf = (name: string) => lab.api.get('PersistentVolume', name);
  /** Finds an LV by the name that it came with. */
  const lvOf = async (name: string) =>
    (await lab.node('a').volumes()).find(
      (lv) => lv.name === name || lv.tags.includes(`optional.localvolume.io/former-name=${name}`),
    );
  const leaksOf = async (name: string) =>
    (await lab.api.list('LeakedVolume')).filter(({ spec }) => spec.formerOwner.name === name);
  const run = (...args: string[]) => cli.ok(['import', ...args, '--yes', '--timeout', '20s']);
  const refused = (...args: string[]) => cli.refused(['import', ...args, '--yes', '--timeout', '20s']);
  /** Lets every case end before a failure ends the test. */
  const together = async (...cases: (() => Promise<unknown>)[]) => {
    for (const result of await Promise.allSettled(cases.map((each) => each()))) {
      if (result.status === 'rejected') throw result.reason;
    }
  };

  /** Runs the command and cuts it off for good once the API server has accepted this many of its writes. */
  async function interrupted(writes: number, ...args: string[]) {
    const proxy = await lab.startProxy();
    proxy.afterWrite = ({ status = 0 }) => {
      if (status >= 300 || --writes > 0) return;
      proxy.partition();
      return 'drop';
    };
    const env = { KUBECONFIG: lab.cluster.writeKubeconfig({ token: lab.cluster.adminToken }, proxy.url) };
    const { code, stderr } = await cli.run(['import', ...args, '--yes', '--timeout', '20s'], { env });
    expect(code, stderr).to.equal(writes > 0 ? 0 : 1);
    return writes === 0;
  }

  async function expectImported({ name, lv, claim, pv: former }) {
    const [made, pv] = [await volume(name), await pvOf(name)];
    const { storageClassName, volumeMode, persistentVolumeReclaimPolicy, capacity } = former.spec;
    expect(pv.spec).to.deep.include({ storageClassName, volumeMode, persistentVolumeReclaimPolicy, capacity });
    const lvName = former.spec.csi ? `localvolume-${made.spec.volumeID.split(':')[1]}` : lv;
    expect([pv.spec.local.path, (await lvOf(lv))?.name]).to.deep.equal([`/dev/data/${lvName}`, lvName]);
    expect(pv.spec.claimRef.uid).to.equal(claim.metadata.uid);
    expect(pv.metadata.labels).to.deep.equal(former.metadata.labels);
    expect(made.metadata.annotations).not.to.have.property(IMPORTING);
    expect((await lvOf(lv))?.tags).to.include(`localvolume.io/owner=${made.metadata.uid}`);
    expect((await untilBound(claim.metadata.name)).metadata.uid).to.equal(claim.metadata.uid);
    await until('LocalVolume', name, ({ spec }) => expect(spec.deletionPolicy).to.equal(persistentVolumeReclaimPolicy));
  }

  async function expectAsBefore({ name, lv, claim, pv: former }) {
    const pv = await pvOf(name);
    expect(pv.spec).to.deep.equal(former.spec);
    expect([pv.metadata.labels, pv.metadata.annotations]).to.deep.equal([
      former.metadata.labels,
      former.metadata.annotations,
    ]);
    expect([await volume(name), await leaksOf(name)]).to.deep.equal([undefined, []]);
    expect(await lvOf(lv)).to.deep.include({ name: lv, tags: [] });
    expect((await untilBound(claim.metadata.name)).metadata.uid).to.equal(claim.metadata.uid);
  }

  alongside('takes over volumes of each origin in place, and they live on like any other', () =>
    together(
      async function topolvmGrowsAndGoesWithItsClaim() {
        const old = await foreign.topolvm('topo', { mountOptions: ['noatime'] });
        const before = await lvOf(old.lv);
        const plan = await cli.json(['import', 'pvc/topo', '--dry-run']);
        expect(plan).to.include({ name: old.name, logicalVolume: old.lv, nodeName: 'a', poolName: 'default' });
        await expectAsBefore(old);

        await run('pvc/topo');
        await expectImported(old);
        expect(await lvOf(old.lv)).to.include({ uuid: before?.uuid, sizeBytes: before?.sizeBytes });
        expect((await volume(old.name)).spec).to.deep.include({ fsType: 'xfs', mountOptions: ['noatime', 'nouuid'] });
        expect(await lab.api.get('LogicalVolume', old.name)).to.deep.equal(old.own);

        await lab.api.patch('LocalVolume', old.name, { spec: { size: '200Mi' } });
        await eventually(async () => expect((await lvOf(old.lv))?.sizeBytes).to.equal(200 * Mi));
        await lab.api.delete('PersistentVolumeClaim', 'topo');
        await untilGone('LocalVolume', old.name);
        expect([await lvOf(old.lv), await leaksOf(old.name)]).to.deep.equal([undefined, []]);
      },

      async function openebsStaysRetainedAndCannotGoBackOnceRetired() {
        const old = await foreign.openebs('ebs', { volumeMode: 'Block' });
        await run(old.name);
        await expectImported(old);
        await lab.api.patch('PersistentVolume', old.name, { spec: { persistentVolumeReclaimPolicy: 'Retain' } });
        expect((await run(old.name)).stdout).to.contain('imported already');
        expect((await pvOf(old.name)).spec.persistentVolumeReclaimPolicy).to.equal('Retain');
        await lab.api.delete('LVMVolume', old.name);
        expect(await refused(old.name, '--undo')).to.contain('OpenEBS is about to destroy');
        await lab.api.patch('LVMVolume', old.name, { metadata: { finalizers: null } });
        expect(await refused(old.name, '--undo')).to.contain('OpenEBS could not mount it again');
      },

      async function localPVGoesBackAfterItsVolumeWasRebuilt() {
        await foreign.makeLV('my-db');
        const old = { lv: 'my-db', ...(await foreign.local('static', '/dev/mapper/data-my--db')) };
        await run('pv/static');
        await expectImported(old);
        const { uid } = (await lab.api.delete('LocalVolume', 'static')).metadata;
        await until('LocalVolume', 'static', ({ metadata, status }) =>
          expect([metadata.uid === uid, status?.phase]).to.deep.equal([false, 'Ready']),
        );
        await interrupted(1, 'static', '--undo');
        await untilReason('static', 'Withdrawn');
        expect((await run('static')).stderr).to.contain('Call off the undo');
        await expectImported(old);
        await run('static', '--undo');
        await expectAsBefore(old);
      },

      async function bareLVIsKeptAndRecovered() {
        await foreign.makeLV('Archive_1', '--addtag', 'backup=daily');
        await run('archive', '--lv', 'data/Archive_1', '--node', 'a');
        const { spec } = await volume('archive');
        expect(spec).to.include({ size: '100Mi', deletionPolicy: 'Retain' });
        expect((await pvOf('archive')).spec.claimRef).to.include({ namespace: 'default', name: 'archive' });
        await createClaim('archive');
        expect((await untilBound('archive')).spec.volumeName).to.equal('archive');
        expect(await refused('archive', '--undo')).to.contain('no former PV to go back to');

        await lab.api.delete('PersistentVolumeClaim', 'archive');
        await untilGone('PersistentVolumeClaim', 'archive');
        await lab.api.delete('LocalVolume', 'archive');
        await untilGone('LocalVolume', 'archive');
        expect((await leaksOf('archive'))[0].spec).to.include({ reason: 'Retained', volumeID: spec.volumeID });
        await createVolume('recovered', { volumeID: spec.volumeID });
        expect((await untilPhase('recovered', 'Ready')).status.path).to.equal('/dev/data/Archive_1');
        expect((await lvOf('Archive_1'))?.tags).to.include.members(['backup=daily', 'localvolume.io/name=recovered']);
      },
    ),
  );

  /** Cuts the command off after each write in turn, until a run gets to its end. Returns the number of cuts. */
  async function cutAtEachWrite(name: string, ...args: string[]) {
    async function checkedState() {
      const [pv, owner] = [await pvOf(name), await volume(name)];
      expect(pv ?? owner, 'something names the LV').to.be.an('object');
      if (pv?.spec.csi && owner) expect(pv.spec.persistentVolumeReclaimPolicy).to.equal('Retain');
      return JSON.stringify([pv, owner].map((it) => [it?.metadata.annotations, it?.metadata.finalizers, it?.spec]));
    }
    let cuts = 0;
    for (let writes = 1, before = await checkedState(); await interrupted(writes, ...args); cuts++) {
      // A resumed step may repeat its first write, so a run that got no further is given one more.
      const after = await checkedState();
      [writes, before] = [after === before ? writes + 1 : 1, after];
    }
    return cuts;
  }

  alongside('resumes an import and an undo that are cut off after every write', () =>
    together(
      async function theImport() {
        const old = await foreign.topolvm('cut-in');
        expect(await cutAtEachWrite(old.name, 'pvc/cut-in')).to.be.at.least(6);
        await expectImported(old);
      },

      async function theUndo() {
        const old = await foreign.topolvm('cut-out');
        await run(old.name);
        expect(await cutAtEachWrite(old.name, 'pvc/cut-out', '--undo')).to.be.at.least(7);
        await expectAsBefore(old);
      },
    ),
  );

  alongside('ends with Retain when the PV is switched to that while an import or an undo is cut off', () => {
    const policyOf = async (name) => (await pvOf(name))?.spec.persistentVolumeReclaimPolicy;
    const retain = (name) =>
      lab.api.patch('PersistentVolume', name, { spec: { persistentVolumeReclaimPolicy: 'Retain' } });
    return together(
      async function theImport() {
        const { name } = await foreign.topolvm('retain-in');
        await interrupted(2, name);
        while ((await policyOf(name)) !== 'Delete') expect(await interrupted(1, name)).to.equal(true);
        expect((await volume(name)).spec.deletionPolicy).to.equal('Retain');
        await retain(name);
        await run(name);
        expect([await policyOf(name), (await volume(name)).spec.deletionPolicy]).to.deep.equal(['Retain', 'Retain']);
      },

      async function theUndo() {
        const { name } = await foreign.topolvm('retain-out');
        await run(name);
        await interrupted(1, name, '--undo');
        expect(await policyOf(name)).to.equal('Delete');
        await retain(name);
        await run(name, '--undo');
        expect([await policyOf(name), await volume(name)]).to.deep.equal(['Retain', undefined]);
      },
    );
  });

  alongside('keeps the LV, on record, when something is deleted half-way', () =>
    together(
      async function theVolume() {
        const old = await foreign.openebs('volume-deleted');
        await interrupted(2, old.name);
        await untilReason(old.name, 'Importing');
        await lab.api.delete('LocalVolume', old.name);
        await untilGone('LocalVolume', old.name);
        const record = (await leaksOf(old.name))[0].metadata.name;
        await lab.api.patch('LeakedVolume', record, { spec: { deletionPolicy: 'Delete' } });
        await untilReason(record, 'PersistentVolumeRemains', 'DeletionApproved', 'LeakedVolume');
        expect(await refused(old.name, '--undo')).to.contain(`on record as LeakedVolume ${record}`);
        await run(old.name);
        await expectImported(old);
        await untilGone('LeakedVolume', record);
      },

      async function theClaim() {
        const old = await foreign.topolvm('claim-deleted');
        await interrupted(2, old.name);
        await lab.api.delete('PersistentVolumeClaim', 'claim-deleted');
        expect((await run(old.name)).stderr).to.contain('the reclaim policy stays Retain');
        expect((await pvOf(old.name)).spec.persistentVolumeReclaimPolicy).to.equal('Retain');
        expect((await untilReason(old.name, 'Released')).status).to.equal('True');
        expect((await lvOf(old.lv))?.tags).to.include('localvolume.io/state=ready');
      },
    ),
  );

  it('gives a claim its LV back when the volume is deleted while it has no PV', async () => {
    const old = await foreign.topolvm('no-pv');
    const hostname = (value) =>
      lab.api.patch('Node', 'a', { metadata: { labels: { 'kubernetes.io/hostname': value } } });
    await hostname(null);
    const stuck = cli.refused(['import', old.name, '--yes']);
    await untilReason(old.name, 'TopologyLabelMissing');
    await lab.api.delete('LocalVolume', old.name);
    expect(await stuck).to.contain('The LV is kept');
    await untilGone('LocalVolume', old.name);
    expect(await leaksOf(old.name)).to.have.length(1);

    await hostname('a');
    await run(
      old.name,
      '--lv',
      `data/${old.lv}`,
      '--node',
      'a',
      '--claim',
      'no-pv',
      '--storage-class',
      'topolvm-provisioner',
    );
    expect((await untilBound('no-pv')).metadata.uid).to.equal(old.claim.metadata.uid);
    expect((await pvOf(old.name)).spec.local.path).to.equal(`/dev/data/${(await lvOf(old.lv))?.name}`);
  });

  it('refuses what it could harm, and leaves it as it was', () => {
    const refusesPV = (make: () => Promise<{ name: string }>, message: string) => async () => {
      const { name } = await make();
      const { spec } = await pvOf(name);
      expect(await refused(name)).to.contain(message);
      expect([(await pvOf(name)).spec, await volume(name), await leaksOf(name)]).to.deep.equal([spec, undefined, []]);
    };
    const changed = (make: () => Promise<{ name: string }>, change: (name: string) => Promise<unknown>) => async () => {
      const old = await make();
      await change(old.name);
      return old;
    };
    const pod = {
      terminationGracePeriodSeconds: 0,
      containers: [{ name: 'db', image: 'db' }],
      volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'busy' } }],
    };
    const finalizers = ['local.csi.openebs.io/csi-leak-protection'];
    return together(
      refusesPV(
        changed(
          () => foreign.topolvm('busy'),
          () => lab.api.create('Pod', 'db-0', { spec: pod }),
        ),
        'used by pod db-0',
      ),
      refusesPV(
        changed(
          () => foreign.topolvm('doomed'),
          (name) => lab.api.delete('LogicalVolume', name),
        ),
        'TopoLVM is about to destroy',
      ),
      refusesPV(
        changed(
          () => foreign.topolvm('released'),
          () => lab.api.delete('PersistentVolumeClaim', 'released'),
        ),
        'the LV is given up',
      ),
      refusesPV(
        changed(
          () => foreign.openebs('guarded'),
          () => lab.api.patch('PersistentVolumeClaim', 'guarded', { metadata: { finalizers } }),
        ),
        'still has local.csi.openebs.io/csi-leak-protection',
      ),
      refusesPV(() => foreign.openebs('thin', { thinProvision: 'yes' }), 'has no thin pool on volume group data'),
      refusesPV(() => foreign.openebs('odd', { mountOptions: ['-o ro'] }), 'must be one mount option'),
      // This one only the agent can see, after the PV has been set to Retain.
      refusesPV(
        changed(
          () => foreign.openebs('gone'),
          (name) => lab.node('a').group.lvm('lvremove', '--yes', `data/${name}`),
        ),
        'nothing imported: Volume group data has no LV',
      ),
      async function anLVWithAPlainNameThatAProductKnows() {
        await foreign.makeLV('adopted');
        await lab.api.create('LVMVolume', 'adopted', { spec: { volGroup: 'data' } });
        expect(await refused('adopted', '--lv', 'data/adopted', '--node', 'a')).to.contain('OpenEBS could destroy it');
      },
      async function anLVThatAnotherPVStandsFor() {
        const { name, lv } = await foreign.topolvm('second');
        expect(await refused('second', '--lv', `data/${lv}`, '--node', 'a')).to.contain(
          `PersistentVolume ${name} stands for`,
        );
      },
    );
  });

  it('has the API server refuse a request that could lose data', async () => {
    const refusal = (action: Promise<unknown>) => action.then(() => 'accepted', String);
    const spec = { nodeName: 'nowhere', deletionPolicy: 'Retain', import: { logicalVolume: 'x' } };
    expect(await refusal(createVolume('bad', { ...spec, deletionPolicy: 'Delete' }))).to.contain(
      'must be Retain until',
    );
    expect(await refusal(createVolume('bad', { ...spec, import: { logicalVolume: '--all' } }))).to.contain(
      'name of an LV',
    );
    expect(await refusal(createVolume('bad', { ...spec, mkfsOptions: ['-m0'] }))).to.contain('takes no source');
    await createVolume('fixed', { ...spec, import: { logicalVolume: 'x', undo: 'Untag' } });
    const edit = (change) => refusal(lab.api.patch('LocalVolume', 'fixed', { spec: { import: change } }));
    expect(await edit(null)).to.contain('import is immutable');
    expect(await edit({ logicalVolume: 'y' })).to.contain('logicalVolume is immutable');
    expect(await edit({ undo: null })).to.contain('Untag is final');
  });

  it('goes on when the agent dies as it tags, and gives the LV to one of two rivals', async () => {
    const { faults, agent } = lab.node('a');
    await foreign.makeLV('wanted');
    await faults.inject('lvchange', 'kill-after', { once: true, matching: 'imported=wanted' });
    const spec = { deletionPolicy: 'Retain', import: { logicalVolume: 'wanted' } };
    const { metadata } = await createVolume('first', spec);
    await agent.process?.exited;
    await createVolume('rival', spec);
    await agent.start();
    await untilPhase('first', 'Ready');
    await untilReason('rival', 'VolumeIDInUse');
    expect(condition(await volume('rival'), 'Ready').message).to.contain('belongs to LocalVolume first');
    expect((await lvOf('wanted'))?.tags).to.include(`localvolume.io/owner=${metadata.uid}`);
  });
});
