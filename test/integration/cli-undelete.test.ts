import { expect } from 'chai';
import type { Json } from '../lab/api.ts';
import { cliOf } from '../lab/cli.ts';
import { objectsOf } from '../lab/objects.ts';
import { sideBySide } from '../lab/side-by-side.ts';
import { CLAIMS, rows, tenantsOf } from '../lab/tenants.ts';
import { eventually, useLab } from '../lab/use-lab.ts';

describe('kubectl localvolume undelete', () => {
  const lab = useLab({ nodes: ['a'], controller: true, per: 'suite' });
  const cli = cliOf(lab);
  const { until, untilGone, untilReason, createClaim, logicalVolumes } = objectsOf(lab);
  const alongside = sideBySide();

  const { addPool, addPools, tenant } = tenantsOf(lab);
  before(addPools);

  async function throughProxy() {
    const proxy = await lab.startProxy();
    const KUBECONFIG = lab.cluster.writeKubeconfig({ token: lab.cluster.adminToken }, proxy.url);
    return { proxy, options: { env: { KUBECONFIG }, timeout: 110_000 } };
  }

  alongside('brings back a namespace that is still being deleted, with its claims as they were', async () => {
    const db = tenant('whole');
    await db.deploy('old', '1500k');
    const annotations = { 'meta.helm.sh/release-name': 'db', 'example.com/long': '{"a":1}'.repeat(25_000) };
    const metadata = { labels: { team: 'x' }, annotations };
    await lab.api.patch('PersistentVolumeClaim', 'data-db-0', { metadata }, { namespace: 'whole' });
    const before = await until('LocalVolume', (await db.volumeOf('data-db-0')).metadata.name, ({ status }) =>
      expect(status.claimCopy).to.contain('team'),
    );
    await lab.api.delete('Namespace', 'whole');

    const { claims, outcome } = await cli.json(db.undelete('--all'));
    expect(claims.map(({ name }) => name)).to.deep.equal(CLAIMS);
    expect(outcome).to.contain('Namespace whole holds nothing else');
    const claim = await db.get('PersistentVolumeClaim', 'data-db-0');
    expect([claim.metadata.labels.team, claim.spec.resources.requests.storage]).to.deep.equal(['x', '1500k']);
    expect(claim.metadata.annotations).to.include(metadata.annotations);
    expect(claim.spec).to.include({ volumeName: before.metadata.name, storageClassName: 'files' });
    await db.deploy();
    expect(await db.read()).to.deep.equal(rows('old'));
    await db.untilRecords(0);
    expect(await cli.json(db.undelete('--all'))).to.deep.include({ steps: [] });

    // The volumes are under Delete again, so the next deletion is delayed like the first.
    for (const { spec } of await db.destroy())
      expect(spec).to.include({ reason: 'Deleted' }).and.to.have.property('purgeAfter');
  });

  alongside('swaps the old data in under newer claims only when told, and can swap that back', async () => {
    const db = tenant('newer');
    await db.deployTwice('2Mi');
    const { proxy, options } = await throughProxy();
    const [refused, plan, explained] = await Promise.all([
      cli.refused(db.undelete('--all'), options),
      cli.ok(db.undelete('pvc/data-db-0', '--replace', '--dry-run'), options),
      cli.ok(['explain', 'pvc/data-db-0', '-n', 'newer']),
    ]);
    expect(refused).to.contain('newer data under claims newer/data-db-0, newer/wal-db-0. With --replace');
    expect(plan.stdout).to.contain('Delete pod newer/db-0').and.contain('also uses claim newer/wal-db-0');
    expect(proxy.requests.filter(({ method, path }) => method !== 'GET' && !path.includes('/localrestores'))).to.eql(
      [],
    );
    expect([await db.read(), await lab.api.list('LocalRestore', db.where)]).to.eql([rows('new'), []]);
    expect(explained.stdout).to.match(/An earlier claim of this name was deleted, and its data is kept until \d{4}-/);

    const { claims } = await cli.json(db.undelete('--all', '--replace'));
    await db.untilScheduled();
    expect(await db.read()).to.deep.equal(rows('old'));
    const replaced = claims.map((claim) => claim.replaced[0].record);
    const records = await db.untilRecords(2);
    expect(records.map(({ metadata }) => metadata.name)).to.have.members(replaced);
    for (const { spec } of records) expect(spec).to.include({ reason: 'Deleted' }).and.to.have.property('purgeAfter');

    expect(await cli.json(db.undelete('--all', '--replace'))).to.deep.include({ steps: [] });
    await cli.ok(db.undelete(...replaced, '--replace'));
    expect(await db.read()).to.deep.equal(rows('new'));
  });

  alongside('keeps the newer data for good if its pool has no delay by then', async () => {
    await addPool('undelayed', { deletionDelay: '1h' });
    const db = tenant('undelayed', 'undelayed');
    await db.deploy('old');
    await db.destroy();
    await lab.api.patch('LocalPool', 'undelayed', { spec: { deletionDelay: null } });
    await db.deploy('new');
    await cli.ok(db.undelete('--all', '--replace'));
    expect(await db.read()).to.deep.equal(rows('old'));
    const records = await db.untilRecords(2);
    expect(records.map(({ spec }) => [spec.reason, spec.deletionPolicy])).to.deep.equal(
      Array(2).fill(['Retained', 'Retain']),
    );
    await cli.ok(db.undelete(...records.map(({ metadata }) => metadata.name), '--replace'));
    expect(await db.read()).to.deep.equal(rows('new'));
  });

  it('shows deleted data as no leak, with until when it stays and how to free it', async () => {
    const db = tenant('shown');
    const record = await db.deletedClaim('report');
    const { purgeAfter } = (await db.records())[0].spec;
    const [list, json, status, leaks, explained, purgeLeaks, purgeDeleted, unknown] = await Promise.all([
      cli.ok(['undelete']),
      cli.json(['undelete', '-n', 'shown']),
      cli.run(['status']),
      cli.ok(['leaks', '--pool', 'default']),
      cli.exiting(2, ['explain', 'pvc/report', '-n', 'shown']),
      cli.json(['leaks', 'purge', '--pool', 'default', '--dry-run']),
      cli.json(['leaks', 'purge', '--pool', 'default', '--deleted', '--dry-run']),
      cli.refused(db.undelete('pvc/other')),
    ]);
    const stay = `kept until ${purgeAfter} \\(2[34]h left\\)`;
    expect(list.stdout).to.match(new RegExp(`^shown +pvc/report +100Mi +a +\\d+s ago +${stay} +${record}$`, 'm'));
    expect(json.deleted).to.have.length(1);
    expect(json.deleted[0]).to.include({ kind: 'claim', namespace: 'shown', name: 'report', record, purgeAfter });
    expect(status.stdout)
      .to.match(/^a +default +Healthy .* 100Mi$/m)
      .and.match(/^Deleted: +\d+ kept, .* the first until /m);
    expect(leaks.stdout).to.contain('No leaked volumes').and.contain('holds 100Mi in 1 record');
    expect(explained.stdout)
      .to.contain(`undelete ${record}`)
      .and.contain(`leaks purge ${record}`)
      .and.contain(purgeAfter);
    expect([purgeLeaks.leaks, purgeDeleted.leaks]).to.deep.equal([[], [record]]);
    expect(unknown).to.contain('claim shown/other cannot be undeleted: no deleted data of that name');
    await cli.ok(['leaks', 'purge', record, '--yes']);
  });

  it('gives a volume that was written by hand its data again, after its manifest was applied anew', async () => {
    const db = tenant('written');
    const manifest = { spec: { nodeName: 'a', size: '100Mi', claimRef: { namespace: 'written', name: 'data' } } };
    await db.create();
    await lab.api.create('LocalVolume', 'written', manifest);
    await createClaim('data', { volumeName: 'written' }, { namespace: 'written' });
    const { volumeID } = (await db.volumeOf('data')).spec;
    await lab.api.delete('PersistentVolumeClaim', 'data', { namespace: 'written' });
    await untilReason('written', 'Released');
    expect(await cli.refused(db.undelete('--all'))).to.contain(
      'kept, not deleted. Use: kubectl localvolume rebind written',
    );

    await lab.api.delete('LocalVolume', 'written');
    await untilGone('LocalVolume', 'written');
    await lab.api.create('LocalVolume', 'written', manifest);
    await createClaim('data', { volumeName: 'written' }, { namespace: 'written' });
    await untilReason('written', 'PreviousDataFound');
    await cli.ok(db.undelete('pvc/data'));
    expect((await db.volumeOf('data')).spec).to.include({ volumeID, deletionPolicy: 'Delete' });
    expect((await lab.api.get('PersistentVolume', 'written')).spec.persistentVolumeReclaimPolicy).to.equal('Retain');
  });

  describe('when it races the purge', () => {
    const purge = (record) => lab.api.patch('LeakedVolume', record, { spec: { deletionPolicy: 'Delete' } });
    afterEach(() => lab.node('a').faults.clear());

    async function expectNothingMade(db: Json, namespace) {
      expect(await db.get('PersistentVolumeClaim', 'data')).to.equal(undefined);
      await eventually(async () => {
        const made = await Promise.all(['LocalVolume', 'PersistentVolume'].map((kind) => lab.api.list(kind)));
        expect(made.flat().filter(({ spec }) => spec.claimRef?.namespace === namespace)).to.deep.equal([]);
      });
    }

    it('gets the whole data if the wipe has not begun, even while its node is away', async () => {
      const db = tenant('due');
      const record = await db.deletedClaim('data');
      const before = await logicalVolumes();
      await lab.node('a').agent.kill();
      await purge(record);
      const waiting = await cli
        .exiting(3, db.undelete('pvc/data', '--timeout', '2s'))
        .finally(() => lab.node('a').agent.start());
      expect(waiting.stderr).to.contain('no progress for 2s, and the operator goes on by itself');
      await cli.ok(db.undelete('pvc/data'));
      expect((await db.volumeOf('data')).status.phase).to.equal('Ready');
      expect(await logicalVolumes()).to.deep.equal(before);
    });

    it('refuses if the purge ends after the plan was shown', async () => {
      const db = tenant('purged');
      const record = await db.deletedClaim('data');
      const { proxy, options } = await throughProxy();
      proxy.beforeWrite = async ({ method }) => {
        if (method !== 'PATCH') return;
        proxy.heal();
        await purge(record);
        await untilGone('LeakedVolume', record);
      };
      expect(await cli.refused(db.undelete('pvc/data'), options)).to.contain('no deleted data of that name');
      await expectNothingMade(db, 'purged');
    });

    it('refuses data that is partly wiped, and publishes nothing of it', async () => {
      const db = tenant('wiped');
      const record = await db.deletedClaim('data');
      const { faults } = lab.node('a');
      const { proxy, options } = await throughProxy();
      await faults.inject('lvremove', 'fail');
      proxy.beforeWrite = async ({ method }) => {
        if (method !== 'PATCH') return;
        proxy.heal();
        await faults.forgetCommands();
        await purge(record);
        await eventually(async () => expect(await faults.struck()).not.to.have.length(0));
      };
      expect(await cli.refused(db.undelete('pvc/data'), options)).to.contain('partly wiped');
      await expectNothingMade(db, 'wiped');

      await untilReason(record, 'PartlyDestroyed', 'StorageReady', 'LeakedVolume');
      expect(await cli.refused(db.undelete('--all'))).to.contain('its data is partly wiped');
      await faults.clear();
      const { attention } = await cli.json(['status'], 2);
      await cli.paste(`${attention.find(({ subject }) => subject === `lleak/${record}`).command} --yes`);
      await db.untilRecords(0);
    });
  });
});
