import { expect } from 'chai';
import { namespace } from '../../lab/installation.ts';
import * as e2e from '../support/use-site.ts';

const { site, until } = e2e;

describe('upgrade, uninstall, power cut and reinstall under a running pod', () => {
  const claims = ['thick', 'thin', 'device'];
  // One controller is enough from here on, and starts sooner.
  const nextRelease = ['image.tag=e2e-next', 'controller.replicas=1'];
  const read = 'cat /thick/log /thin/log; head -n 1 /device';
  let original;
  let container;

  const containerNow = async () => (await site.api.get('Pod', 'database')).status.containerStatuses[0];

  /** What must never change: which objects there are, and which storage they stand for. */
  async function identities() {
    const kinds = ['LocalPool', 'LocalVolume', 'PersistentVolume', 'PersistentVolumeClaim', 'LeakedVolume'];
    const objects = (await Promise.all(kinds.map((kind) => site.api.list(kind)))).flat();
    return objects.map(({ metadata, spec }) => [
      metadata.name,
      metadata.uid,
      metadata.deletionTimestamp,
      spec.volumeID,
    ]);
  }

  async function expectUndisturbedAndLog(step) {
    expect(await identities()).to.eql(original);
    expect((await containerNow()).containerID).to.equal(container.containerID);
    await e2e.inPod(
      'database',
      `echo ${step} | tee -a /thick/log /thin/log >/device; sync /thick/log /thin/log /device`,
    );
  }

  e2e.useSite(async () => {
    await e2e.createClaimedVolume('thick');
    await e2e.createClaimedVolume('device', { volumeMode: 'Block' });
    await e2e.createClaim('thin', '300Mi', { storageClassName: 'thin-xfs' });
    await e2e.runPod('database', claims, `touch /thick/log /thin/log; sync; test ! -s /thick/log || { ${read}; }`);
    original = await identities();
    container = await containerNow();
  });

  it('upgrades to another image, and brings the CRDs up to date', async () => {
    const name = 'localnodes.localvolume.io';
    const { apiVersion, kind, metadata, spec } = await site.api.get('CustomResourceDefinition', name);
    // As an older chart would have left it.
    const versions = [{ ...spec.versions[0], additionalPrinterColumns: undefined }];
    const { labels, annotations } = metadata;
    const older = { apiVersion, kind, metadata: { name, labels, annotations }, spec: { ...spec, versions } };
    const path = `/apis/${apiVersion}/customresourcedefinitions/${name}?fieldManager=helm&force=true`;
    const applied = await site.api.request('PATCH', path, older, { 'content-type': 'application/apply-patch+yaml' });
    expect(applied.spec.versions).not.to.eql(spec.versions);

    await site.install(...nextRelease);
    expect((await site.api.get(kind, name)).spec.versions).to.eql(spec.versions);
    expect((await site.operatorPods('agent'))[0].spec.containers[0].image).to.match(/:e2e-next$/);
    for (const claim of claims) await e2e.untilReady((await e2e.volumeOfClaim(claim)).metadata.name);
    await expectUndisturbedAndLog('upgraded');
  });

  it('uninstalls, and keeps the CRDs, pools and volumes', async () => {
    await site.helm(['uninstall', 'localvolume']);
    await until(async () => expect(await site.api.list('Pod', { namespace })).to.eql([]));
    await expectUndisturbedAndLog('uninstalled');
  });

  it('brings the pod back with its data after a power cut, with no operator', async () => {
    await site.vm.powerCut();
    await site.vm.boot();
    await until(async () => expect((await containerNow()).containerID).not.to.equal(container.containerID));
    const log = ['upgraded', 'uninstalled'];
    expect((await e2e.outputOf('database')).split('\n')).to.eql([...log, ...log, 'uninstalled']);
    expect(await site.api.list('Pod', { namespace })).to.eql([]);
    container = await containerNow();
  });

  it('reinstalls, and takes the same volumes up again', async () => {
    await site.install(...nextRelease);
    await site.api.patch('LocalVolume', 'device', { spec: { size: '32Mi' } });
    await until(async () => expect((await e2e.getVolume('device')).status.capacity).to.equal('32Mi'));
    await expectUndisturbedAndLog('reinstalled');
    expect(await e2e.inPod('database', 'cat /thick/log')).to.equal('upgraded\nuninstalled\nreinstalled');
  });

  it('deletes them afterwards', async () => {
    const volumes = await site.api.list('LocalVolume');
    await e2e.remove('Pod', 'database');
    await site.api.delete('PersistentVolumeClaim', 'thin');
    await e2e.removeClaimedVolumes('thick', 'device');
    await e2e.untilGone('LocalVolume', ...volumes.map(({ metadata }) => metadata.name));
    const remaining = await site.logicalVolumes();
    for (const { status } of volumes) expect(remaining).not.to.include(status.path);
  });
});
