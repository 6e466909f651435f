// Restores of deleted data. Those of snapshots need a thin pool, and so are in test/conformance.
import { rejects } from 'node:assert/strict';
import { expect } from 'chai';
import { stringify } from 'yaml';
import { cliOf, runWithPlugin } from '../lab/cli.ts';
import { backupOf, objectsOf } from '../lab/objects.ts';
import { sideBySide } from '../lab/side-by-side.ts';
import { CLAIMS, patiently, rows, tenantsOf } from '../lab/tenants.ts';
import { eventually, useLab } from '../lab/use-lab.ts';

const ALL = { deleted: {}, replace: true };

describe('a LocalRestore', () => {
  const lab = useLab({ nodes: ['a'], controller: true, per: 'suite' });
  const cli = cliOf(lab);
  const { createClaim, untilGone } = objectsOf(lab);
  const { addPools, tenant } = tenantsOf(lab);
  const alongside = sideBySide();
  before(addPools);

  const hold = ({ where }, finalizers: string[] | null) =>
    lab.api.patch('Pod', 'db-0', { metadata: { finalizers } }, where);

  alongside("is an editor's to apply, keeps each claim's UID and owner, runs once, and can be undone", async () => {
    const db = tenant('applied');
    await db.deployTwice();
    const { uid } = (await lab.api.create('ConfigMap', 'cluster', { metadata: db.where })).metadata;
    const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'cluster', uid, controller: true }];
    await lab.api.patch('PersistentVolumeClaim', 'data-db-0', { metadata: { ownerReferences } }, db.where);
    const identities = async () => {
      const claims = await Promise.all(CLAIMS.map((name) => db.get('PersistentVolumeClaim', name)));
      return claims.map(({ metadata, spec }) => [metadata.uid, metadata.ownerReferences, spec]);
    };
    const [before, pod, editor] = await Promise.all([identities(), db.get('Pod', 'db-0'), db.addEditor()]);
    async function apply(name: string, spec: object) {
      const input = stringify({ apiVersion: 'localvolume.io/v1', kind: 'LocalRestore', metadata: { name }, spec });
      const { code, stderr } = await runWithPlugin('kubectl', ['apply', '-n', 'applied', '-f', '-'], {
        ...editor,
        input,
      });
      expect(code, stderr).to.equal(0);
    }

    await apply('blank', { ...ALL, deleted: { claimNames: null } });
    await db.createRestore('null', { ...ALL, deleted: { claimNames: null } });
    for (const name of ['blank', 'null'])
      expect((await db.untilRestore(name, 'SourceAmbiguous')).message).to.contain('claimNames is blank');
    await apply('back', { ...ALL, planOnly: true });
    expect((await db.untilRestore('back', 'Planned')).status).to.deep.include({ phase: 'Planned', pods: ['db-0'] });
    expect([await db.read(), (await db.get('Pod', 'db-0')).metadata.uid]).to.eql([rows('new'), pod.metadata.uid]);
    await apply('back', ALL);
    const done = await db.untilRestore('back', 'Restored');
    await db.untilScheduled();
    expect([await db.read(), await identities()]).to.eql([rows('old'), before]);
    expect((await db.get('Pod', 'db-0')).metadata.uid).not.to.equal(pod.metadata.uid);
    await rejects(lab.api.patch('LocalRestore', 'back', { spec: { replace: false } }, db.where), /another name/);

    const recordNames = done.status.claims.map(({ replacedRecord }) => replacedRecord);
    await apply('undo', { deleted: { recordNames }, replace: true });
    await db.untilRestore('undo', 'Restored');
    expect([await db.read(), await identities()]).to.eql([rows('new'), before]);

    const { stdout } = await cli.ok(db.undelete('--all', '--replace'));
    expect(stdout).to.match(/Nothing changed.*other records of claim applied\/data-db-0.*: Replaced /s);

    // GitOps brings the manifest back, and a backup tool the whole object.
    for (const bringBack of [() => apply('back', ALL), () => lab.api.apply(backupOf(done))]) {
      await lab.api.delete('LocalRestore', 'back', db.where);
      await untilGone('LocalRestore', 'back', db.where);
      await bringBack();
      const { status, message } = await db.untilRestore('back', 'AlreadyRestored');
      expect(status).not.to.have.property('startTime');
      expect(message).to.contain('has run before');
    }
    expect(await db.read()).to.eql(rows('new'));
  });

  alongside("gives a namespace's editor the plugin, and shows nothing of another", async () => {
    const [db, other] = [tenant('own'), tenant('stranger')];
    const [foreign] = await Promise.all([other.deletedClaim('secret-plans'), db.deployTwice()]);
    const editor = await db.addEditor();
    const run = (code: number, line: string) => cli.exiting(code, [...line.split(' '), '-n', 'own'], editor);
    const results = await Promise.all([
      run(0, 'status'),
      run(0, 'explain pod/db-0'),
      run(0, 'undelete'),
      run(1, `undelete ${foreign} --yes`),
      run(1, 'restore absent --yes'),
      run(0, 'snapshot pod/db-0 --dry-run'),
    ]);
    const [status, explained, listed, stolen, missing, snapshot] = results.map(({ stdout, stderr }) => stdout + stderr);
    expect(status).to.match(/^Claims: +2 Bound/m);
    expect(explained).to.contain('own/wal-db-0');
    expect(listed).to.match(/^own +pvc\/data-db-0 /m);
    expect(stolen).to.contain(`Namespace own has no record ${foreign}`);
    expect(missing).to.contain('no LocalSnapshot absent');
    expect(snapshot).to.contain('data-db-0');
    expect(JSON.stringify(results)).not.to.match(/stranger|secret-plans|orbidden/);
    expect(await lab.api.list('LocalRestore', db.where), 'what has only planned is cleared away').to.eql([]);

    await run(0, 'undelete --all --replace --yes');
    expect(await db.read()).to.eql(rows('old'));
  });

  alongside("gives a new namespace none of its predecessor's data, until an administrator does", async () => {
    const db = tenant('reused');
    const record = await db.deletedClaim('data');
    await lab.kubectl(['delete', 'namespace', 'reused', '--timeout=90s']);
    await db.create();
    for (const [name, deleted] of Object.entries({
      all: {},
      claim: { claimNames: ['data'] },
      record: { recordNames: [record] },
    })) {
      await db.createRestore(name, { deleted, planOnly: true });
      expect((await db.untilRestore(name, 'SourceNotFound')).status.deleted).to.eql([]);
    }
    const { uid } = (await lab.api.get('Namespace', 'reused')).metadata;
    await lab.kubectl(['annotate', 'leakedvolume', record, `localvolume.io/restore-to=${uid}`]);
    await db.createRestore('given', { deleted: {} });
    await db.untilRestore('given', 'Restored');
  });

  alongside('takes nothing away when a quota refuses the data', async () => {
    const db = tenant('bounded');
    const record = await db.deletedClaim('data', { size: '200Mi' });
    const hard = { 'requests.storage': '150Mi' };
    await lab.api.create('ResourceQuota', 'storage', { metadata: db.where, spec: { hard } });
    await eventually(async () => expect((await db.get('ResourceQuota', 'storage')).status.used).to.be.an('object'));
    await db.createRestore('gone', { deleted: {} });
    expect((await db.untilRestore('gone', 'ClaimRefused')).message).to.contain('exceeded quota');

    await createClaim('data', { storageClassName: 'lvm' }, db.where);
    const present = await db.volumeOf('data');
    await db.createRestore('larger', { deleted: { recordNames: [record] }, replace: true });
    expect((await db.untilRestore('larger', 'ClaimRefused')).message).to.match(/must ask for 200Mi.*exceeded quota/);
    expect((await db.volumeOf('data')).spec.volumeID).to.equal(present.spec.volumeID);
    expect((await lab.api.get('LeakedVolume', record)).spec).to.include({ deletionPolicy: 'Retain' });

    await lab.api.patch('ResourceQuota', 'storage', { spec: { hard: { 'requests.storage': '200Mi' } } }, db.where);
    await eventually(async () =>
      expect((await db.get('ResourceQuota', 'storage')).status.hard).to.eql({ 'requests.storage': '200Mi' }),
    );
    await cli.ok(db.undelete(record, '--replace'));
    await eventually(async () =>
      expect((await db.get('PersistentVolumeClaim', 'data')).status.capacity.storage).to.equal('200Mi'),
    );
  });

  alongside('has a second one wait, and leaves the present data when it is called off or times out', async () => {
    const db = tenant('held');
    await db.deployTwice();
    await hold(db, ['example.com/hold']);
    await db.createRestore('first', ALL);
    await db.untilRestore('first', 'StoppingPods');
    await db.createRestore('second', { ...ALL, switchTimeout: '2s' });
    expect((await db.untilRestore('second', 'ClaimBusy')).message).to.contain('LocalRestore first');
    expect((await cli.run(['explain', 'pvc/data-db-0', '-n', 'held'])).stdout).to.match(/Restore +held\/first/);

    await lab.api.delete('LocalRestore', 'first', db.where);
    expect((await db.untilRestore('second', 'SwitchTimedOut')).message).to.contain('Waiting for pod db-0 to stop');
    await hold(db, null);
    expect(await db.read()).to.eql(rows('new'));
    for (const { spec } of await db.untilRecords(2)) expect(spec).not.to.have.property('purgeAfter');
  });

  alongside('is not held up by a pod that is pinned to its node, and so is made again at once', async () => {
    const db = tenant('pinned', 'lvm');
    await db.deploy(undefined, '8Mi');
    const { volumeID } = (await db.volumeOf('data-db-0')).spec;
    await db.volumeOf('wal-db-0');
    await db.destroy();
    await db.deploy(undefined, '8Mi', { nodeName: 'a' });
    await Promise.all(CLAIMS.map(db.volumeOf));
    await db.createRestore('back', ALL);
    await db.untilRestore('back', 'Restored');
    expect((await db.volumeOf('data-db-0')).spec.volumeID).to.equal(volumeID);
  });

  alongside('goes on when the plugin is interrupted, whose next run only follows it', async () => {
    const db = tenant('interrupted');
    await db.deployTwice();
    await hold(db, ['example.com/hold']);
    const command = db.undelete('--all', '--replace');
    expect((await cli.exiting(3, [...command, '--timeout', '4s'])).stderr).to.contain('pod db-0 to stop');
    await hold(db, null);
    await eventually(async () => expect(await db.read()).to.eql(rows('old')), patiently);
    expect((await cli.ok(command)).stderr).to.contain('only follows it');
    expect(await lab.api.list('LocalRestore', db.where)).to.have.length(1);
    expect(await cli.json(command)).to.deep.include({ steps: [] });
  });

  it('is refused by the API server without exactly one source', async () => {
    for (const spec of [{ replace: true }, { groupName: 'a', snapshotNames: ['b'] }])
      await rejects(lab.api.create('LocalRestore', 'typo', { spec }), /set exactly one of/);
  });
});
