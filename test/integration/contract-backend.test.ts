// The promises of src/storage/backend.ts and capabilities.ts, on every backend and on the model's stand-in for one.
import { expect } from 'chai';
import { createBackend } from '../../src/storage/index.ts';
import { Host } from '../../src/storage/host/host.ts';
import type { Json } from '../lab/api.ts';
import { destroy, present, refused } from '../lab/backend.ts';
import { Scratch } from '../lab/filesystem.ts';
import { requireRoot } from '../lab/root.ts';
import { VolumeGroup } from '../lab/volume-group.ts';
import { backendOn } from '../model/disk.ts';

const MiB = 2 ** 20;

function realBackend(location: object) {
  const host = new Host({ nsenter: false, metadataOnly: 'lvm' in location, commandTimeoutMs: 30_000 });
  return createBackend(host, { name: 'default', reserveBytes: 0, wipe: 'Zero', ...location });
}

/** The model's disk, in a world that has no pods and judges nothing. */
function modelBackend(discovery: boolean) {
  const nothing = () => undefined;
  const data = { begin: nothing, dataFor: nothing, dataOnceUnfenced: nothing, checkSingle: nothing };
  const world: Json = {
    setup: { discovery },
    referee: { creating: nothing, destroying: nothing, data },
    workload: { isOpen: () => false },
    noteChange: nothing,
    newID: () => crypto.randomUUID(),
  };
  const machine: Json = { disk: { identity: 'model', volumes: new Map() } };
  return backendOn(world, machine, { call: (_, effect) => Promise.try(effect) } as Json);
}

/** `open` returns an empty pool, and registers what must be removed afterwards. `kinds` are the requests that it serves. */
const subjects = {
  'an LVM pool': {
    kinds: ['Blank', 'Incoming'],
    capabilities: [
      ...['moves', 'trialMounts', 'bases', 'groupSnapshots', 'temporarySnapshots'],
      ...['imports', 'marks', 'maintenance', 'thinPool', 'readAhead'],
    ],
    async open(cleanUp: AsyncDisposableStack) {
      const group = cleanUp.adopt(await VolumeGroup.create({ sizeBytes: 64 * MiB }), (made) => made.remove());
      Object.assign(process.env, group.env);
      cleanUp.defer(() => void delete process.env.LVM_SYSTEM_DIR);
      return realBackend({ lvm: { volumeGroup: group.name } });
    },
  },
  'a directory pool': {
    kinds: ['Blank', 'Incoming'],
    capabilities: ['moves'],
    async open(cleanUp: AsyncDisposableStack) {
      const scratch = cleanUp.adopt(await Scratch.create(), (made) => made.remove());
      return realBackend({ directory: { path: (await scratch.filesystem('pool')).path, shared: false } });
    },
  },
  'a discovery pool': {
    kinds: ['Disk'],
    capabilities: ['discovery'],
    async open(cleanUp: AsyncDisposableStack) {
      const scratch = cleanUp.adopt(await Scratch.create(), (made) => made.remove());
      await scratch.filesystem('pool/ssd');
      return realBackend({ discovery: { path: `${scratch.path}/pool` } });
    },
  },
  "the model's volume group": {
    kinds: ['Blank', 'Incoming'],
    capabilities: ['moves'],
    open: () => modelBackend(false),
  },
  "the model's discovery pool": { kinds: ['Disk'], capabilities: [], open: () => modelBackend(true) },
};

for (const [title, subject] of Object.entries<Json>(subjects)) {
  describe(`the backend of ${title}`, () => {
    const owner = { kind: 'LocalVolume', uid: 'first', name: 'db-0' };
    const next = { kind: 'LocalVolume', uid: 'second', name: 'db-1' };
    let cleanUp: AsyncDisposableStack, backend: Json, ref: Json;

    const volumes = async () => (await present(backend)).volumes;
    const stored = async () => (await volumes()).find(({ key }) => key === ref.key)!;
    const create = (fields = {}) => {
      const shape = { sizeBytes: 4 * MiB, volumeMode: 'Filesystem', fsType: 'ext4', mkfsOptions: [], encrypted: false };
      const [kind] = subject.kinds;
      return backend.create({ ...ref, kind, owner, ...shape, ...(kind === 'Disk' && { disk: 'ssd' }), ...fields });
    };

    before(function () {
      requireRoot(this);
    });
    beforeEach(async () => {
      cleanUp = new AsyncDisposableStack();
      backend = await subject.open(cleanUp);
      ref = { poolIdentity: (await present(backend)).identity, key: crypto.randomUUID(), ownerUID: owner.uid };
    });
    afterEach(() => cleanUp.disposeAsync());

    it('says what it can do', () => {
      expect(Object.keys(backend.capabilities)).to.have.members(subject.capabilities);
    });

    it('makes ready storage once, however often it is asked', async () => {
      await create();
      const made = await stored();
      expect(made).to.deep.include({ poolIdentity: ref.poolIdentity, poolName: 'default', owner, state: 'ready' });
      expect(made).to.include({ volumeMode: 'Filesystem', active: true }).and.not.have.property('fault');
      expect(made.sizeBytes).to.be.at.least(4 * MiB);
      await create({ sizeBytes: 8 * MiB });
      await backend.activate(ref);
      expect(await volumes()).to.eql([made]);
    });

    it('refuses the kinds of request that it cannot serve, and allocates nothing for them', async () => {
      await create();
      const kinds = ['Blank', 'Incoming', 'Clone', 'Snapshot', 'Disk'].filter((kind) => !subject.kinds.includes(kind));
      for (const kind of kinds) {
        const snapshot = kind === 'Snapshot' && { kind: 'LocalSnapshot', namespace: 'db' };
        await refused(
          create({ kind, key: 'other', owner: { ...next, ...snapshot }, source: ref, disk: 'ssd' }),
          'Unsupported',
        );
      }
      expect(await volumes()).to.have.length(1);
    });

    it('never shrinks storage', async () => {
      await create();
      const { sizeBytes } = await stored();
      await backend.grow(ref, owner.uid, MiB);
      expect(await stored()).to.include({ sizeBytes });
    });

    it('hands storage to a new owner, also when asked twice, and then obeys only that one', async () => {
      await create();
      for (let round = 0; round < 2; round++) await backend.changeOwner(ref, owner.uid, next);
      const handed = await stored();
      expect(handed).to.deep.include({ owner: next, state: 'ready' });
      await refused(create(), 'NotOwner');
      await refused(backend.grow(ref, owner.uid, 8 * MiB), 'NotOwner');
      await refused(backend.changeOwner(ref, owner.uid, { uid: 'third', name: 'db-2' }), 'NotOwner');
      await refused(backend.destroyStep(ref, owner.uid), 'NotOwner');
      expect(await volumes()).to.eql([handed]);
    });

    it('does nothing for a reference to other disks', async () => {
      await create();
      const [made, elsewhere] = [await stored(), { ...ref, poolIdentity: 'elsewhere' }];
      await refused(create(elsewhere), 'PoolMissing');
      await refused(backend.grow(elsewhere, owner.uid, 8 * MiB), 'PoolMissing');
      await refused(backend.changeOwner(elsewhere, owner.uid, next), 'PoolMissing');
      await refused(backend.destroyStep(elsewhere, owner.uid), 'PoolMissing');
      expect(await volumes()).to.eql([made]);
    });

    it('destroys storage, gets its room back, and takes storage that is gone for destroyed', async () => {
      const before = (await present(backend)).availableBytes;
      await create();
      expect((await present(backend)).availableBytes).to.be.at.most(before - 3 * MiB);
      await destroy(backend, ref, owner.uid);
      expect(await volumes()).to.eql([]);
      expect((await present(backend)).availableBytes).to.be.closeTo(before, MiB);
      expect(await backend.destroyStep(ref, owner.uid)).to.eql({ done: true });
      await refused(backend.grow(ref, owner.uid, 8 * MiB), 'NotFound');
    });

    if (subject.kinds.includes('Blank')) {
      it('grows storage', async () => {
        await create();
        for (let round = 0; round < 2; round++) await backend.grow(ref, owner.uid, 8 * MiB);
        expect(await stored()).to.include({ sizeBytes: 8 * MiB });
      });
    }

    if (subject.capabilities.includes('moves')) {
      it('keeps a fence until its owner lifts it, and gives each new fence a new ID', async () => {
        const { moves } = backend.capabilities;
        await create();
        await refused(moves.raiseFence({ ...ref, ownerUID: next.uid }), 'NotOwner');
        await moves.beginFence(ref);
        expect((await stored()).fence?.raised).not.to.equal(true);
        await moves.raiseFence(ref);
        const { fence } = await stored();
        expect(fence).to.include({ raised: true, moved: false });
        await moves.raiseFence(ref);
        await moves.markMoved(ref);
        await refused(moves.liftFence({ ...ref, ownerUID: next.uid }), 'NotOwner');
        expect((await stored()).fence).to.eql({ ...fence, moved: true });
        for (let round = 0; round < 2; round++) await moves.liftFence(ref);
        expect((await stored()).fence).to.equal(undefined);
        await moves.raiseFence(ref);
        expect((await stored()).fence)
          .to.include({ raised: true, moved: false })
          .and.not.include({ id: fence!.id });
      });

      it('hands incoming storage over only once it is finished, and then lets no copy write to it', async () => {
        const { moves } = backend.capabilities;
        await create({ kind: 'Incoming', owner: { ...owner, kind: 'LocalReplica' } });
        expect(await stored()).to.include({ state: 'preparing', incoming: true });
        expect((await stored()).owner.kind).to.equal('LocalReplica');
        await refused(backend.changeOwner(ref, owner.uid, next), 'WrongState');
        // Without device-mapper, an LV cannot be opened.
        if (moves.dataKind === 'Tree') await (await moves.openIncoming(ref)).handle.close();
        await moves.finishIncoming(ref, 'Move');
        expect(await stored()).to.include({ state: 'ready', incoming: true });
        await backend.changeOwner(ref, owner.uid, next);
        expect((await stored()).incoming).to.equal(undefined);
        expect((await stored()).owner).to.eql(next);
        await refused(moves.openIncoming({ ...ref, ownerUID: next.uid }), 'WrongState');
      });
    }
  });
}
