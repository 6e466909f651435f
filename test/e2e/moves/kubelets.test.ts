import { expect } from 'chai';
import { runWithPlugin } from '../../lab/cli.ts';
import { movesOf } from '../../lab/moves.ts';
import { requireRoot } from '../../lab/root.ts';
import { applyPostgres, postgresClient, PSQL, sql } from '../support/postgres.ts';
import { NODE, SECOND_NODE, site, thisBuild, until } from '../support/site.ts';
import * as workloads from '../support/workloads.ts';

const SHOP = 'shop';

describe('two nodes with real kubelets', () => {
  const { untilMoveReason, createMove } = movesOf(site, 300_000);
  const postgres = () => site.api.get('Pod', 'postgres-0', { namespace: SHOP });
  const kubectl = (line: string) => site.cluster.kubectl(line.split(' '));

  async function plugin(line: string) {
    const options = { env: { KUBECONFIG: site.cluster.kubeconfig }, timeout: 900_000 };
    const { code, stdout, stderr } = await runWithPlugin('kubectl', ['localvolume', ...line.split(' ')], options);
    expect(code, stdout + stderr).to.equal(0);
    return stdout + stderr;
  }

  /** What `start` schedules lands on the first node, and nothing ties it there but its volumes. */
  async function onFirstNode(start: () => Promise<unknown>) {
    await kubectl(`cordon ${SECOND_NODE}`);
    await start();
    await kubectl(`uncordon ${SECOND_NODE}`);
  }

  before(async function () {
    requireRoot(this);
    await site.start({ twoNodes: true });
    const onSecond = `controller.nodeSelector.kubernetes\\.io/hostname=${SECOND_NODE}`;
    await site.install(thisBuild, 'moves.enabled=true', onSecond).catch(async (error) => {
      await site.printState();
      throw error;
    });
    const fields = { provisioner: 'localvolume.io', volumeBindingMode: 'WaitForFirstConsumer' };
    await site.api.create('StorageClass', 'local-thin', { ...fields, parameters: { poolName: 'thin' } });
    await site.api.create('StorageClass', 'local-thick', fields);
  });
  afterEach(async function () {
    if (this.currentTest?.state === 'failed') await site.printState();
  });
  after(() => site.stop());

  describe('and PostgreSQL on the first', () => {
    before(() =>
      onFirstNode(async () => {
        await applyPostgres(SHOP, 'local-thin', 'local-thick');
        await sql(SHOP, 'create table orders (id int primary key, note text)');
      }),
    );

    it('hold a move while a disruption budget allows no eviction, and the pod runs and can restart', async () => {
      await kubectl(`create pdb postgres --namespace ${SHOP} --selector app=postgres --min-available 1`);
      const claims = await site.api.list('PersistentVolumeClaim', { namespace: SHOP });
      const before = await postgres();
      await createMove('held', { volumeNames: claims.map(({ spec }) => spec.volumeName) });
      expect((await untilMoveReason('held', 'EvictionBlocked')).message).to.include('disruption budget');
      expect((await postgres()).metadata.uid).to.equal(before.metadata.uid);

      await site.vm.sh(`kill -9 ${workloads.mainProcess(before)}`);
      await until(async () => expect((await postgres()).status.containerStatuses[0].restartCount).to.equal(1));
      expect(await sql(SHOP, 'select count(*) from orders')).to.equal('0');
      const { metadata, spec } = await postgres();
      expect([metadata.uid, spec.nodeName]).to.eql([before.metadata.uid, NODE]);
      await untilMoveReason('held', 'EvictionBlocked');

      await kubectl('delete localmove held');
      await kubectl(`delete pdb postgres --namespace ${SHOP}`);
      await until(async () => expect(await site.api.list('LocalReplica')).to.eql([]));
    });

    it('drain it while it takes writes, and it has every acknowledged row on the second', async () => {
      const { vm, command } = await postgresClient(SHOP, PSQL);
      const insert = 'insert into orders values (&, md5(&::text)) returning id; select pg_sleep(0.02);';
      const writing = vm.sh(`seq 1000000 | sed 's/.*/${insert}/' | ${command} >/root/acknowledged || true`, {
        timeoutMs: 900_000,
      });
      const lastAcknowledged = async () => Number(await vm.sh('grep . /root/acknowledged | tail -1'));
      const atStart = await until(lastAcknowledged);

      const output = await plugin(`drain ${NODE} --yes`);
      await writing;
      const last = await lastAcknowledged();
      const [{ status }] = await site.api.list('LocalMove');
      console.log(
        `${output}\n      ${last - atStart} rows were acknowledged meanwhile; ${status.bytesSent} bytes sent`,
      );
      expect(last).to.be.above(atStart + 100);

      const whole = `select count(*) from orders where id <= ${last} and note = md5(id::text)`;
      expect(await sql(SHOP, whole)).to.equal(String(last));
      expect((await postgres()).spec.nodeName).to.equal(SECOND_NODE);
      // A base backup reads every page, and fails if a checksum is wrong.
      const check = await postgresClient(SHOP, 'pg_basebackup --target blackhole --wal-method none --checkpoint fast');
      await check.vm.sh(check.command);
      expect(await sql(SHOP, 'show data_checksums; select sum(checksum_failures) from pg_stat_database')).to.equal(
        'on\n0',
      );
      expect((await site.api.list('LeakedVolume')).map(({ spec }) => spec.reason)).to.eql(['Moved', 'Moved']);
    });

    after(async () => {
      await kubectl(`delete namespace ${SHOP}`);
      await plugin(`drain ${NODE} --cancel --yes`);
    });
  });
});
