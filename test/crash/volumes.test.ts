import { expect } from 'chai';
import { claimsOf } from '../lab/claims.ts';
import { cliOf } from '../lab/cli.ts';
import { foreignOf } from '../lab/foreign.ts';
import { condition } from '../lab/objects.ts';
import { eventually, Mi, namespace, useLab } from '../lab/use-lab.ts';
import { crashAtEveryStep, type Stage } from './matrix.ts';

describe('a crash before or after any step', function () {
  this.timeout(600_000);
  const lab = useLab({ pool: true });
  const { createClass, createClaim, claim, provision, volume, lvOf, createVolume, readyVolume, untilGone, untilPhase } =
    claimsOf(lab);
  let stage: Stage;
  let count = 0;
  const freshName = () => `data-${++count}`;
  const provisioned = async (name = freshName()) => ({ name, made: await provision(name, 'fast') });
  const expectGone = async (kind: string, name: string) =>
    expect((await lab.api.get(kind, name))?.metadata.name, kind).to.equal(undefined);

  beforeEach(async () => {
    const proxies = { controller: await lab.startProxy(), agent: await lab.startProxy() };
    // With no scan to fall back on, only the restart itself can take the work up again.
    const [node] = await Promise.all([
      lab.addNode('a', { agent: { proxy: proxies.agent, flags: ['--scan-interval', '1h'] } }),
      lab.startController({ proxy: proxies.controller, flags: ['--node-grace', '0s'] }),
      createClass('fast', { volumeBindingMode: 'Immediate' }),
    ]);
    stage = { lab, node, proxies, timeout: 20_000 };
    await provisioned('bystander');
  });

  it('of provisioning leaves one LV, bound to its claim', () =>
    crashAtEveryStep(
      stage,
      {
        next: () => Promise.resolve({ name: freshName() }),
        begin: (name) => createClaim(name, { storageClassName: 'fast' }),
        async expectDone(name) {
          const { metadata, spec, status } = await claim(name);
          expect(status.phase).to.equal('Bound');
          expect((await volume(spec.volumeName)).status).to.nested.include({
            phase: 'Ready',
            'boundClaim.uid': metadata.uid,
          });
        },
        makes: 1,
      },
      ['controller POST localvolumes', 'agent lvcreate', 'agent lvchange', 'controller POST persistentvolumes'],
    ));

  it('of a conversion leaves the claim bound to a CSI volume, under the same policy or with a warning', async () => {
    const { agent } = stage.node;
    const flags = ['--scan-interval', '1h', '--csi-endpoint', `unix://${lab.directory}/csi.sock`];
    await agent.restart({ proxy: stage.proxies.agent, flags });
    const nameOf = async (claimName: string) => (await claim(claimName)).spec.volumeName;
    const inDoubt = new Set<string>();
    await crashAtEveryStep(
      stage,
      {
        next: provisioned,
        begin: async (name) => lab.api.patch('LocalVolume', await nameOf(name), { spec: { publish: 'CSI' } }),
        async expectDone(name) {
          const { spec, status } = await volume(await nameOf(name));
          const pv = await lab.api.get('PersistentVolume', await nameOf(name));
          expect([pv.spec.csi?.volumeHandle, status.savedMetadata]).to.eql([spec.volumeID, undefined]);
          const warnings = lab.controller.logEntries().filter(({ reason }) => reason === 'ReclaimPolicyUnknown');
          if (warnings.some((warning) => warning.name === pv.metadata.name)) inDoubt.add(name);
          const policy = inDoubt.has(name) ? 'Retain' : 'Delete';
          expect([pv.spec.persistentVolumeReclaimPolicy, spec.deletionPolicy]).to.eql([policy, policy]);
          expect((await claim(name)).status.phase).to.equal('Bound');
        },
      },
      ['controller DELETE persistentvolumes', 'controller POST persistentvolumes'],
    );
    // Two crashes fall between the write that announces the new PV and its creation. It may have come and gone unseen.
    expect(inDoubt.size).to.be.at.most(2);
  });

  it('of growth leaves the LV, the PV and the claim at the new size', () =>
    crashAtEveryStep(
      stage,
      {
        next: provisioned,
        begin: (name) =>
          lab.api.patch('PersistentVolumeClaim', name, { spec: { resources: { requests: { storage: '200Mi' } } } }),
        async expectDone(name) {
          const { spec, status } = await claim(name);
          expect(status.allocatedResources).to.deep.equal({ storage: '200Mi' });
          expect((await lab.api.get('PersistentVolume', spec.volumeName)).spec.capacity.storage).to.equal('200Mi');
          expect((await lvOf(await volume(spec.volumeName)))?.sizeBytes).to.equal(200 * Mi);
        },
      },
      ['agent lvextend', 'controller PATCH persistentvolumes', 'controller PATCH persistentvolumeclaims/status'],
    ));

  it("of a claim's deletion removes its LV alone", async () => {
    let volumeName: string;
    await crashAtEveryStep(
      stage,
      {
        async next() {
          const { name, made } = await provisioned();
          volumeName = made.metadata.name;
          return { name, doomed: made.spec.volumeID };
        },
        begin: (name) => lab.api.delete('PersistentVolumeClaim', name),
        async expectDone() {
          for (const kind of ['LocalVolume', 'PersistentVolume']) await expectGone(kind, volumeName);
          expect(await lab.api.list('LeakedVolume')).to.deep.equal([]);
        },
      },
      ['controller DELETE localvolumes', 'controller DELETE persistentvolumes', 'agent lvchange', 'agent lvremove'],
    );
  });

  it('of a sweep leaves the LV on record, for its node to destroy when it returns', async () => {
    const names = Array.from({ length: 25 }, freshName);
    await Promise.all(names.map((name) => readyVolume(name)));
    await lab.node('a').vanish();
    await lab.api.delete('Lease', 'agent-a', { namespace });
    await Promise.all([untilGone('LocalNode', 'a'), ...names.map((name) => untilPhase(name, 'Orphaned'))]);
    await crashAtEveryStep(
      stage,
      {
        next: () => Promise.resolve({ name: names.pop()! }),
        begin: (name) => lab.api.delete('LocalVolume', name),
        async expectDone(name) {
          for (const kind of ['LocalVolume', 'PersistentVolume']) await expectGone(kind, name);
        },
      },
      ['controller POST leakedvolumes', 'controller DELETE persistentvolumes', 'controller PATCH localvolumes'],
    );
    await lab.node('a').comeBack();
    await claimsOf(lab).untilNoLeaks();
    expect(await lab.node('a').volumes()).to.have.length(names.length + 1);
  });

  async function expectRenamed(name: string, lvName: string) {
    const [renamed, pv] = [await volume(name), await lab.api.get('PersistentVolume', name)];
    expect(condition(renamed, 'Ready')?.reason).to.equal('MetadataOnly');
    expect([(await lvOf(renamed))?.name, pv.spec.local.path]).to.eql([lvName, `/dev/data/${lvName}`]);
  }

  it("of an import leaves a provisioner's LV under our name", () => {
    let logicalVolume: string;
    return crashAtEveryStep(
      stage,
      {
        async next() {
          logicalVolume = crypto.randomUUID();
          await foreignOf(lab).makeLV(logicalVolume);
          return { name: freshName() };
        },
        begin: (name) => createVolume(name, { deletionPolicy: 'Retain', import: { logicalVolume } }),
        expectDone: async (name) => expectRenamed(name, `localvolume-${(await volume(name)).metadata.uid}`),
      },
      ['agent lvchange', 'agent lvrename', 'controller POST persistentvolumes'],
    );
  });

  it("of an earlier import's rename leaves its claim bound to the new path", () => {
    let ourName: string;
    return crashAtEveryStep(
      stage,
      {
        async next() {
          const name = freshName();
          await claimsOf(lab).createPod(name, [name], { nodeName: 'a' });
          ({ ourName } = await foreignOf(lab).unrenamedImport(name));
          return { name };
        },
        begin: (name) => lab.api.delete('Pod', name),
        async expectDone(name) {
          await expectRenamed(name, ourName);
          expect((await claim(name)).status.phase).to.equal('Bound');
          expect((await volume(name)).spec.deletionPolicy).to.equal('Delete');
        },
      },
      ['agent lvchange', 'agent lvrename', 'controller DELETE persistentvolumes', 'controller POST persistentvolumes'],
    );
  });

  describe('under a deletionDelay,', () => {
    const cli = cliOf(lab);
    const recordOf = async ({ spec }) =>
      (await lab.api.list('LeakedVolume')).find((each) => each.spec.volumeID === spec.volumeID);
    let made;
    beforeEach(() => lab.api.patch('LocalPool', 'default', { spec: { deletionDelay: '1h' } }));

    async function bind() {
      const name = freshName();
      made = (await provisioned(name)).made;
      return name;
    }

    async function expectWaiting() {
      for (const kind of ['LocalVolume', 'PersistentVolume']) await expectGone(kind, made.metadata.name);
      const record = await recordOf(made);
      expect(record.spec).to.nested.include({ reason: 'Deleted', 'claimTemplate.size': '100Mi' });
      expect(Date.parse(record.spec.purgeAfter)).to.be.above(Date.now() + 3_000_000);
      expect(condition(record, 'DeletionApproved')?.reason).to.equal('DeletionDelayed');
    }

    async function deleted() {
      const name = await bind();
      await lab.api.delete('PersistentVolumeClaim', name);
      await eventually(expectWaiting);
      return name;
    }

    it("of a claim's deletion leaves its LV on record for the whole delay", () =>
      crashAtEveryStep(
        stage,
        {
          next: async () => ({ name: await bind() }),
          begin: (name) => lab.api.delete('PersistentVolumeClaim', name),
          expectDone: expectWaiting,
        },
        ['controller PATCH localvolumes', 'controller POST leakedvolumes', 'controller DELETE persistentvolumes'],
      ));

    it('of the purge at its end removes its LV alone', () =>
      crashAtEveryStep(
        stage,
        {
          next: async () => ({ name: await deleted(), doomed: made.spec.volumeID }),
          begin: async () =>
            lab.api.patch('LeakedVolume', (await recordOf(made)).metadata.name, {
              spec: { purgeAfter: '2001-01-01T00:00:00Z' },
            }),
          expectDone: async () => expect(await recordOf(made)).to.equal(undefined),
        },
        ['controller PATCH leakedvolumes', 'agent lvremove'],
      ));

    it('of an undelete binds the claim to the same LV, under the same policy', async () => {
      let result;
      await crashAtEveryStep(
        stage,
        {
          next: async () => ({ name: await deleted() }),
          begin(name) {
            result = undefined;
            // The command waits for the role that is killed, so it runs beside the matrix, which restarts that role.
            void cli.run(['undelete', `pvc/${name}`, '--yes']).then((ended) => (result = ended));
            return Promise.resolve();
          },
          async expectDone(name) {
            expect(result?.code, result?.stderr).to.equal(0);
            const { spec } = await volume((await claim(name)).spec.volumeName);
            expect(spec).to.include({ volumeID: made.spec.volumeID, deletionPolicy: 'Delete' });
            expect(await recordOf(made)).to.equal(undefined);
          },
        },
        ['agent lvchange', 'controller POST persistentvolumes'],
      );
    });
  });

  describe('for a LeakedVolume,', () => {
    let record;

    async function retain() {
      const name = freshName();
      await readyVolume(name, { deletionPolicy: 'Retain' });
      await lab.api.delete('LocalVolume', name);
      await untilGone('LocalVolume', name);
      const { metadata } = await claimsOf(lab).onlyLeak();
      record = await claimsOf(lab).until('LeakedVolume', metadata.name, (seen) =>
        expect(condition(seen, 'Reachable')?.status).to.equal('True'),
      );
      return name;
    }

    it('of its recovery attaches the same LV', () =>
      crashAtEveryStep(
        stage,
        {
          next: async () => ({ name: await retain() }),
          begin: (name) => createVolume(name, { volumeID: record.spec.volumeID }),
          async expectDone(name) {
            expect((await volume(name)).status?.phase).to.equal('Ready');
            await expectGone('LeakedVolume', record.metadata.name);
          },
        },
        ['agent lvchange', 'agent DELETE leakedvolumes', 'controller POST persistentvolumes'],
      ));

    it('of its purge removes its LV alone', () =>
      crashAtEveryStep(
        stage,
        {
          next: async () => ({ name: await retain(), doomed: record.spec.volumeID }),
          begin: () => lab.api.patch('LeakedVolume', record.metadata.name, { spec: { deletionPolicy: 'Delete' } }),
          expectDone: () => expectGone('LeakedVolume', record.metadata.name),
        },
        ['controller PATCH leakedvolumes/status', 'agent lvremove', 'agent DELETE leakedvolumes'],
      ));
  });
});
