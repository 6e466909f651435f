// What needs a thin pool is in test/e2e/space-backend.test.ts, test/conformance/schedules.test.ts and `make e2e`.
import { expect } from 'chai';
import { rejects } from 'node:assert/strict';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { claimsOf } from '../lab/claims.ts';
import { cliOf } from '../lab/cli.ts';
import { condition } from '../lab/objects.ts';
import { eventually, Mi, useLab } from '../lab/use-lab.ts';

describe('space', () => {
  const lab = useLab({ nodes: ['a'], controller: true, per: 'suite' });
  const { createClass, createClaim, provision, volumeOf, claim, volume, until, untilEvent, untilRefused, untilGone } =
    claimsOf(lab);
  const cli = cliOf(lab);
  const now = { volumeBindingMode: 'Immediate' };
  const fill = ({ status }, name: string, mebibytes: number) =>
    writeFileSync(join(status.path, name), Buffer.alloc(mebibytes * Mi, 1));
  const untilFault = (name: string, reason: string | undefined, type = 'LocalVolumeFault') =>
    until('PersistentVolumeClaim', name, (seen) => expect(condition(seen, type)?.reason).to.equal(reason));
  const addQuota = async (namespace: string, hard: object) => {
    await lab.api.create('Namespace', namespace);
    await lab.api.create('ResourceQuota', 'storage', { metadata: { namespace }, spec: { hard } });
    await until('ResourceQuota', 'storage', ({ status }) => expect(status?.used).to.be.an('object'), { namespace });
  };

  before(async () => {
    const path = join(lab.directory, 'files');
    mkdirSync(path);
    await lab.addPool('files', { directory: { path } });
    await lab.addPool('default', { lvm: { volumeGroup: 'data' }, deletionDelay: '24h' });
    await createClass('lvm', now);
    await createClass('files', { ...now, parameters: { poolName: 'files' } });
    await createClass('growing', { ...now, parameters: { poolName: 'files', growUpTo: '15Mi' } });
  });

  it('makes only that namespace wait whose deleted data is over its quota, until some is purged', async () => {
    const greedy = { namespace: 'greedy' };
    await addQuota('greedy', { 'requests.storage': '100Mi' });
    const create = () => eventually(() => createClaim('loop', { storageClassName: 'lvm' }, greedy));
    for (let round = 0; round < 3; round++) {
      await create();
      await volumeOf('loop', greedy);
      await lab.api.delete('PersistentVolumeClaim', 'loop', greedy);
      await untilGone('PersistentVolumeClaim', 'loop', greedy);
    }
    await create();
    await untilRefused(
      'loop',
      /of namespace greedy book 300Mi of pool default, whose keptDataPercent allows 200% of the storage quota of 100Mi/,
    );
    await provision('neighbour', 'lvm');
    expect((await cli.exiting(2, ['explain', 'pvc/loop', '-n', 'greedy'])).stdout).to.contain('keptDataPercent');
    const records = await eventually(async () => {
      const found = await lab.api.list('LeakedVolume');
      expect(found).to.have.length(3);
      return found;
    });
    expect(await lab.node('a').volumes()).to.have.length(4);
    await cli.ok(['leaks', 'purge', records[0].metadata.name, '--yes']);
    await volumeOf('loop', greedy);
  });

  it('reports a directory that holds more than its size, shows it in top, and ends that when files go', async () => {
    const small = await provision('outgrown', 'files', { size: '4Mi' });
    fill(small, 'large', 8);
    await untilFault('outgrown', 'SizeExceeded');
    const labels = { namespace: 'default', claim: 'outgrown' };
    expect((await lab.node('a').agent.metrics()).value('localvolume_volume_used_bytes', labels)).to.be.within(
      8 * Mi,
      9 * Mi,
    );
    expect((await cli.ok(['top', '--pool', 'files'])).stdout).to.match(
      /default\/outgrown +a +files +█+ 100% +8Mi +4Mi/,
    );
    rmSync(join(small.status.path, 'large'));
    await untilFault('outgrown', undefined);
  });

  it("grows a claim by quarters to its class's ceiling, says so there, and goes on under a higher one", async () => {
    const growing = await provision('growing', 'growing', { size: '10Mi' });
    const untilSize = (storage: string) =>
      until('PersistentVolumeClaim', 'growing', ({ status }) => expect(status.capacity).to.eql({ storage }));
    fill(growing, 'first', 9);
    await untilSize('13Mi');
    fill(growing, 'second', 4);
    await untilSize('15Mi');
    await untilFault('growing', 'AtCeiling', 'LocalVolumeGrowthBlocked');
    await lab.kubectl(['annotate', 'pvc/growing', 'localvolume.io/grow-up-to=1GB']);
    await untilEvent('growing', 'GrowthRefused', /is "1GB". Use a size with its unit/);
    await lab.kubectl(['annotate', 'pvc/growing', '--overwrite', 'localvolume.io/grow-up-to=1Gi']);
    await untilSize('19Mi');
    await untilFault('growing', undefined, 'LocalVolumeGrowthBlocked');
    await until('LocalVolume', growing.metadata.name, ({ status }) =>
      expect(status.usage.filesystem.volumeBytes).to.equal(19 * Mi),
    );
    expect((await claim('growing')).spec.resources.requests.storage).to.equal('19Mi');
  });

  it('grows no claim past its quota, says so, and goes on when that is raised', async () => {
    const tight = { namespace: 'tight' };
    await addQuota('tight', { 'requests.storage': '10Mi' });
    await createClaim('held', { storageClassName: 'growing', size: '10Mi' }, tight);
    const held = await volumeOf('held', tight);
    fill(held, 'data', 9);
    await untilEvent('held', 'GrowthRefused', /exceeded quota/);
    fill(held, 'more', 3);
    await untilEvent('held', 'SizeExceeded', /more than its size/);
    const explained = (await cli.exiting(2, ['explain', 'pvc/held', '-n', 'tight'])).stdout.replace(/\s+/g, ' ');
    expect(explained, 'both faults, and no command that the quota would refuse')
      .to.match(/more than its size.*exceeded quota/)
      .and.not.contain('kubectl patch');
    rmSync(join(held.status.path, 'more'));
    await lab.api.patch('ResourceQuota', 'storage', { spec: { hard: { 'requests.storage': '1Gi' } } }, tight);
    await eventually(async () => expect((await volume(held.metadata.name)).status.capacity).to.equal('13Mi'));
  });

  it('refuses a class whose ceiling cannot work', async () => {
    await createClass('fixed', { ...now, allowVolumeExpansion: false, parameters: { growUpTo: '1Gi' } });
    await createClass('unitless', { ...now, parameters: { growUpTo: '500' } });
    for (const name of ['fixed', 'unitless']) await createClaim(name, { storageClassName: name });
    await untilRefused('fixed', /growUpTo, which needs allowVolumeExpansion/);
    await untilRefused('unitless', /growUpTo of StorageClass unitless is "500"/);
  });

  it('says what is wrong with a schedule', async () => {
    const create = (name: string, spec: object) =>
      lab.api.create('LocalSnapshotSchedule', name, {
        spec: { selector: {}, schedule: '@daily', keep: { last: 1 }, ...spec },
      });
    const messageOf = async (name: string, reason: string) => {
      const check = (seen) => expect(condition(seen, 'Ready')?.reason).to.equal(reason);
      return condition(await until('LocalSnapshotSchedule', name, check), 'Ready').message;
    };
    await rejects(create('none', { keep: { last: 0 } }), /keeps nothing/);
    await rejects(create('none', { keep: {} }), /keeps nothing/);
    await rejects(create('none', { schedule: '0 0 2 * * *' }), /must be five fields/);
    await rejects(create('none', { schedule: 'CRON_TZ=UTC 0 2 * * *' }), /Put a zone in timeZone/);
    await rejects(create('n'.repeat(64), {}), /at most 63 characters/);
    await provision('thick', 'lvm');
    await create('zone', { timeZone: 'Berlin' });
    await create('hour', { schedule: '0 24 * * *' });
    await create('nothing', { selector: { matchLabels: { app: 'none' } } });
    await create('thick', {});
    expect(await messageOf('zone', 'InvalidSchedule')).to.contain('"Berlin" is no known zone');
    expect(await messageOf('hour', 'InvalidSchedule')).to.contain('hour');
    expect(await messageOf('nothing', 'NoClaims')).to.contain('selector matches no claim');
    expect(await messageOf('thick', 'ClaimsNotServed')).to.contain(
      'Claim thick: Snapshots and clones need a thin pool',
    );
    expect((await cli.exiting(2, ['status'])).stdout).to.contain('lsched/thick in default: ClaimsNotServed');
    expect(await lab.api.list('LocalSnapshot')).to.eql([]);
  });
});
