import { expect } from 'chai';
import { claimsOf } from '../lab/claims.ts';
import { condition } from '../lab/objects.ts';
import { eventually, Gi, Mi, useLab } from '../lab/use-lab.ts';

describe('growth by editing the claim', () => {
  const lab = useLab({ nodes: ['a'], controller: true, pool: true, per: 'suite' });
  const { createClass, provision, volume, lvOf, until, untilEvent, untilReason } = claimsOf(lab);
  const request = (name, storage) =>
    lab.api.patch('PersistentVolumeClaim', name, { spec: { resources: { requests: { storage } } } });
  const untilClaim = (name, check) => until('PersistentVolumeClaim', name, check);
  const untilHandedOver = (name, storage) =>
    untilClaim(name, ({ status }) =>
      expect(status).to.deep.include({
        allocatedResources: { storage },
        allocatedResourceStatuses: { storage: 'NodeResizePending' },
      }),
    );

  before(() => createClass('now', { volumeBindingMode: 'Immediate' }));

  it('grows the LV and the PV, and leaves the filesystem to the kubelet, each time', async () => {
    const made = await provision('files', 'now');
    for (const size of [200, 300]) {
      const storage = `${size}Mi`;
      await request('files', storage);
      const claim = await untilHandedOver('files', storage);
      expect(condition(claim, 'FileSystemResizePending').status).to.equal('True');
      expect(claim.status.capacity.storage).to.equal(`${size - 100}Mi`);
      expect((await lvOf(made))?.sizeBytes).to.equal(size * Mi);

      // What the kubelet writes once it has grown the filesystem.
      await lab.api.patchStatus('PersistentVolumeClaim', 'files', {
        capacity: { storage },
        allocatedResourceStatuses: null,
        conditions: null,
      });
      const pv = await until('PersistentVolume', made.metadata.name, ({ metadata }) =>
        expect(metadata.annotations).not.to.have.property('volume.alpha.kubernetes.io/pre-resize-capacity'),
      );
      expect(pv.spec.capacity.storage).to.equal(storage);
    }
  });

  it('finishes a Block claim without the kubelet, at the rounded size', async () => {
    await provision('raw', 'now', { volumeMode: 'Block' });
    await request('raw', '201Mi');
    const claim = await untilClaim('raw', ({ status }) => expect(status.capacity.storage).to.equal('204Mi'));
    expect(claim.status).not.to.have.any.keys('conditions', 'allocatedResourceStatuses');
  });

  it('says when a request cannot fit, and lets it be lowered again', async () => {
    const made = await provision('greedy', 'now');
    await request('greedy', '1Ti');
    await untilEvent('greedy', 'VolumeResizeFailed', /cannot grow to 1Ti/);
    await untilClaim('greedy', (claim) =>
      expect(condition(claim, 'ControllerResizeError')?.message).to.contain('ask for less'),
    );
    expect((await volume(made.metadata.name)).status).to.include({ phase: 'Ready', capacity: '100Mi' });

    await request('greedy', '120Mi');
    await untilHandedOver('greedy', '120Mi');
    await untilClaim('greedy', (claim) => expect(condition(claim, 'ControllerResizeError')).to.equal(undefined));
    expect((await lvOf(made))?.sizeBytes).to.equal(120 * Mi);
  });

  it('goes on by itself when room is freed', async () => {
    const [made] = await Promise.all([provision('patient', 'now'), provision('hog', 'now', { size: '6Gi' })]);
    await request('patient', '5Gi');
    await untilReason(made.metadata.name, 'GrowthFailed');
    await lab.api.delete('PersistentVolumeClaim', 'hog');
    await untilHandedOver('patient', '5Gi');
  });

  it('finishes after the agent and the controller die between lvextend and the PV update', async () => {
    const { agent, faults } = lab.node('a');
    const made = await provision('crashing', 'now');
    await faults.inject('lvextend', 'kill-after', { once: true });
    await request('crashing', '1Gi');
    await eventually(() => expect(agent.running).to.equal(false));
    expect((await lvOf(made))?.sizeBytes).to.equal(Gi);
    expect((await lab.api.get('PersistentVolume', made.metadata.name)).spec.capacity.storage).to.equal('100Mi');

    await Promise.all([lab.controller.restart(), agent.start()]);
    await untilHandedOver('crashing', '1Gi');
    expect((await lvOf(made))?.sizeBytes).to.equal(Gi);
  });
});
