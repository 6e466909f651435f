import { expect } from 'chai';
import { applyPostgres, postgresClient, PSQL, sql } from '../support/postgres.ts';
import { site, until } from '../support/site.ts';
import { createClass, createSecret, expectEnd, startCluster, untilNothingTemporary, useStore } from './use-store.ts';

/** Each database has a namespace, a class and a bucket of this name. */
const POOLS = { thick: 'default', sparse: 'thin' };
const WRITER = `do $$ begin loop
  insert into ledger select coalesce(max(id), 0) + 1, clock_timestamp() from ledger; commit; perform pg_sleep(0.1);
end loop; end $$`;

describe('PostgreSQL that is backed up while it takes writes', () => {
  const parts = useStore();
  const databases = {};

  async function newCluster() {
    await startCluster();
    for (const [name, poolName] of Object.entries(POOLS)) {
      await createClass(name, { poolName });
      await site.api.create('Namespace', name, {});
      databases[name] ??= { bucket: await parts.store.addBucket(name) };
      await createSecret(databases[name].bucket, name);
    }
  }

  /** Returns the status of the schedule's first backup. The schedule has no other time for half an hour. */
  async function backUpBySchedule(namespace: string) {
    const schedule = `${new Date(Date.now() + 65_000).getUTCMinutes()} * * * *`;
    const spec = { selector: {}, schedule, backup: { secretName: 'restic', keep: { last: 1 } } };
    await site.api.create('LocalSnapshotSchedule', 'hourly', { spec }, { namespace });
    const backup = await until(async () => (await site.api.list('LocalBackup', { namespace }))[0] ?? expect.fail());
    const status = await expectEnd('LocalBackup', backup.metadata.name, 'BackedUp', namespace);
    await until(async () => {
      const { status } = await site.api.get('LocalSnapshotSchedule', 'hourly', { namespace });
      expect(status.upkeep).to.have.property('pruneTime');
    });
    return status;
  }

  async function expectRowsUpToCut(namespace: string) {
    const rows = await sql(namespace, 'select count(*), max(id) from ledger');
    const [count, highest] = rows.split('|').map(Number);
    const { atCut, atEnd } = databases[namespace];
    expect(count)
      .to.equal(highest)
      .and.to.be.within(atCut, atEnd - 1);
    // A base backup reads every page, and fails if a checksum is wrong.
    const check = await postgresClient(
      namespace,
      'pg_basebackup --target blackhole --wal-method none --checkpoint fast',
    );
    await check.vm.sh(check.command);
    expect(await sql(namespace, 'show data_checksums')).to.equal('on');
  }

  const restore = (namespace: string, name: string, backup = {}, spec = {}) =>
    site.api.create(
      'LocalRestore',
      name,
      { spec: { backup: { secretName: 'restic', ...backup }, ...spec } },
      { namespace },
    );

  before(newCluster);

  for (const name of Object.keys(POOLS)) {
    it(`has a scheduled backup of its data and its WAL in pool ${POOLS[name]}`, async () => {
      await applyPostgres(name, name);
      await sql(name, 'create table ledger (id int primary key, at timestamptz)');
      const { vm, command } = await postgresClient(name, PSQL);
      await vm.writeFile('/root/writer.sql', WRITER);
      await vm.sh(`setsid ${command} </root/writer.sql >/dev/null 2>&1 &`);
      const { dataTime, claims } = await backUpBySchedule(name);
      expect(claims.map(({ name }) => name)).to.have.members(['data-postgres-0', 'wal-postgres-0']);
      // The last row that began before the cut may have been committed after it.
      const rows = await sql(name, `select count(*) filter (where at < '${dataTime}') - 1, count(*) from ledger`);
      const [atCut, atEnd] = rows.split('|').map(Number);
      expect(atCut).to.be.above(10);
      Object.assign(databases[name], { atCut, atEnd, dataTime });
      await untilNothingTemporary();
      await site.api.delete('StatefulSet', 'postgres', { namespace: name });
    });
  }

  it('loses its cluster and its disks, and stock restic reads a file of it', async () => {
    await site.stop();
    const file = ['--path', '/data/data-postgres-0', 'latest', '/data/data-postgres-0/db/PG_VERSION'];
    expect((await databases['thick'].bucket.restic('dump', ...file)).trim()).to.equal('15');
    await newCluster();
  });

  it('comes back from the Secret and one LocalRestore, and then its manifests', async () => {
    await restore('thick', 'back');
    await expectEnd('LocalRestore', 'back', 'Restored', 'thick');
    await applyPostgres('thick', 'thick');
    await expectRowsUpToCut('thick');
    await site.api.delete('StatefulSet', 'postgres', { namespace: 'thick' });
  });

  it('comes back when its manifests came first, and their schedule has backed up the blank claims', async () => {
    await applyPostgres('sparse', 'sparse');
    await sql('sparse', 'select 1');
    await backUpBySchedule('sparse');
    await restore('sparse', 'latest', {}, { replace: true });
    const { conditions } = await expectEnd('LocalRestore', 'latest', 'SourceAmbiguous', 'sparse');
    const [, before] = /set before: "(.*?)"/.exec(conditions[0].message)!;
    await restore('sparse', 'back', { before }, { replace: true });
    await expectEnd('LocalRestore', 'back', 'Restored', 'sparse');
    await expectRowsUpToCut('sparse');
    await untilNothingTemporary();
  });
});
