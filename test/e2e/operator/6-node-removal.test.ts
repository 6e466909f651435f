import { expect } from 'chai';
import { join } from 'node:path';
import { namespace } from '../../lab/installation.ts';
import { Program } from '../../lab/program.ts';
import * as e2e from '../support/use-site.ts';

const { site, until, NODE, NODE_GRACE } = e2e;

describe('a node that is killed and deleted', () => {
  let doomed;
  let kept;
  let standby: Program;

  e2e.useSite(async () => {
    await e2e.createVolume('doomed');
    await e2e.createVolume('kept');
    [doomed, kept] = [await e2e.untilReady('doomed'), await e2e.untilReady('kept')];

    // The controller's pods die with the only node, so this process is the replica that another node would run.
    const credentials = await site.cluster.serviceAccountCredentials(namespace, 'localvolume-controller');
    standby = new Program(site.cluster, {
      name: 'standby controller',
      logFile: join(site.cluster.directory, 'standby.log'),
      args: ['controller', '--node-grace', NODE_GRACE],
      credentials: () => credentials,
    });
    await standby.start();
  });

  afterEach(function () {
    if (this.currentTest?.state === 'failed') console.log(standby.log());
  });

  after(() => standby?.kill());

  it('has its deleted volume swept and recorded, and the other kept, and finishes the deletion when it is back', async () => {
    await site.vm.powerCut();
    await site.api.delete('Node', NODE);
    await e2e.remove('LocalVolume', 'doomed');

    const records = await site.api.list('LeakedVolume');
    expect(records).to.have.length(1);
    expect(records[0].spec).to.include({ reason: 'NodeRemoved', nodeName: NODE, volumeID: doomed.spec.volumeID });
    await e2e.untilGone('PersistentVolume', 'doomed');
    await until(async () => {
      expect((await e2e.getVolume('kept')).status.phase).to.equal('Orphaned');
      expect((await standby.metrics()).value('localvolume_leaked_volumes', { reason: 'NodeRemoved' })).to.equal(1);
    });

    await site.vm.boot();
    expect(await site.logicalVolumes()).to.include(doomed.status.path);

    await until(async () => expect(await site.api.list('LeakedVolume')).to.eql([]));
    expect(await site.logicalVolumes())
      .to.include(kept.status.path)
      .and.not.include(doomed.status.path);
    expect((await e2e.untilReady('kept')).status.phase).to.equal('Ready');
  });
});
