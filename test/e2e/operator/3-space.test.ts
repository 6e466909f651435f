import { expect } from 'chai';
import { cliOf } from '../../lab/cli.ts';
import { applyPostgres, sql } from '../support/postgres.ts';
import * as e2e from '../support/use-site.ts';

const { site, until, Mi, NODE } = e2e;

describe('space under real pods', () => {
  e2e.useSite();
  const plugin = async (code: number, line: string) =>
    (await cliOf(site).exiting(code, line.split(' '))).stdout.replace(/\s+/g, ' ');
  const faultOf = async (name: string, namespace = 'default', type = 'LocalVolumeFault') =>
    e2e.condition(await site.api.get('PersistentVolumeClaim', name, { namespace }), type)?.reason;

  it('warns each claim of a pool that fills, names the writer, and has the space back once its files are deleted', async () => {
    const thin = { name: 'thin', overcommitPercent: 300, autoExtend: false };
    await site.api.create('LocalPool', 'tiny', {
      spec: { lvm: { volumeGroup: 'tiny', devices: ['/dev/disk/by-id/virtio-tiny'], thin } },
    });
    await site.api.create('StorageClass', 'tiny', { provisioner: 'localvolume.io', parameters: { poolName: 'tiny' } });
    await e2e.createClaim('greedy', '160Mi', { storageClassName: 'tiny' });
    await e2e.createClaim('neighbour', '32Mi', { storageClassName: 'tiny' });
    await e2e.runPod('app', ['greedy', 'neighbour']);
    const report = async () => (await site.api.get('LocalNode', NODE)).status.pools.find(({ name }) => name === 'tiny');
    const sizeMi = parseInt((await report()).size);
    const write = (name: string, share: number) =>
      e2e.inPod(
        'app',
        `dd if=/dev/zero of=/greedy/${name} bs=1M count=${Math.round(share * sizeMi)} conv=fsync 2>&1 || true`,
      );
    const untilBelow = (percent: number) =>
      until(async () => expect((await report()).thin.dataPercent).to.be.below(percent));

    // The two empty filesystems take 28% of the pool. The neighbour flushes a numbered line five times a second, and notes the time.
    const lines =
      'while [ ! -e /stop ]; do date +%s | dd of=/neighbour/log bs=11 seek=$((n+=1)) conv=fsync,notrunc; sleep 0.2; done';
    await e2e.inPod('app', `(set -e; ${lines}; touch /stopped) >/dev/null 2>&1 &`);
    await write('half', 0.5);
    await until(async () => expect((await report()).thin.dataPercent).to.be.above(60));
    await e2e.inPod('app', 'rm /greedy/half');
    await untilBelow(35);
    await e2e.inPod('app', 'touch /stop');
    const times = (await until(() => e2e.inPod('app', "test -e /stopped; tr -d '\\0' </neighbour/log")))
      .split('\n')
      .map(Number);
    expect(Math.max(...times.slice(1).map((time, index) => time - times[index]!)), 'the longest stall').to.be.below(5);

    await write('most', 0.58);
    await e2e.untilEvent('neighbour', /PoolNearlyFull: .*writes to this volume fail/);
    expect(await plugin(2, 'explain pvc/neighbour')).to.contain('nearly full');
    await site.vm.sh('lvchange --errorwhenfull y tiny/thin');
    expect(await write('rest', 0.4)).to.match(/No space|error/i);
    await e2e.untilEvent('neighbour', /PoolFull: /);
    await until(async () =>
      expect(await plugin(2, 'status')).to.match(
        /largest are default\/greedy .* Writes fail for default\/greedy, default\/neighbour/,
      ),
    );
    expect(await plugin(0, `top --node ${NODE} --pool tiny`)).to.match(/SNAPSHOTS default\/greedy node-1 tiny █/);
    const metrics = await site.metrics((await site.operatorPods('agent'))[0]);
    expect(metrics.value('localvolume_volume_thin_bytes', { claim: 'greedy' })).to.be.above(0.7 * sizeMi * Mi);

    await e2e.inPod('app', 'rm /greedy/most /greedy/rest');
    await untilBelow(35);
    await until(async () => expect(await faultOf('neighbour')).to.equal(undefined));
  });

  it('grows PostgreSQL under inserts from 256Mi to its ceiling, and it never sees a full disk before that', async () => {
    const [namespace, name] = ['growing', 'data-postgres-0'];
    const parameters = { growUpTo: '480Mi' };
    await site.api.create('StorageClass', 'growing', {
      provisioner: 'localvolume.io',
      allowVolumeExpansion: true,
      parameters,
    });
    await applyPostgres(namespace, 'growing', 'growing', { walWithData: true, storage: '256Mi' });
    await sql(namespace, 'create unlogged table rows (body text); alter table rows alter body set storage plain');
    const insert = "insert into rows select repeat('x', 8000) from generate_series(1, 512); checkpoint";
    for (
      let mebibytes = 0;
      (await faultOf(name, namespace, 'LocalVolumeGrowthBlocked')) !== 'AtCeiling';
      mebibytes += 4
    ) {
      expect(mebibytes, 'what was inserted').to.be.below(480);
      await sql(namespace, insert);
    }
    const events = await site.api.list('Event', { namespace, query: { fieldSelector: 'reason=Growing' } });
    expect(events.map(({ message }) => /\d+Mi/.exec(message)![0]).sort()).to.eql(['320Mi', '400Mi', '480Mi']);
    await site.api.delete('Namespace', namespace);
    await e2e.untilGone('Namespace', namespace);
  });
});
