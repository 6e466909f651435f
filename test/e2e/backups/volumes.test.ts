import { expect } from 'chai';
import { cliOf } from '../../lab/cli.ts';
import { encryptedBy } from '../../lab/csi.ts';
import { site, until } from '../support/site.ts';
import * as e2e from '../support/workloads.ts';
import { createClass, createSecret, expectEnd, startCluster, untilNothingTemporary, useStore } from './use-store.ts';

const CLAIMS = ['plain', 'xfs', 'sealed', 'device'];
const FILES = '/plain/file /xfs/file /sealed/file /device';
const FILL = `for file in ${FILES}; do head -c 1048576 /dev/urandom >$file; done; sync`;
const CHECKSUMS = `md5sum ${FILES}`;

describe('backups of LVs', () => {
  const parts = useStore();
  const cli = cliOf(site);
  let bucket, checksums: string;

  const backUp = (name: string) =>
    site.api.create('LocalBackup', name, { spec: { claimNames: ['plain'], secretName: 'restic' } });
  const complete = async () => (await bucket.snapshots()).filter(({ paths }) => paths[0] === '/claims.json').length;

  /** Starts a backup whose Job hangs on a store that does not answer, strikes, and lets the store go on. */
  async function strikeWhileRunning(name: string, strike: (pod) => Promise<unknown>) {
    parts.store.signal('SIGSTOP');
    try {
      await backUp(name);
      const pod = await until(async () => {
        const pods = await site.api.list('Pod', { query: { labelSelector: 'localvolume.io/job-of' } });
        return (
          pods.find(({ metadata, status }) => metadata.name.includes(name) && status.phase === 'Running') ??
          expect.fail()
        );
      });
      await strike(pod);
    } finally {
      parts.store.signal('SIGCONT');
    }
  }

  before(async () => {
    await startCluster('csi.enabled=true', 'backups.patience=2m');
    bucket = await parts.store.addBucket('volumes');
    await bucket.restic('init');
    await createSecret(bucket);
    await site.api.create('Secret', 'key', { stringData: { passphrase: 'open sesame' } });
    await createClass('thick', {});
    await createClass('sealed', { publish: 'CSI', ...encryptedBy('key') });
    await e2e.createClaim('plain', '32Mi', { storageClassName: 'thick' });
    await e2e.createClaim('xfs', '300Mi', { storageClassName: 'thin-xfs' });
    await e2e.createClaim('sealed', '32Mi', { storageClassName: 'sealed' });
    await e2e.createClaim('device', '8Mi', { storageClassName: 'thick', volumeMode: 'Block' });
    checksums = await e2e.runPod('writer', CLAIMS, `${FILL}; ${CHECKSUMS}`);
    await e2e.remove('Pod', 'writer');
    await e2e.runPod('reader', CLAIMS, CHECKSUMS);
  });

  it('cover thick, thin, Block and encrypted CSI volumes of one pod, and go back under their claims', async () => {
    const { stdout } = await cli.ok(['backup', 'pod/reader', '--secret', 'restic', '--yes', '-o', 'json'], {
      timeout: 600_000,
    });
    const { id } = JSON.parse(stdout);
    expect(await e2e.inPod('reader', `${FILL}; ${CHECKSUMS}`)).not.to.equal(checksums);
    await untilNothingTemporary();
    await e2e.remove('Pod', 'reader');
    await site.api.create('LocalRestore', 'back', { spec: { backup: { secretName: 'restic', id }, replace: true } });
    await expectEnd('LocalRestore', 'back', 'Restored');
    expect(await e2e.runPod('reader', CLAIMS, CHECKSUMS)).to.equal(checksums);
    const { status } = await e2e.volumeOfClaim('sealed');
    expect(await site.vm.sh(`blkid --output value --match-tag TYPE ${status.path}`)).to.equal('crypto_LUKS');
  });

  it('fail when their Job is killed, and give way to a growth, and neither counts', async () => {
    const before = await complete();
    await strikeWhileRunning('killed', async (pod) => {
      await site.vm.sh(`kill -KILL ${e2e.mainProcess(pod)}`);
      await expectEnd('LocalBackup', 'killed', 'JobFailed');
    });
    await strikeWhileRunning('outgrown', async () => {
      await site.api.patch('PersistentVolumeClaim', 'plain', {
        spec: { resources: { requests: { storage: '64Mi' } } },
      });
      await expectEnd('LocalBackup', 'outgrown', 'GaveWay');
      await e2e.untilClaimHas('plain', '64Mi');
    });
    await untilNothingTemporary();
    expect(await complete()).to.equal(before);
  });

  it('go on when the controller is killed and the store is silent for a while', async () => {
    await strikeWhileRunning('headless', async () => {
      const [controller] = await site.operatorPods('controller');
      await site.vm.sh(`kill -KILL ${e2e.mainProcess(controller)}`);
    });
    await expectEnd('LocalBackup', 'headless', 'BackedUp');
  });

  it('end, and count only if whole, when their node loses power as its snapshot is made', async () => {
    const before = await complete();
    await backUp('early');
    await site.vm.sh('until [[ $(dmsetup ls) = *-cow* ]]; do sleep 0.1; done', { timeoutMs: 300_000 });
    await site.vm.powerCut();
    await site.vm.boot();
    const { phase } = await until(async () => {
      const { status } = await site.api.get('LocalBackup', 'early');
      expect(status.phase).to.be.oneOf(['Succeeded', 'Failed']);
      return status;
    });
    await untilNothingTemporary();
    expect(await complete()).to.equal(before + Number(phase === 'Succeeded'));
  });

  it('fail when their node loses power, and the next one succeeds', async () => {
    const before = await complete();
    await strikeWhileRunning('cut-off', () => site.vm.powerCut());
    await site.vm.boot();
    // The kubelet shows the pod as Failed or as Pending, depending on what containerd had flushed.
    await expectEnd('LocalBackup', 'cut-off', ['JobFailed', 'JobNotStarted']);
    await backUp('next');
    await expectEnd('LocalBackup', 'next', 'BackedUp');
    await untilNothingTemporary();
    expect([await complete(), await e2e.outputOf('reader')]).to.eql([before + 1, checksums]);
  });

  it('put no Block volume back that a repair of the repository has shortened', async () => {
    const written = await e2e.inPod('reader', 'head -c 4194304 /dev/urandom >/device; sync; md5sum /device');
    await site.api.create('LocalBackup', 'short', { spec: { claimNames: ['device'], secretName: 'restic' } });
    const { id } = await expectEnd('LocalBackup', 'short', 'BackedUp');
    await bucket.restic('unlock', '--remove-all');
    await bucket.loseLargestPack();
    await bucket.restic('repair', 'index');
    await bucket.restic('repair', 'snapshots', '--forget');
    await site.api.create('LocalRestore', 'short', { spec: { backup: { secretName: 'restic', id }, replace: true } });
    const { conditions } = await expectEnd('LocalRestore', 'short', 'RepositoryDamaged');
    expect(conditions[0].message).to.contain('The backup has only');
    expect(await e2e.inPod('reader', 'md5sum /device')).to.equal(written);
  });
});
