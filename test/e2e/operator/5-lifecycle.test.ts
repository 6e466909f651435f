import { expect } from 'chai';
import { namespace } from '../../lab/installation.ts';
import * as e2e from '../support/use-site.ts';

const { site, until } = e2e;

describe('uninstall, power cut and reinstall', () => {
  e2e.useSite(async () => {
    const read = 'cat /thick/log /thin/log; head -n 1 /device';
    const script = `touch /thick/log /thin/log; sync; test ! -s /thick/log || { ${read}; }`;
    await e2e.runPod('database', await e2e.createClaimOfEachKind(), script);
  });

  it('keep the objects and the data of a pod, which comes back with no operator', async () => {
    const identities = await e2e.identities();
    let container = await e2e.containerOf('database');

    async function expectUndisturbedAndLog(step) {
      expect([await e2e.identities(), await e2e.containerOf('database')]).to.eql([identities, container]);
      const log = `echo ${step} | tee -a /thick/log /thin/log >/device; sync /thick/log /thin/log /device`;
      await e2e.inPod('database', log);
    }

    await site.uninstall();
    await expectUndisturbedAndLog('uninstalled');

    await site.vm.powerCut();
    await site.vm.boot();
    await until(async () => expect(await e2e.containerOf('database')).not.to.equal(container));
    expect((await e2e.outputOf('database')).split('\n')).to.eql(Array(3).fill('uninstalled'));
    expect(await site.api.list('Pod', { namespace })).to.eql([]);
    container = await e2e.containerOf('database');

    await site.install();
    await site.api.patch('LocalVolume', 'device', { spec: { size: '32Mi' } });
    await until(async () => expect((await e2e.getVolume('device')).status.capacity).to.equal('32Mi'));
    await expectUndisturbedAndLog('reinstalled');
    expect(await e2e.inPod('database', 'cat /thick/log')).to.equal('uninstalled\nreinstalled');
  });
});
