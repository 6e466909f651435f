// The StatefulSet controller and the scheduler are real here. No kubelet runs, so the tests write the pods' files.
import { expect } from 'chai';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Json } from '../lab/api.ts';
import { podSpec } from '../lab/claims.ts';
import { cliOf } from '../lab/cli.ts';
import { objectsOf } from '../lab/objects.ts';
import { sideBySide } from '../lab/side-by-side.ts';
import { eventually, useLab } from '../lab/use-lab.ts';

const CLAIMS = ['data-db-0', 'wal-db-0'];
const patiently = { timeout: 90_000, interval: 200 };

describe('kubectl localvolume undelete', () => {
  const lab = useLab({ nodes: ['a'], controller: true, per: 'suite' });
  const cli = cliOf(lab);
  const { until, untilGone, untilReason, createClaim, logicalVolumes } = objectsOf(lab);
  const alongside = sideBySide();

  async function addPool(name, spec) {
    const path = join(lab.directory, name);
    mkdirSync(path);
    await lab.addPool(name, { directory: { path }, ...spec });
    await addClass(name, name, { volumeBindingMode: 'WaitForFirstConsumer' });
  }
  const addClass = (name, poolName, fields) =>
    lab.api.create('StorageClass', name, { provisioner: 'localvolume.io', parameters: { poolName }, ...fields });

  before(async () => {
    await addPool('files', { deletionDelay: '24h' });
    await lab.addPool('default', { lvm: { volumeGroup: 'data' }, deletionDelay: '24h' });
    await addClass('lvm', 'default', { volumeBindingMode: 'Immediate' });
  });

  /** One test's namespace. */
  function tenant(namespace: string, storageClassName = 'files') {
    const where = { namespace };
    const get = (kind, name) => lab.api.get(kind, name, where);
    const records = async () =>
      (await lab.api.list('LeakedVolume')).filter(({ spec }) => spec.formerClaim?.namespace === namespace);
    const volumeOf = (name) =>
      eventually(async () => {
        const claim = await get('PersistentVolumeClaim', name);
        expect(claim?.status.phase, `claim ${namespace}/${name}`).to.equal('Bound');
        const volume = await lab.api.get('LocalVolume', claim.spec.volumeName);
        expect(volume.status.boundClaim?.uid).to.equal(claim.metadata.uid);
        return volume;
      }, patiently);
    const untilScheduled = () =>
      eventually(async () => expect((await get('Pod', 'db-0'))?.spec.nodeName, namespace).to.equal('a'), patiently);
    const untilRecords = (count) =>
      eventually(async () => {
        const found = await records();
        expect(found, namespace).to.have.length(count);
        return found;
      }, patiently);
    const create = () => lab.api.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });

    return {
      ...{ get, records, volumeOf, untilScheduled, untilRecords, create },
      undelete: (...args: string[]) => ['undelete', ...args, '-n', namespace, '--yes'],
      read: (names = CLAIMS) =>
        Promise.all(names.map(async (name) => readFileSync(join((await volumeOf(name)).status.path, 'rows'), 'utf8'))),

      /** Applies the manifests of a database with two claims, and writes `text` to both if it is given. */
      async deploy(text?: string, storage = '1Mi') {
        await create();
        const labels = { app: 'db' };
        const spec = { storageClassName, accessModes: ['ReadWriteOnce'], resources: { requests: { storage } } };
        await lab.api.create('StatefulSet', 'db', {
          metadata: where,
          spec: {
            selector: { matchLabels: labels },
            template: { metadata: { labels }, spec: podSpec([]) },
            volumeClaimTemplates: ['data', 'wal'].map((name) => ({ metadata: { name }, spec })),
          },
        });
        await untilScheduled();
        for (const name of text ? CLAIMS : [])
          writeFileSync(join((await volumeOf(name)).status.path, 'rows'), `${text} ${name}`);
      },

      /** Deletes all that `deploy` made. That is quicker than deleting the namespace. */
      async destroy(recordCount = 2) {
        await lab.api.delete('StatefulSet', 'db', where);
        for (const name of CLAIMS) await lab.api.delete('PersistentVolumeClaim', name, where);
        return untilRecords(recordCount);
      },

      /** Makes a claim on LVM and deletes it. Returns its record's name. */
      async deletedClaim(name) {
        await create();
        await createClaim(name, { storageClassName: 'lvm' }, where);
        const volume = await volumeOf(name);
        await lab.api.delete('PersistentVolumeClaim', name, where);
        await untilGone('LocalVolume', volume.metadata.name);
        return (await untilRecords(1))[0].metadata.name;
      },
    };
  }
  const rows = (text) => CLAIMS.map((name) => `${text} ${name}`);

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
    await db.deploy('old');
    await db.destroy();
    await db.deploy('new', '2Mi');
    const { proxy, options } = await throughProxy();
    const [refused, plan, explained] = await Promise.all([
      cli.refused(db.undelete('--all'), options),
      cli.ok(db.undelete('pvc/data-db-0', '--replace', '--dry-run'), options),
      cli.ok(['explain', 'pvc/data-db-0', '-n', 'newer']),
    ]);
    expect(refused).to.contain('newer data under claims newer/data-db-0, newer/wal-db-0. With --replace');
    expect(plan.stdout).to.contain('Delete pod newer/db-0').and.contain('also uses claim newer/wal-db-0');
    expect(proxy.requests.filter(({ method }) => method !== 'GET')).to.deep.equal([]);
    expect(explained.stdout).to.match(/An earlier claim of this name was deleted, and its data is kept until \d{4}-/);

    // The plugin is held up until the StatefulSet has won the race for both claims, which ask for more than the old had.
    proxy.beforeWrite = async ({ method, path, body }) => {
      if (method !== 'POST' || !path.endsWith('/persistentvolumeclaims')) return;
      await eventually(
        async () => expect(await db.get('PersistentVolumeClaim', body.metadata.name)).to.be.an('object'),
        patiently,
      );
    };
    const { claims } = JSON.parse((await cli.ok(db.undelete('--all', '--replace', '-o', 'json'), options)).stdout);
    expect(proxy.requests.filter(({ path, status }) => path.endsWith('claims') && status === 201)).to.deep.equal([]);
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

  alongside("gives a replaced claim's living owners to its successor, and no others", async () => {
    const db = tenant('owned');
    const where = { namespace: 'owned' };
    const record = await db.deletedClaim('data');
    const ownerReferences = await Promise.all(
      ['living', 'gone'].map(async (name) => {
        const { uid } = (await lab.api.create('ConfigMap', name, { metadata: where })).metadata;
        return { apiVersion: 'v1', kind: 'ConfigMap', name, uid, controller: name === 'living' };
      }),
    );
    await createClaim('data', { storageClassName: 'lvm' }, { ...where, ownerReferences });
    await db.volumeOf('data');
    const { proxy, options } = await throughProxy();
    proxy.beforeWrite = async ({ method, path }) => {
      if (method === 'POST' && path.endsWith('/localvolumes')) await lab.api.delete('ConfigMap', 'gone', where);
    };
    const { claims } = JSON.parse((await cli.ok(db.undelete(record, '--replace', '-o', 'json'), options)).stdout);
    const created = proxy.requests.find(({ method, path }) => method === 'POST' && path.endsWith('claims'));
    for (const { metadata } of [created?.body, await db.get('PersistentVolumeClaim', 'data')])
      expect(metadata.ownerReferences).to.deep.equal(ownerReferences.slice(0, 1));
    await cli.ok(['leaks', 'purge', claims[0].replaced[0].record, '--yes']);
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

  it('is finished by running it again, whichever write was its last', async function () {
    this.timeout(300_000);
    const db = tenant('interrupted');
    await db.deploy('old');
    await db.destroy();
    await db.deploy('new');
    const { proxy, options } = await throughProxy();
    const cutAt: string[] = [];
    // Each run is cut off after the first write that no run has made before, and never hears that it succeeded.
    proxy.afterWrite = ({ method, path, body, status = 0 }) => {
      const write = [method, path, body?.metadata?.name, Object.keys(body?.spec ?? {})].join(' ').trim();
      if (status >= 300 || cutAt.includes(write)) return;
      cutAt.push(write);
      proxy.beforeRequest = () => 'drop';
      return 'drop';
    };
    let listed = false;
    for (let runs = 1; ; runs++) {
      proxy.beforeRequest = undefined;
      const { code, stderr } = await cli.run(db.undelete('--all', '--replace'), options);
      if (code === 0) break;
      expect([code, cutAt.length >= runs], stderr).to.deep.equal([1, true]);
      if (listed || !cutAt.at(-1)?.startsWith('DELETE')) continue;
      const { attention } = await cli.json(['status'], 2);
      expect(attention.find(({ reason }) => reason === 'Unfinished')).to.include({
        command: 'kubectl localvolume undelete --all -n interrupted --replace',
      });
      listed = true;
    }
    const kinds = new Set(cutAt.map((write) => write.replace(/ .*\/(\w+(?:volumes|claims)|pods)\b.*/, ' $1')));
    expect([...kinds]).to.include.members([
      ...['PATCH leakedvolumes', 'POST localvolumes', 'PATCH localvolumes', 'PATCH persistentvolumes'],
      ...['DELETE persistentvolumeclaims', 'DELETE pods'],
    ]);
    await db.untilScheduled();
    expect([listed, ...(await db.read())]).to.deep.equal([true, ...rows('old')]);
    expect((await db.untilRecords(2)).map(({ spec }) => spec.reason)).to.deep.equal(['Deleted', 'Deleted']);
    for (const name of CLAIMS) {
      const { metadata, spec } = await db.volumeOf(name);
      const pv = await lab.api.get('PersistentVolume', metadata.name);
      expect([spec.deletionPolicy, pv.spec.persistentVolumeReclaimPolicy]).to.deep.equal(['Delete', 'Delete']);
      expect(metadata.annotations).not.to.have.property('localvolume.io/swapping');
    }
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
        .exiting(3, db.undelete('pvc/data', '--timeout', '1s'))
        .finally(() => lab.node('a').agent.start());
      expect(waiting.stderr).to.contain('still waiting after 1s');
      await cli.ok(db.undelete('pvc/data'));
      expect((await db.volumeOf('data')).status.phase).to.equal('Ready');
      expect(await logicalVolumes()).to.deep.equal(before);
    });

    it('refuses if the purge ends after the plan was shown', async () => {
      const db = tenant('purged');
      const record = await db.deletedClaim('data');
      const { proxy, options } = await throughProxy();
      proxy.beforeWrite = async () => {
        proxy.heal();
        await purge(record);
        await untilGone('LeakedVolume', record);
      };
      expect(await cli.refused(db.undelete('pvc/data'), options)).to.contain(
        'too late: the data of claim purged/data was purged',
      );
      await expectNothingMade(db, 'purged');
    });

    it('refuses data that is partly wiped, and publishes nothing of it', async () => {
      const db = tenant('wiped');
      const record = await db.deletedClaim('data');
      const { faults } = lab.node('a');
      const { proxy, options } = await throughProxy();
      await faults.inject('lvremove', 'fail');
      proxy.beforeWrite = async () => {
        proxy.heal();
        await faults.forgetCommands();
        await purge(record);
        await eventually(async () => expect(await faults.struck()).not.to.have.length(0));
      };
      expect(await cli.refused(db.undelete('pvc/data'), options)).to.match(
        /too late: the data of record \S+ is partly wiped/,
      );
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
