import { expect } from 'chai';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { cliOf } from '../lab/cli.ts';
import { objectsOf } from '../lab/objects.ts';
import { run } from '../lab/process.ts';
import { eventually, Gi, useLab } from '../lab/use-lab.ts';

const ESCAPE = '\u001b[';

describe('kubectl localvolume', () => {
  const lab = useLab({ nodes: ['a', 'b'], controller: { leaderElect: true }, pool: true, per: 'suite' });
  const { volume, createVolume, readyVolume, boundVolume, createClaim, logicalVolumes } = objectsOf(lab);
  const { until, untilPhase, untilReason, untilGone, untilBound } = objectsOf(lab);
  const cli = cliOf(lab);

  const leakOf = (name) =>
    eventually(async () => {
      const leak = (await lab.api.list('LeakedVolume')).find(({ spec }) => spec.formerOwner.name === name);
      expect(leak, `a record of ${name}`).to.be.an('object');
      return leak;
    });

  async function retained(name, spec = {}) {
    await readyVolume(name, { deletionPolicy: 'Retain', ...spec });
    await lab.api.delete('LocalVolume', name);
    await untilGone('LocalVolume', name);
    return (await leakOf(name)).metadata.name;
  }

  /** Checks the diagnosis, then runs the commands of one remedy as they were printed. */
  async function mend(target, reason, remedy = 0) {
    const { fault } = (await cli.json(['explain', target], 2)).chains[0];
    expect(fault.reason, fault.message).to.equal(reason);
    for (const line of fault.remedies[remedy].commands) {
      await cli.paste(line.startsWith('kubectl localvolume') ? `${line} --yes` : line);
    }
    return fault;
  }

  /** Runs a command with --dry-run, through a proxy that would see any write. */
  async function dryRun(args) {
    const proxy = await lab.startProxy();
    const token = lab.cluster.adminToken;
    await cli.ok([...args, '--dry-run', '--kubeconfig', lab.cluster.writeKubeconfig({ token }, proxy.url)]);
    expect([...new Set(proxy.requests.map(({ method }) => method))]).to.deep.equal(['GET']);
  }

  const podSpec = (claimName) => ({
    containers: [{ name: 'main', image: 'none' }],
    volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }],
  });

  it('shows a sound cluster, in colour only on a terminal', async () => {
    await boundVolume('sound', { size: '1Gi' });
    await until('LocalNode', 'a', ({ status }) => expect(status.pools[0].free).to.equal('9Gi'));
    const { stdout } = await cli.ok(['status']);
    expect(stdout).to.match(/^a +default +Healthy +█{2}░{18} +10% +9Gi +10Gi +1$/m);
    expect(stdout)
      .to.match(/Volumes: +1 Ready/)
      .and.contain('Nothing needs attention.')
      .and.not.contain(ESCAPE);
    expect((await cli.inTerminal('kubectl localvolume status')).stdout).to.contain(`${ESCAPE}32mHealthy`);
    expect(parse((await cli.ok(['status', '-o', 'yaml'])).stdout).pools[0]).to.include({
      node: 'a',
      freeBytes: 9 * Gi,
    });
    const { checks } = await cli.json(['doctor']);
    const notOk = checks.filter(({ result }) => result !== 'Ok').map(({ section, name }) => `${section} ${name}`);
    expect(notOk).to.deep.equal(['Node a Mode', 'Node b Mode']);
  });

  it('explains a sound claim, and plans a drain, without a look at the volumes of another node', async () => {
    await Promise.all([boundVolume('near'), boundVolume('far-away', { nodeName: 'b' })]);
    await retained('far-and-gone', { nodeName: 'b' });
    const proxy = await lab.startProxy();
    const watched = ['--kubeconfig', lab.cluster.writeKubeconfig({ token: lab.cluster.adminToken }, proxy.url)];
    await cli.ok(['explain', 'pvc/near', ...watched]);
    expect(await cli.refused(['drain', 'a', '--dry-run', ...watched])).to.contain('takes no part in moves');
    const far = proxy.requests.filter(({ answer }) => /far-a|"(name|holderIdentity)":"b"/.test(answer));
    expect(far.map(({ path }) => path).filter((path) => !path.endsWith('/localpools'))).to.eql([]);
    await cli.ok(['leaks', 'purge', (await leakOf('far-and-gone')).metadata.name, '--yes']);
    for (const name of ['near', 'far-away']) {
      await Promise.all(['PersistentVolumeClaim', 'LocalVolume'].map((kind) => lab.api.delete(kind, name)));
      await untilGone('LocalVolume', name);
    }
  });

  it('chooses the cluster and the namespace as kubectl does', async () => {
    const config = parse(readFileSync(lab.cluster.kubeconfig, 'utf8'));
    const write = (name, fields) => {
      writeFileSync(join(lab.directory, name), JSON.stringify({ ...config, ...fields }));
      return join(lab.directory, name);
    };
    const elsewhere = { name: 'elsewhere', context: { cluster: 'lab', user: 'lab', namespace: 'other' } };
    const second = write('second', { contexts: [elsewhere], 'current-context': 'elsewhere' });
    const merged = { env: { KUBECONFIG: [join(lab.directory, 'absent'), lab.cluster.kubeconfig, second].join(':') } };
    await boundVolume('found');
    const explain = ['explain', 'pvc/found'];
    const [first, context, flag, namespace, absent] = await Promise.all([
      cli.ok(explain, merged),
      cli.refused([...explain, '--context', 'elsewhere'], merged),
      cli.refused([...explain, '--kubeconfig', second]),
      cli.ok([...explain, '--kubeconfig', second, '-n', 'default']),
      cli.refused(explain, { env: { KUBECONFIG: join(lab.directory, 'absent') } }),
    ]);
    for (const { stdout } of [first, namespace]) expect(stdout).to.contain('Nothing is broken.');
    for (const error of [context, flag]) expect(error).to.contain('no claim found in namespace other');
    expect(absent).to.match(/no cluster is configured in .*absent/);
  });

  it('lists stuck claims and failed growth at once, by namespace and claim', async () => {
    const immediate = { provisioner: 'localvolume.io', allowVolumeExpansion: true };
    await lab.api.create('StorageClass', 'immediate', immediate);
    await createClaim('growing', { storageClassName: 'immediate' });
    const { volumeName } = (await untilBound('growing')).spec;
    await lab.api.patch('PersistentVolumeClaim', 'growing', { spec: { resources: { requests: { storage: '1Ti' } } } });
    await createClaim('too-big', { storageClassName: 'immediate', size: '1Ti' });
    await createClaim('mistyped', { storageClassName: 'imediate' });
    await lab.api.create('LocalSnapshot', 'thick', { spec: { claimName: 'growing' } });
    await untilReason(volumeName, 'GrowthFailed');
    await untilReason('thick', 'Unsupported', 'Ready', 'LocalSnapshot');

    const [status, claim, snapshot, restore] = await Promise.all([
      cli.exiting(2, ['status']),
      cli.exiting(2, ['explain', 'pvc/growing']),
      cli.exiting(2, ['explain', 'lsnap/thick']),
      cli.refused(['restore', 'thick', '--yes']),
    ]);
    expect(status.stdout)
      .to.match(/Claims: +2 Pending/)
      .and.contain(`claim default/growing (lvol/${volumeName}): GrowthFailed`)
      .and.match(/claim default\/too-big: ClaimPending\s+No room in pool default/)
      .and.match(/claim default\/mistyped: ClaimPending\s+.*StorageClass imediate does not exist/)
      .and.contain('snapshot default/thick: Unsupported');
    expect(claim.stdout).to.match(/default\/growing +Bound, 100Mi, asks for 1Ti/);
    expect(snapshot.stdout).to.match(/BROKEN +Snapshot +default\/thick +Pending, of claim growing/);
    expect(restore).to.match(/snapshot default\/thick is not ready: .*need a thin pool/);

    await lab.api.delete('LocalSnapshot', 'thick');
    for (const name of ['growing', 'too-big', 'mistyped']) await lab.api.delete('PersistentVolumeClaim', name);
    await untilGone('LocalVolume', volumeName);
  });

  it('purges only what is named and confirmed, and only when the operator agrees', async () => {
    const before = await logicalVolumes();
    const record = await retained('junk');
    const [unasked, unnamed, misnamed, dryRun, declined, list] = await Promise.all([
      cli.refused(['leaks', 'purge', record]),
      cli.refused(['leaks', 'purge', '--yes']),
      cli.refused(['leaks', 'purge', record, 'junk', '--yes']),
      cli.json(['leaks', 'purge', '--all', '--dry-run', '--yes']),
      cli.inTerminal(`kubectl localvolume leaks purge ${record}`, '\n'),
      cli.ok(['leaks', '--node', 'a']),
    ]);
    expect(unasked).to.contain('pass --yes');
    expect(unnamed).to.contain('either name the records');
    expect(misnamed).to.contain(`on record as ${record}`);
    expect(dryRun).to.deep.include({ dryRun: true, leaks: [record] });
    expect(declined.stdout).to.contain('nothing changed: not confirmed');
    expect(list.stdout).to.match(/a +default +100Mi +Retained +Retain +volume junk +on disk/);
    expect((await leakOf('junk')).spec.deletionPolicy).to.equal('Retain');

    await lab.api.patch('LocalPool', 'default', { spec: { holdDeletion: true } });
    const held = await cli.exiting(3, ['leaks', 'purge', record, '--yes', '--timeout', '1s']);
    expect(held.stderr).to.match(/still waiting after 1s.*holds deletion/);
    expect(await logicalVolumes()).to.have.length(before.length + 1);
    await lab.api.patch('LocalPool', 'default', { spec: { holdDeletion: false } });
    await untilGone('LeakedVolume', record);

    const confirmed = await cli.inTerminal(`kubectl localvolume leaks purge ${await retained('more-junk')}`, 'y\n');
    expect(confirmed.stdout).to.contain('Go ahead? [y/N]').and.contain('Destroyed 1 volume, 100Mi.');
    expect(await logicalVolumes()).to.deep.equal(before);
  });

  it('recovers data for one claim only, and under no name that is taken', async () => {
    const [record] = await Promise.all([retained('unclaimed', { volumeMode: 'Block' }), boundVolume('used')]);
    const recover = ['leaks', 'recover', record, '--yes'];
    const refusals = await Promise.all([cli.refused(recover), cli.refused([...recover, '--name', 'used'])]);
    expect(refusals.join()).to.contain('name one with --claim').and.contain('the name used is taken');
    await dryRun([...recover, '--claim', 'later']);
    await cli.ok([...recover, '--claim', 'later']);
    const { spec } = await lab.api.get('PersistentVolume', 'unclaimed');
    expect([spec.volumeMode, spec.claimRef.name]).to.deep.equal(['Block', 'later']);
    expect(await lab.api.get('LeakedVolume', record)).to.equal(undefined);
  });

  it('recovers a volume with its mount options', async () => {
    await cli.ok([
      'leaks',
      'recover',
      await retained('tuned', { mountOptions: ['noatime'] }),
      '--claim',
      'tuned',
      '--yes',
    ]);
    expect((await lab.api.get('PersistentVolume', 'tuned')).spec.mountOptions).to.deep.equal(['noatime']);
  });

  it('recovers a kept snapshot as a LocalSnapshot', async () => {
    // Thin pools need device-mapper. To its agent, an LV whose owner has a namespace is a snapshot all the same.
    const record = await retained('nightly');
    const { formerOwner, volumeID } = (await leakOf('nightly')).spec;
    const lv = (await lab.node('a').volumes()).find(({ tags }) =>
      tags.includes(`localvolume.io/owner=${formerOwner.uid}`),
    );
    await lab.node('a').group.lvm('lvchange', '--addtag', 'localvolume.io/namespace=default', `data/${lv?.name}`);
    await lab.api.delete('LeakedVolume', record);
    await until('LeakedVolume', record, ({ spec }) => expect(spec.formerOwner.namespace).to.equal('default'));

    await cli.ok(['leaks', 'recover', record, '--yes']);
    expect((await lab.api.get('LocalSnapshot', 'nightly')).status).to.include({ phase: 'Ready', volumeID });
  });

  it('mends a claimRef for which the kubelet is refused its PV', async () => {
    await boundVolume('refused');
    await lab.api.create('Pod', 'refused', { spec: podSpec('refused') });
    const kubelet = lab.client(await lab.cluster.nodeCredentials('a'));
    const answer = () => kubelet.get('PersistentVolume', 'refused').then(() => 'allowed', String);
    await eventually(async () => expect(await answer()).to.equal('allowed'));
    // While the UID is right, Kubernetes would mend this itself at its next resync.
    await lab.cluster.withoutControllerManager(async () => {
      await lab.api.patch('PersistentVolume', 'refused', { spec: { claimRef: { namespace: 'before-the-move' } } });
      await eventually(async () => expect(await answer()).to.contain('no relationship found'));
      expect((await mend('pod/refused', 'ClaimRefBroken')).message).to.contain('no relationship found');
    });
    await eventually(async () => expect(await answer()).to.equal('allowed'));
  });

  it('rebinds new claims of old names, and never takes a volume from its claim', async () => {
    const names = ['again-0', 'again-1', 'again-2'];
    // All are bound first, because a new claim that names no volume would take a sibling that is still free.
    await Promise.all([...names, 'moving', 'owned'].map((name) => boundVolume(name)));
    await Promise.all(
      [...names, 'moving'].map(async (name) => {
        await lab.api.delete('PersistentVolumeClaim', name);
        await untilGone('PersistentVolumeClaim', name);
        if (name !== 'moving') await createClaim(name, name === 'again-2' ? { volumeName: name } : {});
      }),
    );
    const [taken] = await Promise.all([
      cli.refused(['rebind', 'owned', 'pvc/thief', '--create-claim', '--yes']),
      cli.ok(['rebind', 'moving', 'pvc/moved', '--create-claim', '--yes']),
      mend('pvc/again-0', 'ClaimReplaced'),
    ]);
    expect(taken).to.contain('is bound to claim default/owned');
    await dryRun(['rebind', '--all', '--yes']);
    expect((await cli.ok(['rebind', '--all', '--yes'])).stdout).to.contain('Bound 2 volumes.');
    for (const name of names) expect((await untilBound(name)).spec.volumeName).to.equal(name);
    expect((await untilBound('moved')).spec.volumeName).to.equal('moving');
  });

  it('mends affinity that matches no node', async () => {
    await boundVolume('astray');
    await lab.api.patch('Node', 'a', { metadata: { labels: { 'kubernetes.io/hostname': 'renamed' } } });
    await untilReason('astray', 'AffinityMismatch');
    await mend('pvc/astray', 'AffinityMismatch');
    await lab.api.create('Pod', 'astray', { spec: podSpec('astray') });
    await until('Pod', 'astray', ({ spec }) => expect(spec.nodeName).to.equal('a'));
  });

  it('mends a lack of room, a held deletion and a manifest applied again', async () => {
    await createVolume('huge', { nodeName: 'b', size: '1Ti' });
    await untilReason('huge', 'NoRoom');
    await mend('huge', 'NoRoom');
    expect((await untilPhase('huge', 'Ready')).status.capacity).to.equal('10Gi');

    await lab.api.patch('LocalPool', 'default', { spec: { holdDeletion: true } });
    await lab.api.delete('LocalVolume', 'huge');
    await mend('huge', 'DeletionHeld', 1);
    await untilGone('LocalVolume', 'huge');

    await retained('reapplied');
    const { volumeID } = (await leakOf('reapplied')).spec;
    await createVolume('reapplied');
    await untilReason('reapplied', 'PreviousDataFound');
    await mend('reapplied', 'PreviousDataFound');
    expect((await volume('reapplied')).status).to.include({ phase: 'Ready', volumeID });
  });

  it('names the holder of open storage, and lets the deletion go without destroying it', async () => {
    const [path, mountPoint] = ['files', 'held'].map((name) => join(lab.directory, name));
    for (const directory of [path, mountPoint]) mkdirSync(directory);
    await lab.addPool('files', {
      directory: { path },
      nodeSelector: { matchLabels: { 'kubernetes.io/hostname': 'a' } },
    });
    const { status } = await readyVolume('open', { poolName: 'files', size: '1Mi' });
    writeFileSync(join(status.path, 'precious'), 'data');
    await run('mount', ['--bind', status.path, mountPoint]);
    try {
      await lab.api.delete('LocalVolume', 'open');
      await untilReason('open', 'InUse');
      expect((await mend('open', 'InUse')).message).to.contain(`mounted at ${mountPoint}`);
      await untilGone('LocalVolume', 'open');
    } finally {
      await run('umount', [mountPoint]);
    }
    expect(readFileSync(join(status.path, 'precious'), 'utf8')).to.equal('data');
  });

  it('frees a StatefulSet from a dead node, and gets the data back when that returns', async () => {
    await lab.api.create('StorageClass', 'local', {
      provisioner: 'localvolume.io',
      volumeBindingMode: 'WaitForFirstConsumer',
    });
    await lab.api.patch('Node', 'a', { spec: { unschedulable: true } });
    const labels = { app: 'db' };
    const claim = {
      storageClassName: 'local',
      accessModes: ['ReadWriteOnce'],
      resources: { requests: { storage: '100Mi' } },
    };
    await lab.api.create('StatefulSet', 'db', {
      spec: {
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { containers: podSpec('').containers } },
        volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claim }],
      },
    });
    await until('Pod', 'db-0', ({ spec }) => expect(spec.nodeName).to.equal('b'));
    await lab.api.patch('Node', 'a', { spec: { unschedulable: false } });
    const name = (await untilBound('data-db-0')).spec.volumeName;
    const { volumeID } = (await volume(name)).spec;
    const data = await logicalVolumes('b');

    const abandon = ['abandon', 'pvc/data-db-0', '--yes'];
    expect(await cli.refused(abandon)).to.contain('node b is alive: it is Ready');
    await lab.node('b').setReady(false);
    expect(await cli.refused(abandon)).to.contain('its agent still sends heartbeats');
    expect((await volume(name)).spec.deletionPolicy).to.equal('Delete');

    await lab.node('b').setReady(true);
    await lab.node('b').agent.kill();
    await untilReason(name, 'AgentSilent');
    const { attention } = await eventually(async () => {
      const status = await cli.json(['status'], 2);
      expect(status.attention.map(({ subject }) => subject)).to.include('node/b');
      return status;
    });
    expect(attention.find(({ subject }) => subject === `lvol/${name}`)).to.include({
      claim: 'default/data-db-0',
      command: 'kubectl localvolume explain pvc/data-db-0 -n default',
    });
    const [explained, doctor] = await Promise.all([
      cli.exiting(2, ['explain', name]),
      cli.exiting(2, ['doctor', '--node', 'b']),
    ]);
    expect(explained.stdout).to.match(/BROKEN +Node +b +Ready, agent silent/);
    expect(doctor.stdout).to.match(/FAIL +Agent +It sends no heartbeat/);

    await lab.node('b').setReady(false);
    await lab.api.patch('Node', 'b', { spec: { unschedulable: true } });
    await dryRun(abandon);
    await mend('pod/db-0', 'NodeNotReady', 1);
    const leak = await leakOf(name);
    expect(leak.spec).to.include({ volumeID, deletionPolicy: 'Retain' });
    expect(leak.metadata.annotations).to.have.property('localvolume.io/acknowledged');
    expect([await volume(name), await lab.api.get('PersistentVolume', name)]).to.deep.equal([undefined, undefined]);
    await until('Pod', 'db-0', ({ spec }) => expect(spec.nodeName).to.equal('a'));

    await lab.node('b').setReady(true);
    await lab.node('b').agent.start();
    await untilReason(leak.metadata.name, 'AgentAnswers', 'Reachable', 'LeakedVolume');
    await cli.ok(['leaks', 'recover', leak.metadata.name, '--claim', 'old-data', '--create-claim', '--yes']);
    expect((await lab.api.get('PersistentVolumeClaim', 'old-data')).spec.volumeName).to.equal(name);
    expect((await volume(name)).spec).to.include({ volumeID, deletionPolicy: 'Retain' });
    expect(await logicalVolumes('b')).to.deep.equal(data);
  });

  it('gives up a volume whose disk is gone, and keeps the data when it returns', async () => {
    await boundVolume('unplugged', { nodeName: 'b' });
    const data = await logicalVolumes('b');
    await lab.node('b').group.hideDisk();
    await untilPhase('unplugged', 'Lost');
    await mend('pvc/unplugged', 'PoolMissing', 1);
    const record = (await leakOf('unplugged')).metadata.name;

    const state = async () => (await cli.json(['leaks'])).leaks.find(({ name }) => name === record);
    expect(await state()).to.include({ reason: 'StorageMissing', deletionPolicy: 'Retain', needsAttention: true });
    await dryRun(['leaks', 'acknowledge', record, '--yes']);
    await cli.ok(['leaks', 'acknowledge', record, '--note', 'cable ordered', '--yes']);
    expect(await state()).to.include({ acknowledged: true, needsAttention: false });
    await cli.ok(['leaks', 'acknowledge', '--node', 'b', '--undo', '--yes']);
    expect((await leakOf('unplugged')).metadata.annotations ?? {}).to.deep.equal({});

    expect((await cli.ok(['leaks', 'purge', record, '--yes'])).stdout).to.contain('Out of reach: 1 volume');
    expect((await cli.ok(['leaks', 'recover', record, '--yes'])).stdout).to.contain('gets the data when');
    await lab.node('b').group.showDisk();
    await untilPhase('unplugged', 'Ready');
    expect(await logicalVolumes('b')).to.deep.equal(data);
  });

  it('says that the controller is down', async () => {
    await lab.controller.stop();
    await createVolume('unheard');
    const [explained, doctor] = await Promise.all([cli.json(['explain', 'unheard'], 2), cli.exiting(2, ['doctor'])]);
    expect(explained.chains[0].fault.reason).to.equal('ControllerSilent');
    expect(doctor.stdout).to.match(/FAIL +Controller/);
  });

  it('says that a CRD is missing', async () => {
    await lab.kubectl(['delete', 'crd', 'localnodes.localvolume.io']);
    const [doctor, status] = await Promise.all([cli.exiting(2, ['doctor']), cli.refused(['status'])]);
    expect(doctor.stdout).to.match(/FAIL +CRDs +CRD localnodes.localvolume.io is not installed/);
    expect(status).to.contain('Is the operator installed?');
  });
});
