import { expect } from 'chai';
import { matchesFingerprint } from '../../src/api/key-fingerprint.ts';
import { failureOf } from '../lab/csi.ts';
import { until, useGuest } from './use-guest.ts';

describe('staging, on a real kernel,', () => {
  const guest = useGuest();
  const { lab, sh, using } = guest;
  const KEY = { passphrase: 'sesame\n' };
  const reader = { accessModes: ['ReadOnlyMany'] };

  it('notes which passphrase opens a volume, and passes that on to its snapshots and their records', async () => {
    const volume = await guest.claim('secret', 'encrypted', { volumeMode: 'Block' });
    const untilOpenedBy = (passphrase: string) =>
      until(async () => {
        const { keyFingerprint } = (await lab.api.get('LocalVolume', volume.pv.metadata.name)).status;
        expect(await matchesFingerprint(passphrase, keyFingerprint)).to.equal(true);
        return keyFingerprint;
      });
    await using(volume, 'true', KEY);
    await untilOpenedBy('sesame');
    await using(volume, 'true', { passphrase: 'second', previousPassphrase: KEY.passphrase });
    const keyFingerprint = await untilOpenedBy('second');

    const encryption = { secretRef: { namespace: 'default', name: 'key' } };
    const untilKept = () =>
      until(async () => {
        const { spec, status } = await lab.api.get('LocalSnapshot', 'kept');
        expect(status).to.deep.include({ phase: 'Ready', encryption, keyFingerprint });
        return spec;
      });
    await lab.api.create('LocalSnapshot', 'kept', { spec: { claimName: 'secret', deletionPolicy: 'Retain' } });
    const spec = await untilKept();
    await lab.kubectl(['delete', 'localsnapshot', 'kept']);
    const [record] = await lab.api.list('LeakedVolume');
    expect(record.spec).to.deep.include({ publishing: { publish: 'CSI', encryption }, keyFingerprint });
    await lab.api.create('LocalSnapshot', 'kept', { spec });
    await untilKept();
  });

  it('gives a ReadOnlyMany volume a device or a filesystem that refuses every write', async () => {
    const refused = (write: string) => `if ${write} 2>/dev/null; then echo written; else echo refused; fi`;
    for (const className of ['thin', 'encrypted']) {
      const device = await guest.claim(`${className}-device`, className, { ...reader, volumeMode: 'Block' });
      const writes = ['dd if=/dev/zero of=$volume count=1 conv=fsync', 'blkdiscard --force $volume'].map(refused);
      const script = ['blockdev --getsize64 $volume', 'blockdev --setrw $volume', ...writes].join('; ');
      expect(await using(device, script, KEY)).to.equal(`${32 * 2 ** 20}\nrefused\nrefused`);
    }
    expect(await sh('losetup --list; dmsetup ls --target crypt')).to.equal('');

    // A container runtime may do this to the pod's own bind mount.
    const files = await guest.claim('files', 'thin', reader);
    await files.mount();
    await files.expand();
    const script = `mount --options remount,bind,rw ${files.path}; ${refused(`touch ${files.path}/new`)}`;
    expect(await sh(script)).to.equal('refused');
    await files.unmount();
  });

  it('checks an ext4 that has met errors, and mounts none that needs a person', async () => {
    const volume = await guest.claim('hurt', 'thin');
    const counters = `/sys/fs/ext4/$(basename $(realpath ${volume.device}))`;
    await using(volume, `echo kept >$volume/rows; echo test >${counters}/trigger_fs_error; sync`);
    expect(await using(volume, `cat $volume/rows ${counters}/errors_count`)).to.equal('kept\n0');

    await sh(`printf 'clri <2>\\nssv state 2\\n' | debugfs -w -f - ${volume.device}`);
    expect(await failureOf(volume.stage())).to.contain('run e2fsck on it by hand');
  });
});
