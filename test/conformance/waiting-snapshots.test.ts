import { expect } from 'chai';
import type { Json } from '../lab/api.ts';
import { claimsOf } from '../lab/claims.ts';
import { cliOf } from '../lab/cli.ts';
import { condition } from '../lab/objects.ts';
import { until, useGuest } from './use-guest.ts';

describe('snapshots and clones of thin volumes', () => {
  const guest = useGuest();
  const { lab, sh } = guest;
  const { createClaim, volumesNaming, untilRefused } = claimsOf(lab);
  const ofSnapshot = (name: string) => ({ dataSourceRef: { apiGroup: 'localvolume.io', kind: 'LocalSnapshot', name } });
  const ofClaim = (name: string) => ({ dataSourceRef: { kind: 'PersistentVolumeClaim', name } });
  const snapshot = (name: string, spec: Json) => lab.api.create('LocalSnapshot', name, { spec });
  const overcommit = (overcommitPercent: number) =>
    lab.api.patch('LocalPool', 'default', { spec: { lvm: { thin: { overcommitPercent } } } });
  const untilReason = (name: string, reason: string, kind = 'LocalSnapshot') =>
    until(async () => {
      const ready = condition(await lab.api.get(kind, name), 'Ready');
      expect(ready?.reason, ready?.message).to.equal(reason);
      return ready.message;
    });

  it('fit a claim of the size that their source asked for', async () => {
    await guest.claim('odd', 'thin', { size: '70Mi' });
    await snapshot('odd', { claimName: 'odd' });
    const copies = await Promise.all([
      guest.claim('restored', 'thin', { size: '70Mi', ...ofSnapshot('odd') }),
      guest.claim('cloned', 'thin', { size: '70Mi', ...ofClaim('odd') }),
    ]);
    expect(copies.map(({ pv }) => pv.spec.capacity.storage)).to.eql(['72Mi', '72Mi']);
    await createClaim('short', { storageClassName: 'thin', size: '68Mi', ...ofSnapshot('odd') });
    await untilRefused('short', /holds 72Mi/);
  });

  it('are taken as a group without a warning', async () => {
    const group = { name: 'pair', size: 2 };
    await Promise.all(['left', 'right'].map((name) => guest.claim(name, 'thin', { volumeMode: 'Block' })));
    await snapshot('pair-left', { claimName: 'left', group });
    await until(async () => expect((await lab.api.get('LocalSnapshot', 'pair-left')).status).to.be.an('object'));
    await snapshot('pair-right', { claimName: 'right', group });
    for (const name of ['pair-left', 'pair-right']) await untilReason(name, 'Available');
    const warnings = (await lab.api.list('Event')).filter(
      ({ type, involvedObject }) => type === 'Warning' && involvedObject.name.startsWith('pair-'),
    );
    expect(warnings.map(({ message }) => message)).to.eql([]);
  });

  it("are never taken of the next tenant's data", async () => {
    const block = { volumeMode: 'Block' };
    const { pv } = await guest.claim('given', 'thin', block);
    await guest.claim('steady', 'thin', block);
    await lab.api.patch('PersistentVolume', pv.metadata.name, { spec: { persistentVolumeReclaimPolicy: 'Retain' } });
    await guest.claim('large', 'thin', { ...block, size: '20Gi' });
    await overcommit(100);
    const claimsBySnapshot = { stale: 'given', patient: 'steady' };
    for (const [name, claimName] of Object.entries(claimsBySnapshot)) await snapshot(name, { claimName });
    for (const name of Object.keys(claimsBySnapshot)) await untilReason(name, 'NoRoom');
    await createClaim('peek', { storageClassName: 'thin', size: '32Mi', ...block, ...ofClaim('given') });
    const clone = await until(async () => (await volumesNaming('peek'))[0] ?? expect.fail('no clone yet'));
    await untilReason(clone.metadata.name, 'NoRoom', 'LocalVolume');

    await lab.kubectl(['delete', 'pvc', 'given']);
    await lab.api.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'next' } });
    const spec = { storageClassName: 'thin', size: '32Mi', volumeName: pv.metadata.name, ...block };
    await createClaim('taken', spec, { namespace: 'next' });
    await cliOf(lab).ok(['rebind', pv.metadata.name, 'pvc/taken', '-n', 'next', '--yes']);
    await overcommit(1000);

    await untilReason('patient', 'Available');
    expect(await untilReason('stale', 'NotTaken')).to.contain('given to another claim');
    expect(await untilReason(clone.metadata.name, 'SourceNotReady', 'LocalVolume')).to.contain('another namespace');
    expect(await sh('lvs --noheadings --options lv_tags')).not.to.match(
      new RegExp(`name=(stale|${clone.metadata.name})\\b`),
    );
  });
});
