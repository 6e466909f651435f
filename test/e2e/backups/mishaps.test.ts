// What happens to the repository or to the node between a backup and its restore. These need no virtual machine.
import { expect } from 'chai';
import { randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { useBackupLab } from '../../lab/use-backups.ts';
import { claimsOf } from '../../lab/claims.ts';
import { cliOf } from '../../lab/cli.ts';
import { extraTool } from '../../lab/extra-tool.ts';
import { condition } from '../../lab/objects.ts';
import { ALERTS_OF_BACKUPS, runbooksOf } from '../../lab/runbooks.ts';
import { eventually } from '../../lab/wait.ts';

describe('after a good backup', () => {
  const { lab, parts, tenant, patiently } = useBackupLab();
  const cli = cliOf(lab);
  let environment = {};
  const { runbook, itFollows } = runbooksOf(lab, () => environment);

  it('a repository that has vanished is reported, and then made once', async () => {
    const db = await tenant('repointed');
    const names = ['one', 'two', 'three'];
    for (const name of names) await db.addClaim(name);
    const backUpAll = async (round: string) =>
      (await Promise.all(names.map((name) => db.backUp(`${round}-${name}`, { claimNames: [name] })))).map(
        ({ reason }) => reason,
      );
    expect(await backUpAll('first')).to.eql(['BackedUp', 'BackedUp', 'BackedUp']);
    const empty = await parts.store.addBucket('empty');
    await lab.api.patch('Secret', 'restic', { stringData: empty.secret() }, db.where);
    expect(await backUpAll('second')).to.include('RepositoryNotFound');
    expect(await backUpAll('third')).to.eql(['BackedUp', 'BackedUp', 'BackedUp']);
    expect((await empty.restic('list', 'keys')).trim().split('\n')).to.have.length(1);
  });

  // Damage is reported until all the data has been checked, and a repaired backup restores with a warning.
  itFollows(ALERTS_OF_BACKUPS, async () => {
    const db = await tenant('damaged');
    const path = await db.addClaim('data');
    writeFileSync(join(path, 'rows'), randomBytes(1_000_000));
    await db.backUp('harmed', { claimNames: ['data'] });
    await db.bucket.loseLargestPack();
    writeFileSync(join(path, 'rows'), 'other');
    const backup = { secretName: 'restic', allowLive: true, keep: { last: 1 } };
    const spec = { selector: {}, schedule: '0 0 1 7 *', backup };
    await lab.api.create('LocalSnapshotSchedule', 'nightly', { spec }, db.where);

    /** Backs up in the schedule's name as if a day had passed, and returns what the upkeep then says. */
    async function nextNight(name: string) {
      const yesterday = `${new Date(Date.now() - 86_400_000).toISOString().slice(0, 19)}Z`;
      const metadata = { labels: { 'localvolume.io/schedule': 'nightly' } };
      const spec = { claimNames: ['data'], secretName: 'restic', allowLive: true };
      await lab.api.create('LocalBackup', name, { metadata, spec }, db.where);
      await lab.api.patchStatus('LocalSnapshotSchedule', 'nightly', { upkeep: { time: yesterday } }, db.where);
      expect((await db.untilEnded('LocalBackup', name)).reason).to.equal('BackedUp');
      return eventually(async () => {
        const schedule = await lab.api.get('LocalSnapshotSchedule', 'nightly', db.where);
        expect(schedule.status.upkeep.time).not.to.equal(yesterday);
        return condition(schedule, 'Pruned');
      }, patiently);
    }
    const found = await nextNight('first');
    expect(found.reason, found.message).to.equal('RepositoryDamaged');
    expect((await nextNight('second')).reason).to.equal('RepositoryDamaged');
    const count = async () => (await db.bucket.snapshots()).filter(({ paths }) => paths[0] === '/claims.json').length;
    expect(await count(), 'no backup has expired').to.equal(3);

    environment = db.bucket.secret();
    const words = { SCHEDULE: 'nightly', NAMESPACE: db.where.namespace };
    const [overdue, damaged] = [runbook('BackupOverdue'), runbook('RepositoryDamaged')];
    expect(await overdue('get lsched', words)).to.contain('nightly');
    expect(await overdue('get lbackup', words)).to.match(/^second +Succeeded/m);
    expect(await runbook('BackupUpkeepFailing')('describe', words)).to.contain('Pruned');
    expect(await damaged('describe', words)).to.contain('RepositoryDamaged');
    await damaged('patch', words);
    process.env.PATH += `:${await extraTool('restic')}`;
    expect(await damaged('restic check')).to.contain('repository contains errors');
    await db.bucket.restic('repair', 'index');
    await db.bucket.restic('repair', 'snapshots', '--forget');
    await lab.api.patch('LocalSnapshotSchedule', 'nightly', { spec: { suspend: false } }, db.where);
    const mended = await nextNight('third');
    expect([mended.reason, await count()], mended.message).to.eql(['Pruned', 2]);
    const { id } = await db.untilEnded('LocalBackup', 'harmed');
    const planned = await db.restore('back', { id }, { replace: true, planOnly: true });
    expect(JSON.stringify(planned)).to.contain('files may be missing');
    await db.addPod('db-0', ['data']);
    // The lab's claims are directories, which have no snapshots.
    expect(await damaged('backup pod', { ...words, POD: 'db-0', SECRET: 'restic --allow-live' })).to.contain(
      'Backed up',
    );
  });

  const deaths = {
    'whose Node is deleted': (node) => node.vanish(),
    'that is only NotReady': (node) => node.agent.kill().then(() => node.setReady(false)),
  };
  Object.entries(deaths).forEach(([title, kill], index) => {
    it(`a dead node ${title} is got over by the advice of explain, and its data stays on record`, async () => {
      const db = await tenant(`lost-${index}`);
      const node = await lab.addNode(`doomed-${index}`, { lvm: false });
      const { untilPoolReport, volumeOf } = claimsOf(lab);
      await untilPoolReport(node.name, 'default', ({ health }) => expect(health).to.equal('Healthy'));
      const annotations = { 'volume.kubernetes.io/selected-node': node.name };
      const path = await db.addClaim('data', { annotations });
      writeFileSync(join(path, 'rows'), 'saved');
      expect(await db.backUp('once', { claimNames: ['data'] })).to.include({ reason: 'BackedUp', nodeName: node.name });
      writeFileSync(join(path, 'rows'), 'later');
      const before = await volumeOf('data', db.where);
      await kill(node);

      const { commands } = await eventually(async () => {
        const [{ fault }] = (await cli.json(['explain', 'pvc/data', '-n', db.where.namespace], 2)).chains;
        return fault.remedies.find(({ commands }) => commands.join().includes('--from-backup')) ?? expect.fail();
      }, patiently);
      for (const line of commands) await cli.paste(line.includes(' restore ') ? `${line} --yes` : line);
      const after = await volumeOf('data', db.where);
      expect([after.spec.nodeName, readFileSync(join(after.status.path, 'rows'), 'utf8')]).to.eql(['a', 'saved']);
      expect((await lab.api.list('LeakedVolume')).map(({ spec }) => spec.volumeID)).to.include(before.spec.volumeID);
      expect(readFileSync(join(path, 'rows'), 'utf8')).to.equal('later');
      await db.untilCleared();
    });
  });
});
