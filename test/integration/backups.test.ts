import { expect } from 'chai';
import { rejects } from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { chmodSync, chownSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { treeOf } from '../lab/backups.ts';
import { useBackupLab } from '../lab/use-backups.ts';
import { claimsOf } from '../lab/claims.ts';
import { cliOf } from '../lab/cli.ts';
import { condition } from '../lab/objects.ts';
import { freePort, temporaryDirectory } from '../lab/process.ts';
import { sideBySide } from '../lab/side-by-side.ts';
import { eventually } from '../lab/wait.ts';

const RESTRICTED = { 'pod-security.kubernetes.io/enforce': 'restricted' };

describe('a backup', () => {
  const { lab, parts, tenant, patiently } = useBackupLab();
  const cli = cliOf(lab);
  const alongside = sideBySide();

  function write(path: string, content: string | Buffer, uid = 999) {
    writeFileSync(path, content, { mode: 0o600 });
    chownSync(path, uid, uid);
  }

  alongside(
    'comes back with its manifests from the Secret alone, and stock restic restores one file of it',
    async () => {
      const shop = await tenant('shop');
      // These do not compress, so the survey's answer takes several pages. The kubelet would expand the last one.
      const annotations = { large: randomBytes(4000).toString('base64'), text: '$(RESTIC_PASSWORD)' };
      const [data, wal] = [
        await shop.addClaim('data', { labels: { app: 'db' }, annotations }),
        await shop.addClaim('wal'),
      ];
      mkdirSync(join(data, 'base'), { mode: 0o700 });
      write(join(data, 'base/rows'), randomBytes(2_000_000));
      write(join(wal, 'log'), 'first');
      const first = await shop.backUp('first', { claimNames: ['data', 'wal'] });
      expect(first, first.message).to.include({ reason: 'BackedUp', bytesRead: 2_000_005 });
      write(join(wal, 'log'), 'second');
      await shop.addPod('db-0', ['data', 'wal']);
      const second = await cli.json(['backup', 'pod/db-0', '-n', 'shop', '--allow-live', '--yes']);
      expect(second).to.include({ bytesRead: 6 });
      expect(second.bytesAdded).to.be.below(first.bytesAdded / 100);
      expect(
        await shop.bucket.restic('dump', '--host', 'shop', '--path', '/data/wal', 'latest', '/data/wal/log'),
      ).to.equal('second');

      const next = await tenant('next', { bucket: shop.bucket });
      const refused = await next.restore('unnamed', {}, { planOnly: true });
      expect(refused.message).to.contain('Set fromNamespace to take those of shop');
      expect(refused.backups.map(({ id }) => id)).to.eql([second.id, first.id]);
      // The manifests come a moment after the restore, and must not be given blank volumes.
      await lab.api.create(
        'LocalRestore',
        'back',
        { spec: { backup: { secretName: 'restic', fromNamespace: 'shop' } } },
        next.where,
      );
      await claimsOf(lab).createClaim('wal', { storageClassName: 'files', size: '64Mi' }, next.where);
      const restored = await next.untilEnded('LocalRestore', 'back');
      expect(restored.reason, restored.message).to.equal('Restored');
      expect([treeOf(await next.pathOf('data')), treeOf(await next.pathOf('wal'))]).to.eql([treeOf(data), treeOf(wal)]);
      const { metadata, spec } = await lab.api.get('PersistentVolumeClaim', 'data', next.where);
      expect([metadata.labels, spec.storageClassName, spec.resources.requests]).to.eql([
        { app: 'db' },
        'files',
        { storage: '64Mi' },
      ]);
      expect(metadata.annotations).to.include(annotations);
      expect((await lab.api.get('LocalVolume', spec.volumeName)).spec.deletionPolicy).to.equal('Delete');

      await cli.ok(['restore', '--from-backup', first.id, 'pvc/wal', '-n', 'shop', '--yes']);
      expect(readFileSync(join(await shop.pathOf('wal'), 'log'), 'utf8')).to.equal('first');
      const replaced = (await lab.api.list('LeakedVolume')).filter(
        ({ spec }) => spec.replacedBy && spec.formerClaim.namespace === 'shop',
      );
      expect(replaced.map(({ spec }) => spec.formerClaim.name)).to.eql(['wal']);
      await Promise.all([shop.untilCleared(), next.untilCleared()]);
      expect(await shop.bucket.locks()).to.eql([]);
    },
  );

  alongside(
    "expires only its schedule's own, and a blank claim's neither pushes out nor passes for the former one's",
    async () => {
      const db = await tenant('scheduled');
      const backup = { secretName: 'restic', allowLive: true, keep: { last: 1 } };
      const { metadata } = await lab.api.create(
        'LocalSnapshotSchedule',
        'nightly',
        { spec: { selector: {}, schedule: '0 0 1 7 *', backup } },
        db.where,
      );
      const backupsIn = async () => (await db.bucket.snapshots()).filter(({ paths }) => paths[0] === '/claims.json');
      /** A backup is due once the claim has no good LocalBackup from after the last scheduled time. */
      async function runOnce() {
        const before = (await lab.api.get('LocalSnapshotSchedule', 'nightly', db.where)).status?.upkeep?.time;
        const labels = { 'localvolume.io/schedule': metadata.name };
        const spec = { claimNames: ['data'], secretName: 'restic', allowLive: true };
        const { name } = (
          await lab.api.create('LocalBackup', '', { metadata: { generateName: 'run-', labels }, spec }, db.where)
        ).metadata;
        const { id } = await db.untilEnded('LocalBackup', name);
        await eventually(async () => {
          const schedule = await lab.api.get('LocalSnapshotSchedule', 'nightly', db.where);
          expect(schedule.status.upkeep?.time).not.to.be.oneOf([before, undefined]);
          expect(condition(schedule, 'Pruned').reason, condition(schedule, 'Pruned').message).to.equal('Pruned');
        }, patiently);
        return id;
      }
      write(join(await db.addClaim('data'), 'rows'), 'old');
      const byHand = (await db.backUp('by-hand', { claimNames: ['data'] })).id;
      const [, old] = [await runOnce(), await runOnce()];
      await lab.kubectl(['delete', 'pvc/data', '-n', 'scheduled']);
      await db.addClaim('data');
      const blank = await runOnce();
      expect((await backupsIn()).map(({ short_id }) => short_id)).to.eql([byHand, old, blank]);

      const refused = await db.restore('latest', {}, { replace: true });
      expect(refused.reason, refused.message).to.equal('SourceAmbiguous');
      const [, before] = /set before: "(.*?)"/.exec(refused.message)!;
      await lab.api.patch('LocalRestore', 'latest', { spec: { backup: { before } } }, db.where);
      await eventually(
        async () => expect((await db.untilEnded('LocalRestore', 'latest')).reason).to.equal('Restored'),
        patiently,
      );
      expect(readFileSync(join(await db.pathOf('data'), 'rows'), 'utf8')).to.equal('old');
      const carriedOn = await runOnce();
      const planned = await db.restore('again', {}, { replace: true, planOnly: true });
      expect(planned.claims?.[0].backup.id, planned.message).to.equal(carriedOn);
    },
  );

  alongside('runs as the user of a restricted pod, and fails with the cause, harming no earlier one', async () => {
    const db = await tenant('strict', { labels: RESTRICTED });
    const path = await db.addClaim('data');
    write(join(path, 'rows'), 'good');
    const securityContext = { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } };
    await db.addPod('db-0', ['data'], {
      securityContext: { runAsNonRoot: true, runAsUser: 999, seccompProfile: { type: 'RuntimeDefault' } },
      containers: [{ name: 'main', image: 'none', securityContext }],
    });
    const good = db.bucket.secret();
    const secrets = {
      echoed: Object.fromEntries(Object.entries(good).map(([key, value]) => [key, `${value as string}\n`])),
      password: { ...good, RESTIC_PASSWORD: 'other' },
      quoted: { ...good, RESTIC_PASSWORD: `"${good.RESTIC_PASSWORD}"` },
      denied: { ...good, AWS_SECRET_ACCESS_KEY: '3'.repeat(64) },
      inside: { ...good, RESTIC_REPOSITORY: '/tmp/repository' },
      away: db.bucket.secret(`127.0.0.1:${await freePort()}`),
    };
    for (const [name, stringData] of Object.entries(secrets))
      await lab.api.create('Secret', name, { stringData }, db.where);
    const reasonOf = async (name: string, spec: object = { secretName: name }) => {
      return (await db.backUp(name, { claimNames: ['data'], ...spec })).reason;
    };
    expect(await cli.refused(['backup', 'pvc/data', '--secret', 'missing', '-n', db.where.namespace])).to.contain(
      'there is no Secret missing',
    );
    expect(await reasonOf('quoted'), 'no repository is made with a quoted password').to.equal('InvalidSecret');
    expect(await reasonOf('echoed')).to.equal('BackedUp');
    const earlier = await db.bucket.snapshots();
    const reasons = await Promise.all(
      ['missing', 'password', 'denied', 'inside', 'away'].map((name) => reasonOf(name)),
    );
    expect(reasons).to.eql(['InvalidSecret', 'WrongPassword', 'StoreRefused', 'InvalidSecret', 'StoreUnreachable']);
    expect(await reasonOf('not-live', { allowLive: false })).to.equal('CannotBackUp');
    write(join(path, 'foreign'), 'secret', 1234);
    expect(await reasonOf('unreadable', {})).to.equal('UnreadableFile');
    chmodSync(join(path, 'foreign'), 0o644);
    write(join(path, 'large'), randomBytes(2_000_000));
    await db.bucket.limitTo('1MiB');
    expect(await reasonOf('full', {})).to.equal('StoreFull');
    expect(await db.bucket.snapshots()).to.have.deep.members(earlier);
    expect(await db.bucket.locks()).to.eql([]);

    await lab.api.delete('Pod', 'db-0', db.where);
    const restored = await db.restore('back', {}, { replace: true });
    expect(restored.reason, restored.message).to.equal('Restored');
    expect(treeOf(await db.pathOf('data'))).to.eql([['rows', 999, 0o600, btoa('good')]]);
    await db.untilCleared();
  });

  it('that the sample of 0.2.0 has made is restored, and a restore that is called off leaves nothing', async () => {
    const db = await tenant('sampled');
    const folder = temporaryDirectory('sample');
    writeFileSync(join(folder.path, 'rows'), 'from the sample');
    await db.bucket.restic('init');
    await db.bucket.resticOn(folder.path, 'backup', '--host', 'original', '/data');
    folder.remove();
    expect((await db.restore('classless')).message).to.contain('backup.storageClassName');

    const source = { backup: { secretName: 'restic', storageClassName: 'files' } };
    await lab.api.create('LocalRestore', 'called-off', { spec: { ...source, planOnly: true } }, db.where);
    await db.untilEnded('LocalRestore', 'called-off');
    parts.runner.state.isHeld = true;
    await lab.api.patch('LocalRestore', 'called-off', { spec: { planOnly: false } }, db.where);
    await eventually(async () => expect(await lab.api.list('Job', db.where)).to.have.length(2));
    await lab.kubectl(['delete', 'localrestore/called-off', '-n', 'sampled']);
    await db.untilCleared();
    parts.runner.state.isHeld = false;
    await eventually(async () => expect(await lab.api.list('PersistentVolumeClaim', db.where)).to.eql([]));

    expect((await db.restore('back', source.backup)).reason).to.equal('Restored');
    expect(readFileSync(join(await db.pathOf('original'), 'rows'), 'utf8')).to.equal('from the sample');
  });

  it("is the only Job that the controller's account can create, and that account reads no Secret", async () => {
    const db = await tenant('guarded');
    await db.addClaim('data');
    parts.runner.state.isHeld = true;
    await lab.api.create(
      'LocalBackup',
      'one',
      { spec: { claimNames: ['data'], secretName: 'restic', allowLive: true } },
      db.where,
    );
    const { metadata, spec } = await eventually(
      async () => (await lab.api.list('Job', db.where))[0] ?? expect.fail('no Job'),
    );
    await lab.api.delete('LocalBackup', 'one', db.where);
    await db.untilCleared();
    parts.runner.state.isHeld = false;

    const controller = lab.client(lab.installation.controllerCredentials());
    const create = (pod: object, container: object = {}) => {
      const own = spec.template.spec;
      const template = { spec: { ...own, containers: [{ ...own.containers[0], ...container }], ...pod } };
      const labels = { 'localvolume.io/job-of': metadata.labels['localvolume.io/job-of'] };
      return controller.create(
        'Job',
        'other',
        { metadata: { labels }, spec: { template } },
        { ...db.where, query: { dryRun: 'All' } },
      );
    };
    await create({});
    const shell = { command: ['sh'] };
    const changes = [
      [{}, { image: 'other' }],
      [{}, shell],
      [{}, { env: [{ name: 'NODE_OPTIONS', value: '--inspect' }] }],
      [{}, { livenessProbe: { exec: shell } }],
      [{}, { volumeMounts: [{ name: 'claim-0', mountPath: '/opt/localvolume' }] }],
      [{}, { securityContext: { privileged: true } }],
      [{ initContainers: [{ name: 'other', image: 'other' }] }],
      [{ automountServiceAccountToken: true }],
      [{ serviceAccountName: 'other' }],
      [{ hostNetwork: true }],
      [{ volumes: [...spec.template.spec.volumes, { name: 'host', hostPath: { path: '/tmp' } }] }],
    ];
    for (const [pod, container] of changes)
      await rejects(create(pod!, container), /localvolume-jobs/, JSON.stringify([pod, container]));
    await rejects(controller.get('Secret', 'restic', db.where), { code: 403 });
  });
});
