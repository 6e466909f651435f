import { expect } from 'chai';
import { crashAtEveryStep } from '../crash/matrix.ts';
import { claimsOf } from '../lab/claims.ts';
import { cliOf } from '../lab/cli.ts';
import type { Process } from '../lab/process.ts';
import { consistently, Mi, namespace } from '../lab/use-lab.ts';
import * as upstream from '../lab/volume-snapshots.ts';
import { until, useGuest } from './use-guest.ts';

describe("VolumeSnapshots, under upstream's snapshot controller,", () => {
  const guest = useGuest();
  const { lab, using } = guest;
  const { createSnapshot, takeSnapshot, untilUsable, provide, removeSnapshot } = upstream.volumeSnapshotsOf(lab);
  const { createClaim, untilRefused, leaks } = claimsOf(lab);
  const from = upstream.ofVolumeSnapshot;
  let controller: Process, source;

  const isOnDisk = async (handle: string) => (await guest.sh('lvs --noheadings --options lv_tags')).includes(handle);
  const untilDestroyed = (handle: string) => until(async () => expect(await isOnDisk(handle)).to.equal(false));
  const untilRecorded = (handle: string) =>
    until(async () => {
      expect((await lab.api.list('LocalSnapshot')).map(({ spec }) => spec.volumeID)).not.to.include(handle);
      return (await leaks()).find(({ spec }) => spec.volumeID === handle).spec;
    });
  const untilError = (name: string, words: string) =>
    until(async () => expect((await lab.api.get('VolumeSnapshot', name)).status.error.message).to.contain(words));

  before('install the CRDs, later than the operator', async () => {
    source = await guest.claim('source', 'thin');
    await using(source, 'echo early >$volume/rows');
    expect((await lab.controller.get('/readyz')).status).to.equal(200);
    expect(lab.controller.log()).not.to.contain('volumesnapshot');
    await upstream.installSnapshotCrds(lab.cluster);
    controller = upstream.startSnapshotController(lab.cluster);
    for (const deletionPolicy of ['Delete', 'Retain'])
      await lab.api.create('VolumeSnapshotClass', deletionPolicy.toLowerCase(), {
        driver: 'localvolume.io',
        deletionPolicy,
      });
  });
  after(() => controller?.kill());

  it('are taken, restored into a larger claim, and destroyed under Delete', async () => {
    const { status, metadata } = await takeSnapshot('first', 'source');
    expect(status.restoreSize).to.equal(32 * Mi);
    expect(status.creationTime / 1e6).to.be.closeTo(Date.now(), 120_000);
    await using(source, 'echo late >$volume/later');
    const restored = await guest.claim('larger', 'thin', { ...from('first'), size: '64Mi' });
    const [files, size] = (await using(restored, 'echo $(ls $volume); df -m --output=size $volume | tail -1')).split(
      '\n',
    );
    expect([files, Number(size) > 48]).to.eql(['lost+found rows', true]);
    expect(JSON.stringify(await lab.api.get('VolumeSnapshotContent', metadata.name))).not.to.contain(
      'being-created":"',
    );

    await createClaim('smaller', { storageClassName: 'thin', size: '16Mi', ...from('first') });
    await untilRefused('smaller', /holds 32Mi. Ask for at least that/);
    await createClaim('secret', { storageClassName: 'encrypted', ...from('first') });
    await untilRefused('secret', /is not encrypted/);
    await lab.kubectl(['delete', 'pvc', 'smaller', 'secret']);
    expect(await isOnDisk(status.snapshotHandle)).to.equal(true);
    await lab.api.delete('VolumeSnapshot', 'first');
    await untilDestroyed(status.snapshotHandle);
    expect(await leaks()).to.eql([]);
  });

  it('say why they cannot be served', async () => {
    await guest.claim('thick', 'thick');
    await createSnapshot('of-thick', 'thick');
    await untilError('of-thick', 'need a thin pool');
    await provide('unknown', 'default', 'no:such');
    await untilError('unknown', 'No snapshot has the handle no:such');
    for (const name of ['of-thick', 'unknown']) await removeSnapshot(name);
  });

  it('are kept on record under Retain, and served again by their handle, as a device if that is allowed', async () => {
    const handle = (await takeSnapshot('kept', 'source', 'retain')).status.snapshotHandle;
    await removeSnapshot('kept');
    expect(await untilRecorded(handle)).to.include({ reason: 'Retained', deletionPolicy: 'Retain' });

    await provide('again', 'default', handle);
    await untilUsable('again');
    await createClaim('raw', { storageClassName: 'thin', volumeMode: 'Block', ...from('again') });
    await untilRefused('raw', /has volumeMode Filesystem/);
    const annotations = { 'snapshot.storage.kubernetes.io/allow-volume-mode-change': 'true' };
    await lab.api.patch('VolumeSnapshotContent', 'again', { metadata: { annotations } });
    expect(await using(await guest.untilBound('raw'), 'blkid -p -o value -s TYPE $volume')).to.equal('ext4');
    await removeSnapshot('again');
    await untilDestroyed(handle);
    await until(async () => expect(await leaks()).to.eql([]));
  });

  it('are kept while any content names their handle, and by a Retain of the last moment', async () => {
    const handle = (await takeSnapshot('shared', 'source')).status.snapshotHandle;
    await provide('second', 'backup', handle);
    await untilUsable('second', 'backup');
    await removeSnapshot('shared');
    await consistently(async () => expect(await isOnDisk(handle)).to.equal(true), { duration: 3000 });

    const proxy = guest.proxies.controller;
    proxy.beforeWrite = async ({ path, body }) => {
      if (!path.endsWith('/volumesnapshotcontents/second') || !body.metadata.finalizers) return;
      proxy.heal();
      await lab.api.patch('VolumeSnapshotContent', 'second', { spec: { deletionPolicy: 'Retain' } });
    };
    await removeSnapshot('second', 'backup');
    expect(await untilRecorded(handle)).to.include({ reason: 'Retained' });
  });

  it("give no tenant another's data, by a content or by our annotations", async () => {
    const { metadata } = await takeSnapshot('private', 'source');
    const spec = { source: { volumeSnapshotContentName: metadata.name } };
    await lab.api.create('VolumeSnapshot', 'borrowed', { spec });
    await untilError('borrowed', '');
    await createClaim('borrowed', { storageClassName: 'thin', ...from('borrowed') });
    await untilRefused('borrowed', /is not ready yet/);
    const [{ metadata: own }] = await lab.api.list('LocalSnapshot', { namespace });
    await lab.api.create('LocalSnapshot', 'borrowed', {
      metadata: { annotations: own.annotations },
      spec: { claimName: 'none' },
    });
    await claimsOf(lab).untilReason('borrowed', 'SourceNotReady', 'Ready', 'LocalSnapshot');
    await lab.api.delete('LocalSnapshot', 'borrowed');
  });

  it('are undeleted, as is an encrypted claim', async () => {
    await lab.api.patch('LocalPool', 'default', { spec: { deletionDelay: '1h' } });
    const key = { passphrase: 'open' };
    const secret = await guest.claim('regretted', 'encrypted');
    await using(secret, 'echo kept >$volume/rows', key);
    const fingerprinted = async () => (await lab.api.get('LocalVolume', secret.pv.metadata.name)).status.keyFingerprint;
    await until(async () => expect(await fingerprinted()).to.be.a('string'));
    const handle = (await takeSnapshot('regretted', 'regretted')).status.snapshotHandle;
    await lab.kubectl(['delete', 'volumesnapshot/regretted', 'pvc/regretted']);
    expect(await untilRecorded(handle)).to.include({ reason: 'Deleted' });

    await lab.api.create('Secret', 'key', { stringData: key });
    await cliOf(lab).ok(['undelete', '--all', '--yes'], { timeout: 120_000 });
    const back = await guest.untilBound('regretted');
    expect(back.pv.spec.csi).to.eql(secret.pv.spec.csi);
    for (const volume of [back, await guest.claim('of-undeleted', 'encrypted', from('regretted'))])
      expect(await using(volume, 'cat $volume/rows', key)).to.equal('kept');
    await lab.api.patch('LocalPool', 'default', { spec: { deletionDelay: null } });
  });

  it('are taken and destroyed once, whatever step a crash meets', async function () {
    this.timeout(3_600_000);
    const stage = { lab, node: guest.node, proxies: guest.proxies, timeout: 180_000, roles: ['controller'] };
    let number = 0;
    const next = () => Promise.resolve({ name: `crash-${++number}` });
    const made: string[] = [];
    const begin = (name: string) => createSnapshot(name, 'source').then(() => made.push(name));
    const isUsable = async (name: string) =>
      expect((await lab.api.get('VolumeSnapshot', name)).status?.readyToUse).to.equal(true);
    const essential = ['POST localsnapshots', 'PATCH volumesnapshotcontents/status'].map(
      (step) => `controller ${step}`,
    );
    await crashAtEveryStep(stage, { next, begin, expectDone: isUsable, makes: 1 }, essential);

    let doomed = '';
    await crashAtEveryStep(
      stage,
      {
        async next() {
          if (made.length === 0) await begin((await next()).name);
          const name = made.pop()!;
          return { name, doomed: (doomed = (await untilUsable(name)).status.snapshotHandle) };
        },
        begin: (name) => lab.api.delete('VolumeSnapshot', name),
        expectDone: async () => expect(JSON.stringify(await lab.api.list('LocalSnapshot'))).not.to.contain(doomed),
      },
      ['PATCH localsnapshots', 'PATCH volumesnapshotcontents', 'DELETE localsnapshots'].map(
        (step) => `controller ${step}`,
      ),
    );
  });
});
