import { expect } from 'chai';
import { cliOf } from '../../lab/cli.ts';
import { encryptedBy } from '../../lab/csi.ts';
import type { Process } from '../../lab/process.ts';
import * as upstream from '../../lab/volume-snapshots.ts';
import { applyPostgres, postgresClient, PSQL, sql } from '../support/postgres.ts';
import * as e2e from '../support/use-site.ts';

const { site, until, Mi } = e2e;
const from = upstream.ofVolumeSnapshot;

describe('CSI under a real kubelet', () => {
  const cli = cliOf(site);
  const { takeSnapshot, untilUsable, provide, removeSnapshot } = upstream.volumeSnapshotsOf(site);
  const createClass = (name: string, parameters: object) =>
    site.api.create('StorageClass', name, {
      ...{ provisioner: 'localvolume.io', volumeBindingMode: 'WaitForFirstConsumer', allowVolumeExpansion: true },
      parameters: { publish: 'CSI', poolName: 'thin', ...parameters },
    });
  const grow = (name: string, storage: string) =>
    site.api.patch('PersistentVolumeClaim', name, { spec: { resources: { requests: { storage } } } });
  let snapshotController: Process;

  after('remove the VolumeSnapshots and the databases', async () => {
    if (!site.isInstalled) return;
    await site.cluster
      .kubectl(['delete', 'namespace', 'shop', 'backup', 'restored', '--ignore-not-found'])
      .catch(String);
    await until(async () => expect(await site.api.list('LocalSnapshot')).to.eql([]));
    await snapshotController?.kill();
  });

  e2e.useSite(
    async () => {
      await upstream.installSnapshotCrds(site.cluster);
      snapshotController = upstream.startSnapshotController(site.cluster);
      await site.install(e2e.thisBuild, 'csi.enabled=true', 'csi.snapshotClasses[0].name=delete');
      await site.api.create('Secret', 'key', { stringData: { passphrase: 'open sesame' } });
      await createClass('csi', {});
      await createClass('encrypted', encryptedBy('key'));
    },
    { installed: false },
  );

  it('serves encrypted filesystems and devices, grows them in use, and enforces read-only', async () => {
    await e2e.createClaim('files', '32Mi', { storageClassName: 'encrypted' });
    await e2e.createClaim('device', '16Mi', { storageClassName: 'encrypted', volumeMode: 'Block' });
    await e2e.runPod('writer', ['files', 'device'], 'echo marker >/files/file; echo marker >/device; sync');
    const { status } = await e2e.volumeOfClaim('files');
    expect(await site.vm.sh(`grep --text --count marker ${status.path} || true`)).to.equal('0');
    await Promise.all([grow('files', '64Mi'), grow('device', '32Mi')]);
    await Promise.all([e2e.untilClaimHas('files', '64Mi'), e2e.untilClaimHas('device', '32Mi')]);
    expect(await e2e.filesystemBytes('writer', 'files')).to.be.above(48 * Mi);
    expect(await e2e.inPod('writer', 'blockdev --getsize64 /device')).to.equal(String(32 * Mi));
    await e2e.remove('Pod', 'writer');

    const script =
      'cat /files/file; head -c 7 /device; for file in /files/file /device; do (echo >$file) 2>/dev/null || echo refused; done';
    await e2e.createPod('reader', ['files', 'device'], script, { readOnly: true });
    expect(await e2e.outputOf('reader')).to.equal('marker\nmarker\nrefused\nrefused');
  });

  it('unmounts a pod that was deleted while the kubelet was down, so that its volumes can be deleted', async () => {
    const volumes = await Promise.all(['files', 'device'].map(e2e.volumeOfClaim));
    await site.vm.sh('systemctl stop kubelet');
    await site.api.delete('Pod', 'reader', { query: { gracePeriodSeconds: '0' } });
    await e2e.remove('PersistentVolumeClaim', 'files', 'device');
    await e2e.untilHeldBy(volumes[0].metadata.name, 'localvolume_luks');
    await site.vm.sh('systemctl start kubelet');
    await e2e.untilGone('LocalVolume', ...volumes.map(({ metadata }) => metadata.name));
    expect(await site.vm.sh('dmsetup ls --target crypt; grep kubernetes.io.csi /proc/mounts || true')).to.equal('');
  });

  it('converts a volume both ways under its claim', async () => {
    await e2e.createClaimedVolume('converted');
    await e2e.runPod('local', ['converted'], 'echo local >/converted/file');
    await e2e.remove('Pod', 'local');
    for (const [form, expected] of [
      ['CSI', 'local'],
      ['Local', 'local\nCSI'],
    ]) {
      await cli.ok(['convert', 'pvc/converted', '--to', form, '--yes']);
      expect(await e2e.runPod('user', ['converted'], `cat /converted/file; echo ${form} >>/converted/file`)).to.equal(
        expected,
      );
      expect(await site.vm.sh('grep --count kubernetes.io~csi /proc/mounts || true')).to.equal(
        form === 'CSI' ? '1' : '0',
      );
      await e2e.remove('Pod', 'user');
    }
  });

  it('holds fio to its limits, and follows a new VolumeAttributesClass with no restart', async () => {
    await createClass('limited', { poolName: 'default', writeIOPS: '50', readBytesPerSecond: '1Mi' });
    await e2e.createClaim('limited', '32Mi', { storageClassName: 'limited' });
    await e2e.createClaim('raw', '16Mi', { storageClassName: 'limited', volumeMode: 'Block' });
    await e2e.runPod(
      'fio',
      ['limited', 'raw'],
      'dd if=/dev/zero of=/limited/file bs=1M count=16 conv=fsync 2>/dev/null',
    );
    const pod = await site.api.get('Pod', 'fio');
    /** The guest's fio joins the container's cgroup, and uses the pod's own paths. */
    async function expectHeld(file: string, job: string, field: string, limit: number) {
      const output = await site.vm.sh(`pid=${e2e.mainProcess(pod)}
        fio --version >/dev/null
        echo $$ >/sys/fs/cgroup$(cut -d: -f3 /proc/$pid/cgroup)/cgroup.procs
        fio --name=test --filename=/proc/$pid/root${file} --size=16M --direct=1 --time_based --runtime=6 --ramp_time=1 --output-format=json ${job}`);
      const measured = JSON.parse(output).jobs[0][job.includes('write') ? 'write' : 'read'][field];
      console.log(`      ${file} ${job}: ${Math.round(measured)}, with a limit of ${limit}`);
      expect(measured).to.be.closeTo(limit, limit * 0.15);
    }
    const files = { limited: '/limited/file', raw: '/raw' };
    for (const file of Object.values(files)) await expectHeld(file, '--rw=randwrite --bs=4k', 'iops', 50);

    await site.api.create('VolumeAttributesClass', 'faster', {
      driverName: 'localvolume.io',
      parameters: { writeIOPS: '150' },
    });
    for (const name of Object.keys(files))
      await site.api.patch('PersistentVolumeClaim', name, { spec: { volumeAttributesClassName: 'faster' } });
    await until(async () =>
      expect((await site.vm.sh('find /sys/fs/cgroup -name io.max -exec cat {} +')).match(/wiops=150/g)).to.have.length(
        2,
      ),
    );
    for (const file of Object.values(files)) await expectHeld(file, '--rw=randwrite --bs=4k', 'iops', 150);
    await expectHeld(files.limited, '--rw=read --bs=16k', 'bw_bytes', Mi);
    expect(await e2e.containerOf('fio')).to.equal(pod.status.containerStatuses[0].containerID);
    await e2e.remove('Pod', 'fio');
  });

  describe('with PostgreSQL under writes', () => {
    const count = async (namespace: string) => Number(await sql(namespace, 'select count(*) from orders'));
    const shop = { namespace: 'shop' };
    const claimIn = (namespace: string, name: string, spec: object) =>
      site.api.create('PersistentVolumeClaim', name, {
        metadata: { namespace },
        spec: {
          accessModes: ['ReadWriteOnce'],
          storageClassName: 'csi',
          resources: { requests: { storage: '72Mi' } },
          ...spec,
        },
      });
    async function expectRows(namespace: string, least: number) {
      const [rows, highest] = (await sql(namespace, 'select count(*), max(id) from orders')).split('|').map(Number);
      console.log(`      ${rows} rows came back, of ${least} that were acknowledged before the snapshot`);
      expect([rows >= least, highest]).to.eql([true, rows]);
    }
    async function whileWriting<T>(take: () => Promise<T>): Promise<[number, T]> {
      const { vm, command } = await postgresClient('shop', PSQL);
      const rows = "yes 'insert into orders select coalesce(max(id), 0) + 1 from orders; select pg_sleep(0.05);'";
      await vm.sh(`systemd-run --unit writer --collect sh -c "${rows} | head -n 100000 | ${command} >/dev/null"`);
      const before = await count('shop');
      await until(async () => expect(await count('shop')).to.be.above(before + 10));
      const acknowledged = await count('shop');
      const taken = await take();
      expect(await count('shop')).to.be.above(acknowledged);
      await vm.sh('systemctl stop writer');
      return [acknowledged, taken];
    }
    const stop = (namespace: string) =>
      site.cluster.kubectl(['delete', 'statefulset,pod', '--all', '--namespace', namespace]);

    it("restores a VolumeSnapshot, also through the objects that Velero's data mover makes", async () => {
      await applyPostgres('shop', 'csi', 'csi', { walWithData: true });
      await sql('shop', 'create table orders (id int primary key)');
      const [acknowledged, content] = await whileWriting(() =>
        takeSnapshot('nightly', 'data-postgres-0', 'delete', 'shop'),
      );
      await site.cluster.kubectl(['scale', 'statefulset/postgres', '--replicas=0', '--namespace=shop']);
      await site.cluster.kubectl(['delete', 'pvc/data-postgres-0', '--namespace=shop'], { timeout: 300_000 });
      await claimIn('shop', 'data-postgres-0', from('nightly'));
      await site.cluster.kubectl(['scale', 'statefulset/postgres', '--replicas=1', '--namespace=shop']);
      await expectRows('shop', acknowledged);

      // The backup: a second content for the handle, the first one let go, and a read-only claim for the mover's pod.
      await provide('exposed', 'backup', content.status.snapshotHandle);
      await untilUsable('exposed', 'backup');
      await site.api.patch('VolumeSnapshotContent', content.metadata.name, { spec: { deletionPolicy: 'Retain' } });
      await removeSnapshot('nightly', 'shop');
      await claimIn('backup', 'exposed', { ...from('exposed'), accessModes: ['ReadOnlyMany'] });
      // The restore: the mover fills a claim of its own, whose PV is then handed to the real one.
      await claimIn('backup', 'filled', {});
      const copy =
        '! touch /exposed/new 2>/dev/null; cp -a /exposed/db /filled/; chgrp 65534 /filled; chmod 2775 /filled; sync';
      await e2e.createPod('mover', ['exposed', 'filled'], copy, { namespace: 'backup' });
      await e2e.outputOf('mover', 'backup');
      await site.api.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'restored' } });
      const label = { 'velero.io/dynamic-pv-restore': 'restored.data' };
      await claimIn('restored', 'data-postgres-0', { selector: { matchLabels: label } });
      const { volumeName } = (await site.api.get('PersistentVolumeClaim', 'filled', { namespace: 'backup' })).spec;
      await site.api.patch('PersistentVolume', volumeName, { spec: { persistentVolumeReclaimPolicy: 'Retain' } });
      await site.cluster.kubectl(['delete', 'pod,pvc,volumesnapshot', '--all', '--namespace=backup'], {
        timeout: 300_000,
      });
      const claimRef = { namespace: 'restored', name: 'data-postgres-0', uid: null, resourceVersion: null };
      await site.api.patch('PersistentVolume', volumeName, { metadata: { labels: label }, spec: { claimRef } });
      await applyPostgres('restored', 'csi', 'csi', { walWithData: true });
      await expectRows('restored', acknowledged);
      await site.api.patch('PersistentVolume', volumeName, { spec: { persistentVolumeReclaimPolicy: 'Delete' } });
      await until(async () =>
        expect(await site.logicalVolumes()).to.satisfy(
          (paths) => !paths.join().includes(content.status.snapshotHandle.split(':')[1]),
        ),
      );
      await Promise.all([stop('restored'), stop('shop')]);
      await site.cluster.kubectl(['delete', 'pvc', '--all', '--namespace=shop'], { timeout: 300_000 });
    });

    it('cuts data and WAL at one instant, and puts both back', async () => {
      await site.api.create('StorageClass', 'local', {
        provisioner: 'localvolume.io',
        volumeBindingMode: 'WaitForFirstConsumer',
        parameters: { poolName: 'thin' },
      });
      await applyPostgres('shop', 'csi', 'local');
      await sql('shop', 'create table orders (id int primary key)');
      const slowly = ['--namespace=shop', '--yes', '--timeout=5m'];
      const patiently = { timeout: 600_000 };
      const [acknowledged] = await whileWriting(() =>
        cli.ok(['snapshot', 'pod/postgres-0', '--name=cut', ...slowly], patiently),
      );
      await sql('shop', 'drop table orders');
      const { uid } = (await site.api.get('Pod', 'postgres-0', shop)).metadata;
      await cli.ok(['restore', 'group/cut', ...slowly], patiently);
      await until(async () => expect((await site.api.get('Pod', 'postgres-0', shop)).metadata.uid).not.to.equal(uid));
      await expectRows('shop', acknowledged);
      for (const { metadata } of await site.api.list('LeakedVolume'))
        await site.api.patch('LeakedVolume', metadata.name, { spec: { deletionPolicy: 'Delete' } });
    });
  });
});
