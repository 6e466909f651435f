import { expect } from 'chai';
import { claimsOf, onHost, onlyOn, SELECTED_NODE } from '../lab/claims.ts';
import { eventually, Gi, useLab } from '../lab/use-lab.ts';

describe('capacity and scheduling', () => {
  // With no scan for a minute, whatever is fresh has come from the change itself.
  const agent = { flags: ['--scan-interval', '60s'] };
  const lab = useLab({
    nodes: { a: { agent }, b: { agent, size: 20 * Gi } },
    controller: true,
    pool: true,
    per: 'suite',
  });
  const { createClass, createClaim, createPod, createVolume, claim, volumeOf, volumesNaming } = claimsOf(lab);
  const { until, untilEvent, untilRefused, nodeOfPod } = claimsOf(lab);

  const published = async () =>
    Object.fromEntries(
      (await lab.api.list('CSIStorageCapacity'))
        .filter(({ storageClassName }) => storageClassName === 'local')
        .map(({ nodeTopology, capacity }) => [nodeTopology.matchLabels['kubernetes.io/hostname'], capacity]),
    );
  const untilPublished = (sizes) =>
    eventually(async () => expect(await published()).to.deep.equal(sizes), { interval: 10 });
  const preference = { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: ['a'] }] };
  const preferA = {
    affinity: { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference }] } },
  };

  async function createPodWithClaims(name, sizes, spec = {}) {
    const names = sizes.map((_, index) => `${name}-${index}`);
    await Promise.all(sizes.map((size, index) => createClaim(names[index], { storageClassName: 'local', size })));
    await createPod(name, names, spec);
  }

  before(async () => {
    await Promise.all([createClass('local'), createClass('on-a', onlyOn('a'))]);
    await untilPublished({ a: '10Gi', b: '20Gi' });
  });

  afterEach('give all room back', async () => {
    await lab.node('a').faults.clear();
    for (const kind of ['Pod', 'PersistentVolumeClaim']) {
      await Promise.all(
        (await lab.api.list(kind, { namespace: 'default' })).map(({ metadata }) => lab.api.delete(kind, metadata.name)),
      );
    }
    await eventually(async () => expect(await lab.api.list('LocalVolume')).to.deep.equal([]));
    await untilPublished({ a: '10Gi', b: '20Gi' });
    expect(
      [await lab.node('a').volumes(), await lab.node('b').volumes(), await lab.api.list('LeakedVolume')].flat(),
    ).to.deep.equal([]);
  });

  it('publishes capacity within a second of making, growing and deleting a volume', async () => {
    expect((await lab.api.get('CSIDriver', 'localvolume.io')).spec).to.include({
      storageCapacity: true,
      attachRequired: false,
    });
    const delayOf = async (change, a) => {
      await change;
      const started = performance.now();
      await untilPublished({ a, b: '20Gi' });
      return Math.round(performance.now() - started);
    };
    const rounds: number[][] = [];
    for (const name of ['first', 'second', 'third']) {
      const made = await delayOf(createVolume(name, { size: '1Gi' }), '9Gi');
      await until('PersistentVolume', name, () => undefined);
      const grown = await delayOf(lab.api.patch('LocalVolume', name, { spec: { size: '2Gi' } }), '8Gi');
      rounds.push([made, grown, await delayOf(lab.api.delete('LocalVolume', name), '10Gi')]);
    }
    const medians = [0, 1, 2].map((step) => rounds.map((round) => round[step]!).sort((x, y) => x - y)[1]!);
    console.log(`      median ms from request to new capacity (create, grow, delete): ${medians.join(', ')}`);
    expect(Math.max(...medians)).to.be.below(1000);
  });

  it('counts a volume that is still on its way', async () => {
    await lab.node('a').faults.inject('lvcreate', 'hang');
    await createClaim('slow', { storageClassName: 'on-a', size: '6Gi' });
    await untilPublished({ a: '4Gi', b: '20Gi' });
    await createClaim('second', { storageClassName: 'on-a', size: '6Gi' });
    await untilRefused('second', /has room for 6Gi/);
    expect([await lab.node('a').volumes(), await volumesNaming('second')].flat()).to.deep.equal([]);
  });

  it('schedules all five 3Gi claims that prefer one 10Gi node', async () => {
    const pods = ['one', 'two', 'three', 'four', 'five'];
    await Promise.all(pods.map((name) => createPodWithClaims(name, ['3Gi'], preferA)));
    const placed = await Promise.all(pods.map(nodeOfPod));
    expect(placed.filter((node) => node === 'a').length).to.be.within(1, 3);
    const homes = await Promise.all(pods.map(async (name) => (await volumeOf(`${name}-0`)).spec.nodeName));
    expect(homes).to.deep.equal(placed);
    expect(await lab.api.list('LocalVolume')).to.have.length(5);
  });

  it('never splits a pod with two 6Gi claims: it explains on the 10Gi node, and serves it on the 20Gi node', async () => {
    await lab.api.patch('Node', 'b', { spec: { unschedulable: true } });
    await createPodWithClaims('pair', ['6Gi', '6Gi']);
    await untilRefused('pair-0', /the pod's claims need 12Gi together, and 10Gi is free/);
    expect(await lab.api.list('LocalVolume')).to.deep.equal([]);
    await lab.api.patch('Node', 'a', { spec: { unschedulable: true } });
    await lab.api.patch('Node', 'b', { spec: { unschedulable: null } });
    expect(await nodeOfPod('pair')).to.equal('b');
    await lab.api.patch('Node', 'a', { spec: { unschedulable: null } });
  });

  it('gives one of two competing pods all its volumes, rather than each a part', async () => {
    await lab.node('a').faults.inject('lvcreate', 'hang');
    await Promise.all(['left', 'right'].map((name) => createPodWithClaims(name, ['3Gi', '3Gi'], { nodeName: 'a' })));
    const refusal = await eventually(() =>
      Promise.any(['left-0', 'right-0'].map((name) => untilRefused(name, /No room/))),
    );
    const [loser, winner] = refusal.involvedObject.name === 'left-0' ? ['left', 'right'] : ['right', 'left'];
    await lab.node('a').faults.clear();
    await Promise.all([volumeOf(`${winner}-0`), volumeOf(`${winner}-1`)]);
    expect([await volumesNaming(`${loser}-0`), await volumesNaming(`${loser}-1`)].flat()).to.deep.equal([]);
  });

  it('hands a claim back when only the agent knows that the room is gone', async () => {
    const { group } = lab.node('a');
    await group.lvm('lvcreate', '--activate', 'n', '--zero', 'n', '--size', '8g', '--name', 'foreign', 'data');
    await createPodWithClaims('late', ['5Gi'], preferA);
    await untilRefused('late-0', /Another node will be tried/);
    expect(await nodeOfPod('late')).to.equal('b');
    expect((await lab.node('a').volumes()).map(({ name }) => name)).to.deep.equal(['foreign']);
    await group.lvm('lvremove', '--yes', 'data/foreign');
    await lab.api.patch('Node', 'a', { metadata: { labels: { rescan: 'now' } } });
  });

  it('has the scheduler wait for room, and withdraws the capacity of a node that leaves the pool', async () => {
    await lab.api.patch('LocalPool', 'default', { spec: { nodeSelector: { matchLabels: onHost('a').nodeSelector } } });
    await untilPublished({ a: '10Gi' });
    await createPodWithClaims('large', ['15Gi']);
    await untilEvent('large', 'FailedScheduling', /did not have enough free storage/);
    await lab.api.patch('LocalPool', 'default', { spec: { nodeSelector: null } });
    expect(await nodeOfPod('large')).to.equal('b');
  });

  it('with --no-capacity, publishes nothing, and still hands back a claim that does not fit', async () => {
    await lab.controller.restart({ flags: ['--no-capacity'] });
    await until('CSIDriver', 'localvolume.io', ({ spec }) => expect(spec.storageCapacity).to.equal(false));
    await untilPublished({});
    await createPodWithClaims('blind', ['15Gi'], onHost('a'));
    await untilRefused('blind-0', /the claim needs 15Gi, and 10Gi fits/);
    await lab.api.delete('Pod', 'blind');
    await eventually(async () =>
      expect((await claim('blind-0')).metadata.annotations).not.to.have.property(SELECTED_NODE),
    );
    expect(await lab.api.list('LocalVolume')).to.deep.equal([]);
    await lab.controller.restart({});
  });
});
