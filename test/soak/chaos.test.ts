import { expect } from 'chai';
import * as fc from 'fast-check';
import { claimsOf } from '../lab/claims.ts';
import { LISTING } from '../lab/faults.ts';
import { expectAccountedFor, expectNothingUnnamed, tagOf } from '../lab/invariants.ts';
import type { Program } from '../lab/program.ts';
import { consistently, eventually, Mi, useLab } from '../lab/use-lab.ts';

const seed = Number(process.env.SEED ?? 1);
const NODES = ['a', 'b', 'c'];
const patiently = { timeout: 120_000, interval: 250 };

const pick = <T>(options: T[], index: number) => options[index % options.length]!;

describe('chaos', () => {
  const lab = useLab({ nodes: NODES, pool: true });
  const { createClass, createClaim, createVolume, volume } = claimsOf(lab);
  const nodes = () => NODES.map((name) => lab.node(name));
  let controllers: Program[];
  /** The claims that no user has deleted, with their size in MiB. */
  const wanted = new Map<string, number>();
  /** By claim, the LV that it was first seen on. That must last unless the claim was deleted under Delete. */
  const data = new Map<string, string>();
  let made = 0;
  let swept = 0;

  const leader = () =>
    eventually(async () => {
      const awake = controllers.filter(({ running }) => running);
      const scrapes = await Promise.all(awake.map((controller) => controller.metrics()));
      const leaders = awake.filter((_, index) => scrapes[index]?.value('localvolume_leader') === 1);
      expect(leaders).to.have.length(1);
      return leaders[0]!;
    }, patiently);

  const untilLeading = (controller: Program) =>
    eventually(async () => expect((await controller.metrics()).value('localvolume_leader')).to.equal(1), patiently);

  async function noteData() {
    const [claims, volumes] = [await lab.api.list('PersistentVolumeClaim'), await lab.api.list('LocalVolume')];
    const lvs = (await Promise.all(nodes().map((node) => node.volumes()))).flat();
    for (const { metadata, spec } of claims.filter(({ metadata }) => wanted.has(metadata.name))) {
      const volumeID = volumes.find((volume) => volume.metadata.name === spec.volumeName)?.spec.volumeID;
      const lv = lvs.find((each) => volumeID && tagOf(each, 'id') === volumeID);
      if (lv) expect(data.get(metadata.name) ?? lv.uuid, `the LV of ${metadata.name}`).to.equal(lv.uuid);
      if (lv) data.set(metadata.name, lv.uuid);
    }
    const present = lvs.map(({ uuid }) => uuid);
    expect(present, 'the data that nobody asked to delete').to.include.members([...data.values()]);
  }

  async function act(choice: number, which: number) {
    if (choice % 5 < 2 || wanted.size === 0) {
      const storageClassName = which % 4 === 0 ? 'kept' : 'fast';
      const name = `${storageClassName}-${++made}`;
      wanted.set(name, 8);
      return createClaim(name, { storageClassName, size: '8Mi' });
    }
    const name = pick([...wanted.keys()], which);
    if (choice % 5 < 4) {
      // Until its LV has been seen, nothing could show that it was kept.
      if (name.startsWith('kept') && !data.has(name)) return;
      wanted.delete(name);
      if (name.startsWith('fast')) data.delete(name);
      return lab.api.delete('PersistentVolumeClaim', name);
    }
    if ((await lab.api.get('PersistentVolumeClaim', name)).status.phase !== 'Bound') return;
    wanted.set(name, wanted.get(name)! + 4);
    const requests = { storage: `${wanted.get(name)}Mi` };
    await lab.api.patch('PersistentVolumeClaim', name, { spec: { resources: { requests } } });
  }

  /** Each strikes while users act, and mends what the operator cannot. */
  const faults: Record<string, (users: () => Promise<void>, which: number) => Promise<unknown>> = {
    async 'the leader is killed'(users) {
      const victim = await leader();
      await users();
      await victim.kill();
      await leader();
      await victim.start();
    },
    async 'the leader is frozen, and wakes once another leads'(users) {
      const victim = await leader();
      await users();
      victim.process?.signal('SIGSTOP');
      await untilLeading(controllers.find((controller) => controller !== victim)!);
      await users();
      victim.process?.signal('SIGCONT');
    },
    async 'an agent is killed'(users, which) {
      await users();
      await pick(nodes(), which).agent.restart();
    },
    async 'an LVM command fails'(users, which) {
      const subcommand = pick(['lvcreate', 'lvchange', 'lvremove', 'lvextend', LISTING], which);
      for (const { faults } of nodes())
        await faults.inject(subcommand, pick(['fail', 'fail-after'], which), { once: true });
      await users();
    },
    async 'a disk goes away'(users, which) {
      const { group } = pick(nodes(), which);
      await group.hideDisk();
      await users();
      await eventually(async () => {
        const { status } = await lab.api.get('LocalNode', pick(NODES, which));
        expect(status.pools[0].health).to.equal('Missing');
      }, patiently);
      await group.showDisk();
    },
    async 'a node is removed, and returns after the sweep'(users, which) {
      const node = pick(nodes(), which);
      // The users may delete nothing on this node, so one volume is made for the sweeper to find.
      const doomed = `doomed-${++made}`;
      await createVolume(doomed, { nodeName: node.name, size: '8Mi' });
      await eventually(async () => expect((await volume(doomed)).status.phase).to.equal('Ready'), patiently);
      await users();
      await node.vanish();
      await lab.api.delete('LocalVolume', doomed);
      await users();
      await eventually(async () => expect(await volume(doomed)).to.equal(undefined), patiently);
      await eventually(async () => expect(await lab.api.get('LocalNode', node.name)).to.equal(undefined), patiently);
      swept += (await lab.api.list('LeakedVolume')).length;
      await node.comeBack();
    },
    async 'the API server restarts'(users) {
      await users();
      await lab.cluster.restartApiServer();
      await eventually(() => lab.api.list('LocalVolume'), patiently);
    },
  };

  async function expectSettled() {
    await expectAccountedFor(lab.api, nodes());
    const lvs = (await Promise.all(nodes().map((node) => node.volumes()))).flat();
    for (const [name, mebibytes] of wanted) {
      expect(lvs.find(({ uuid }) => uuid === data.get(name))?.sizeBytes, `the size of ${name}`).to.equal(
        mebibytes * Mi,
      );
    }
    const volumes = await lab.api.list('LocalVolume');
    // A controller that dies around the making or the removal of a PV cannot know its last policy, and says so.
    const warnings = controllers.flatMap((controller) => controller.logEntries());
    const inDoubt = warnings.filter(({ reason }) => reason === 'ReclaimPolicyUnknown').map(({ name }) => name);
    const mayStay = (name, claim) => claim.name.startsWith('kept') || inDoubt.includes(name);
    const left = volumes.filter(
      ({ metadata, spec }) => !wanted.has(spec.claimRef.name) && !mayStay(metadata.name, spec.claimRef),
    );
    expect(left, 'volumes of deleted claims').to.deep.equal([]);
    expect(volumes.filter(({ status }) => status?.phase !== 'Ready')).to.deep.equal([]);
    // Under Retain, even an attempt that was given up on another node is kept.
    const records = await lab.api.list('LeakedVolume');
    const unexplained = records.filter(
      ({ spec }) => spec.deletionPolicy !== 'Retain' || !mayStay(spec.formerOwner.name, spec.formerClaim),
    );
    expect(unexplained, 'records').to.deep.equal([]);
  }

  const names = Object.keys(faults);
  const rounds = Number(process.env.ROUNDS ?? (process.env.SLICE ? names.length : 30));

  it(`loses no data and leaks none in ${rounds} faults, seed ${seed}`, async function () {
    this.timeout(rounds * 60_000);
    const options = { leaderElect: true, flags: ['--lease-duration', '3s', '--node-grace', '1s'] };
    controllers = [await lab.startController(options), await lab.startController(options)];
    await createClass('fast', { volumeBindingMode: 'Immediate' });
    await createClass('kept', { volumeBindingMode: 'Immediate', reclaimPolicy: 'Retain' });
    const numbers = await fc.sample(fc.noBias(fc.nat()), { seed, numRuns: rounds * 50 });
    const next = () => numbers.pop()!;
    const users = async () => {
      for (let left = 10; left > 0; left--) await act(next(), next());
    };

    for (let round = 0; round < rounds; round++) {
      // The first rounds take each fault in turn, so that even a short run has them all.
      await faults[names[round] ?? pick(names, next())]!(users, next());
      await noteData();
      await expectNothingUnnamed(lab.api, nodes());
    }
    for (const node of nodes()) await node.faults.clear();
    await eventually(() => noteData().then(expectSettled), patiently);
    await consistently(() => noteData().then(expectSettled));
    const failed = (await Promise.all(nodes().map((node) => node.faults.struck()))).flat().length;
    console.log(`      ${made} volumes asked for, ${wanted.size} left, ${swept} swept, ${failed} LVM commands failed`);
    expect(Math.min(swept, failed), 'sweeps and failed commands').to.be.above(0);
  });
});
