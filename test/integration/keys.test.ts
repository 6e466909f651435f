// No volume is opened here, so the tests write the fingerprints. That the agent does is shown in test/conformance.
import { expect } from 'chai';
import { fingerprintOf } from '../../src/api/key-fingerprint.ts';
import type { Json } from '../lab/api.ts';
import { claimsOf } from '../lab/claims.ts';
import { cliOf } from '../lab/cli.ts';
import { encryptedBy } from '../lab/csi.ts';
import { sideBySide } from '../lab/side-by-side.ts';
import { eventually, useLab } from '../lab/use-lab.ts';

const BACKED_UP = { 'localvolume.io/key-is-backed-up': 'true' };

describe('the keys of encrypted data', () => {
  const lab = useLab({ nodes: { a: { agent: false } }, controller: true, per: 'suite' });
  const { createClass, createClaim, volumeOf, volumesNaming, until, untilBound, untilRefused, leaks } = claimsOf(lab);
  const cli = cliOf(lab);
  const alongside = sideBySide();

  const addClass = (name: string, parameters: Json = {}, fields: Json = {}) =>
    createClass(name, {
      volumeBindingMode: 'Immediate',
      parameters: { publish: 'CSI', ...encryptedBy('key'), ...parameters },
      ...fields,
    });
  const addNamespace = (name: string) => lab.api.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
  const putSecret = (namespace: string, name: string, stringData: Json) =>
    lab.api.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name }, stringData });
  const problemsOf = async (secret: string) => {
    const { attention } = JSON.parse((await cli.run(['status', '-o', 'json'])).stdout);
    return attention.filter(({ message }) => message.includes(`Secret ${secret} `));
  };
  const reasonsOf = async (secret: string) => (await problemsOf(secret)).map(({ reason }) => reason);

  /** Makes a namespace with the claim `data` and its Secret `key`, and returns the claim's volume. */
  async function tenant(namespace: string, { opened = true, storageClassName = 'vouched' } = {}) {
    await addNamespace(namespace);
    await putSecret(namespace, 'key', { passphrase: 'sesame' });
    await createClaim('data', { storageClassName }, { namespace });
    const volume = await volumeOf('data', { namespace });
    const keyFingerprint = await fingerprintOf('sesame', 'salt');
    if (opened) await lab.api.patchStatus('LocalVolume', volume.metadata.name, { keyFingerprint });
    return volume;
  }

  const untilRecorded = ({ spec }: Json) =>
    eventually(async () => {
      expect((await lab.api.list('LocalVolume')).map((each) => each.spec.volumeID)).not.to.include(spec.volumeID);
      return (await leaks()).find((leak) => leak.spec.volumeID === spec.volumeID) ?? expect.fail('no record');
    });

  before(async () => {
    await lab.addPool('default', { lvm: { volumeGroup: 'data' }, deletionDelay: '24h' });
    await lab.addPool('prompt', { lvm: { volumeGroup: 'data' } });
    await lab.node('a').agent.start({ flags: ['--csi-endpoint', `unix://${lab.directory}/csi.sock`] });
    await addClass('vouched', {}, { metadata: { annotations: BACKED_UP } });
    await addNamespace('keys');
  });

  alongside('provisions nothing that would outlive its key, until the class says that it is backed up', async () => {
    await Promise.all([
      addClass('delayed'),
      addClass('retained', { poolName: 'prompt' }, { reclaimPolicy: 'Retain' }),
      addClass('prompt', { poolName: 'prompt' }),
      addClass('apart', { 'csi.storage.k8s.io/node-stage-secret-namespace': 'keys' }),
    ]);
    for (const name of ['delayed', 'retained', 'prompt', 'apart']) await createClaim(name, { storageClassName: name });
    await untilRefused('delayed', /deletionDelay of pool default .* localvolume.io\/key-is-backed-up=true/);
    await untilRefused('retained', /the policy Retain keeps data that nothing can open/);
    await Promise.all([untilBound('prompt'), untilBound('apart')]);
    expect([await volumesNaming('delayed'), await volumesNaming('retained')]).to.eql([[], []]);
    await lab.api.patch('StorageClass', 'delayed', { metadata: { annotations: BACKED_UP } });
    await untilBound('delayed');
  });

  alongside('lists a volume that would outlive its key, and points it at another Secret', async () => {
    await addClass('earlier', {}, { metadata: { annotations: BACKED_UP } });
    const { metadata, spec } = await tenant('keyed-shop', { storageClassName: 'earlier' });
    expect(await reasonsOf('keyed-shop/key')).to.eql([]);
    await lab.kubectl(['annotate', 'storageclass', 'earlier', 'localvolume.io/key-is-backed-up-']);
    const [problem] = await problemsOf('keyed-shop/key');
    expect([problem.reason, problem.message]).to.match(/^KeyNotBackedUp,.*claim keyed-shop\/data/);

    const point = ['point-key', 'keyed-shop/key', 'keys/keyed-shop', '--yes'];
    expect(await cli.refused(point)).to.contain('Secret keys/keyed-shop does not exist');
    await putSecret('keys', 'keyed-shop', { passphrase: 'another' });
    expect(await cli.refused(point)).to.contain('lacks the passphrase of claim keyed-shop/data');
    await putSecret('keys', 'keyed-shop', { previousPassphrase: 'sesame\n', passphrase: 'another' });
    await cli.paste(`${problem.command.replace('NAMESPACE/NAME', 'keys/keyed-shop')} --yes`);
    await until('PersistentVolume', metadata.name, ({ spec: { csi } }) =>
      expect([csi.nodeStageSecretRef, csi.volumeHandle]).to.eql([
        { namespace: 'keys', name: 'keyed-shop' },
        spec.volumeID,
      ]),
    );
    expect([await reasonsOf('keyed-shop/key'), await reasonsOf('keys/keyed-shop')]).to.eql([[], []]);
  });

  alongside('undeletes a namespace only once a key opens its data, and keeps the data meanwhile', async () => {
    const volume = await tenant('keyed-db');
    await lab.kubectl(['delete', 'namespace', 'keyed-db']);
    await untilRecorded(volume);
    expect(await reasonsOf('keyed-db/key')).to.eql(['KeyMissing']);
    const undelete = ['undelete', '--all', '-n', 'keyed-db', '--yes'];
    expect(await cli.refused(undelete)).to.match(
      /No key opens .*claim keyed-db\/data.*: Secret keyed-db\/key does not exist/,
    );
    expect((await untilRecorded(volume)).spec).not.to.have.property('purgeAfter');

    // A chart that is applied again makes a new random key under the old name.
    await putSecret('keyed-db', 'key', { passphrase: 'made anew' });
    expect(await reasonsOf('keyed-db/key')).to.eql(['KeyMismatch']);
    expect(await cli.refused(undelete)).to.contain('has another passphrase');

    await putSecret('keys', 'keyed-db', { passphrase: 'sesame' });
    await cli.ok(['point-key', 'keyed-db/key', 'keys/keyed-db', '--yes']);
    expect((await cli.ok(undelete)).stdout).to.contain('Claim keyed-db/data has the data');
    const { spec } = await volumeOf('data', { namespace: 'keyed-db' });
    expect([spec.volumeID, spec.encryption.secretRef.namespace]).to.eql([volume.spec.volumeID, 'keys']);
  });

  alongside('brings back data without a fingerprint, and says that its key is unproven', async () => {
    const volume = await tenant('keyed-old', { opened: false });
    await lab.api.delete('PersistentVolumeClaim', 'data', { namespace: 'keyed-old' });
    await untilRecorded(volume);
    const { stdout } = await cli.exiting(2, ['undelete', 'pvc/data', '-n', 'keyed-old', '--yes']);
    expect(stdout).to.contain('Only a pod can show whether its key opens');
    expect((await volumeOf('data', { namespace: 'keyed-old' })).spec.volumeID).to.equal(volume.spec.volumeID);
  });

  alongside('reports no success when it recovers data whose Secret is gone', async () => {
    const volume = await tenant('keyed-lost');
    await lab.kubectl(['delete', 'pvc/data', 'secret/key', '-n', 'keyed-lost']);
    const { metadata } = await untilRecorded(volume);
    expect(await cli.refused(['leaks', 'recover', metadata.name, '--yes'])).to.contain('keyed-lost/key does not exist');
  });

  alongside('abandons no volume for a kept source whose passphrase the Secret no longer has', async () => {
    const namespace = 'keyed-moved';
    const source = await tenant(namespace);
    await lab.api.delete('PersistentVolumeClaim', 'data', { namespace });
    const { metadata } = await untilRecorded(source);
    // The record stands in for what a move has left behind, whose volume has had its passphrase changed since.
    const { publish, encryption } = source.spec;
    const place = { nodeName: 'gone', volumeID: 'elsewhere:key' };
    const spec = { ...place, size: '100Mi', publish, encryption, claimRef: { namespace, name: 'data' } };
    const { uid } = (await lab.api.create('LocalVolume', 'moved', { spec })).metadata;
    await lab.api.patch('LeakedVolume', metadata.name, { spec: { successor: { name: 'moved', uid } } });
    await putSecret(namespace, 'key', { passphrase: 'changed since' });

    const abandon = ['abandon', 'moved', '--use-kept-source', '--yes'];
    await eventually(async () =>
      expect(await cli.refused(abandon)).to.contain(`No key opens LeakedVolume ${metadata.name}`),
    );
    expect((await lab.api.get('LocalVolume', 'moved')).metadata).not.to.have.property('deletionTimestamp');
  });

  alongside('names what is wrong with the arguments of point-key', async () => {
    await putSecret('keys', 'unused', { passphrase: 'sesame' });
    expect(await cli.refused(['point-key', 'key', 'keys/unused'])).to.contain("a Secret's namespace and name");
    expect(await cli.refused(['point-key', 'no/key', 'keys/unused'])).to.contain('names Secret no/key');
  });

  it('restores no snapshot whose passphrase the Secret no longer has', async () => {
    const where = { namespace: 'keyed-night' };
    await tenant(where.namespace);
    // A thick pool takes no snapshot, so the test writes the status of one, and neither role may correct that.
    const proxy = await lab.startProxy();
    proxy.beforeWrite = ({ path }) => (path.includes('/localsnapshots') ? 409 : undefined);
    await Promise.all([lab.controller.restart({ proxy }), lab.node('a').agent.stop()]);
    const spec = { claimName: 'data', nodeName: 'a', poolName: 'default', volumeID: 'pool:nightly' };
    await lab.api.create('LocalSnapshot', 'nightly', { metadata: where, spec });
    const ready = { type: 'Ready', status: 'True', reason: 'Available', message: '' };
    const conditions = [{ ...ready, lastTransitionTime: new Date().toISOString() }];
    const keyFingerprint = await fingerprintOf('an earlier one', 'salt');
    await lab.api.patchStatus(
      'LocalSnapshot',
      'nightly',
      { capacity: '100Mi', encrypted: true, keyFingerprint, conditions },
      where,
    );

    const refusal = await cli.refused(['restore', 'nightly', '-n', where.namespace, '--yes']);
    expect(refusal).to.contain('No key opens snapshot keyed-night/nightly');
    expect([await lab.api.list('LocalReplica'), await lab.api.list('LocalRestore', where)]).to.eql([[], []]);
  });
});
