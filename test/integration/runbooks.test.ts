import { rejects } from 'node:assert/strict';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { fingerprintOf } from '../../src/api/key-fingerprint.ts';
import { claimsOf, onlyOn } from '../lab/claims.ts';
import { csiClient, failureOf } from '../lab/csi.ts';
import { useDiskLinks } from '../lab/disk-links.ts';
import { LISTING } from '../lab/faults.ts';
import { Scratch } from '../lab/filesystem.ts';
import { foreignOf } from '../lab/foreign.ts';
import { movesOf, MOVING, ownDirectory, workloadsOf } from '../lab/moves.ts';
import { objectsOf } from '../lab/objects.ts';
import { ALERTS_OF_BACKUPS, runbooksOf } from '../lab/runbooks.ts';
import { eventually, Gi, Mi, useLab } from '../lab/use-lab.ts';

// Each test causes what an alert watches for, pastes the runbook's own lines, and sees the cause go.
describe('the runbooks', () => {
  const lab = useLab({
    nodes: { a: { size: Gi, metadataBytes: 2 ** 20 }, b: {} },
    controller: { leaderElect: true, flags: ['--node-grace', '1s', '--max-missing-nodes', '0'] },
    pool: true,
    per: 'suite',
  });
  const { createVolume, readyVolume, boundVolume, untilPhase, untilReason, untilGone } = objectsOf(lab);
  const { plugIn } = useDiskLinks();
  const untilMetric = (program, name, labels, value) =>
    eventually(async () =>
      expect((await program.metrics()).value(`localvolume_${name}`, labels), name).to.equal(value),
    );
  const inCluster = (name, labels, value) => untilMetric(lab.controller, name, labels, value);
  const onNode = (name, value) => untilMetric(lab.node('a').agent, name, { pool: 'default' }, value);

  const { runbook, itFollows, untested } = runbooksOf(lab, () => lab.node('a').group.env);

  const recordOf = (volumeName) =>
    eventually(async () => {
      const leak = (await lab.api.list('LeakedVolume')).find(({ spec }) => spec.formerOwner.name === volumeName);
      expect(leak, `the record of ${volumeName}`).to.be.an('object');
      return leak.metadata.name;
    });

  it('all have a test', () => {
    expect(untested()).to.have.members(ALERTS_OF_BACKUPS);
  });

  itFollows(['DeletionStuck', 'Pending', 'PoolFilling'], async () => {
    const [stuck, pending, filling] = [runbook('DeletionStuck'), runbook('Pending'), runbook('PoolFilling')];
    await readyVolume('big', { size: '1000Mi' });
    await lab.api.patch('LocalPool', 'default', { spec: { holdDeletion: true } });
    await Promise.all([lab.api.delete('LocalVolume', 'big'), createVolume('waiting', { size: '1500Mi' })]);
    await Promise.all([untilReason('big', 'DeletionHeld'), untilReason('waiting', 'NoRoom')]);
    expect(await stuck('get')).to.match(/big .*DeletionHeld/);
    expect(await stuck('explain', { VOLUME: 'big' })).to.contain('holdDeletion');
    await stuck('patch', { VOLUME: 'big' });
    await inCluster('oldest_blocked_deletion_seconds', {}, undefined);
    await lab.api.patch('LocalPool', 'default', { spec: { holdDeletion: false } });

    expect(await pending('get')).to.match(/waiting .*NoRoom/);
    expect(await pending('explain', { VOLUME: 'waiting' })).to.contain('BROKEN');
    expect(await filling('status')).to.contain('waiting');
    const RECORD = await recordOf('big');
    expect(await filling('leaks --node')).to.contain(RECORD);
    await filling('purge', { RECORD });
    await onNode('pool_free_bytes', Gi);
    await filling('disks add', { DISK: (await plugIn(lab.node('a').group.system, 'more', 2 * Gi)).link });
    await untilPhase('waiting', 'Ready');
    await inCluster('oldest_pending_seconds', {}, undefined);
  });

  itFollows(['PurgeStuck', 'GrowthFailing', 'PoolDegraded', 'Faulty'], async () => {
    const node = await lab.addNode('troubled', { size: Gi });
    const [NODE, nodeName] = [node.name, node.name];
    const annotations = { 'localvolume.io/deletion-delay': '1h' };
    await Promise.all([readyVolume('due', { nodeName }, { annotations }), readyVolume('growing', { nodeName })]);
    await lab.api.patch('LocalVolume', 'growing', { spec: { size: '1Ti' } });
    await inCluster('volume_problems', { node: NODE, reason: 'GrowthFailed' }, 1);
    expect(await runbook('GrowthFailing')('status')).to.match(/lvol\/growing: GrowthFailed/);

    await lab.api.delete('LocalVolume', 'due');
    const record = await recordOf('due');
    await lab.api.patch('LocalPool', 'default', { spec: { holdDeletion: true } });
    await lab.api.patch('LeakedVolume', record, { spec: { deletionPolicy: 'Delete' } });
    await untilReason(record, 'DeletionHeld', 'DeletionApproved', 'LeakedVolume');
    await inCluster('stuck_purges', {}, undefined);
    await lab.kubectl([
      'annotate',
      '--overwrite',
      'leakedvolume',
      record,
      'localvolume.io/purge-began=2001-01-01T00:00:00Z',
    ]);
    await inCluster('stuck_purges', { node: NODE }, 1);
    expect(await runbook('PurgeStuck')('get', { NODE })).to.contain('holdDeletion');
    await lab.api.patch('LocalPool', 'default', { spec: { holdDeletion: false } });
    await untilGone('LeakedVolume', record);

    const { spec } = await lab.api.get('LocalVolume', 'growing');
    await createVolume('twin', { nodeName, volumeID: spec.volumeID });
    await inCluster('volume_problems', { node: NODE, reason: 'VolumeIDInUse' }, 1);
    expect(await runbook('Faulty')('get', { NODE })).to.match(/twin .*belongs to LocalVolume growing/);
    await Promise.all(['twin', 'growing'].map((name) => lab.api.delete('LocalVolume', name)));
    await Promise.all(['twin', 'growing'].map((name) => untilGone('LocalVolume', name)));

    await node.faults.inject('lvcreate', 'fail');
    await createVolume('failing', { nodeName });
    await untilMetric(node.agent, 'pool_degraded', { pool: 'default' }, 1);
    await eventually(async () => expect(await runbook('PoolDegraded')('get', { NODE })).to.contain('Injected failure'));
    await lab.api.delete('LocalVolume', 'failing');
    await untilGone('LocalVolume', 'failing');
    await lab.removeNode(NODE);
  });

  // What RAID and thin pools make of these commands is shown in test/e2e/disks.
  itFollows(
    [
      'DiskMissing',
      'Degraded',
      'RebuildStalled',
      'RaidMismatches',
      'ThinCannotGrow',
      'ThinDataFilling',
      'ThinMetadataFilling',
    ],
    async () => {
      const { name: NODE, agent, group } = await lab.addNode('worn');
      const [old, spare, extra] = [
        await plugIn(group.system, 'old'),
        await plugIn(group.system, 'spare'),
        await plugIn(group.system, 'extra'),
      ];
      await runbook('ThinCannotGrow')('add', { NODE, DISK: old.link });
      await group.system.setVisible(old, false);
      await untilMetric(agent, 'pool_missing_disks', { pool: 'default' }, 1);
      expect(await runbook('Degraded')('status')).to.include(old.device);
      for (const alert of ['DiskMissing', 'RebuildStalled', 'RaidMismatches'])
        expect(await runbook(alert)('--node', { NODE })).to.match(/loop\d+ +Missing/);
      await runbook('DiskMissing')('add', { NODE, DISK: spare.link });
      await runbook('DiskMissing')('retire', { NODE, OLD_DISK: old.device });
      await untilMetric(agent, 'pool_missing_disks', { pool: 'default' }, 0);
      expect(await group.lvm('pvs'))
        .to.include(`${spare.device} `)
        .and.not.include(`${extra.device} `);
      await lab.removeNode(NODE);

      for (const alert of ['ThinDataFilling', 'ThinMetadataFilling']) {
        await lab.addPool('sparse', { lvm: { volumeGroup: 'absent', thin: { name: 'thin' } } });
        await runbook(alert)('patch', { POOL: 'sparse' });
        expect((await lab.api.get('LocalPool', 'sparse')).spec.lvm.thin).to.include({ name: 'thin', autoExtend: true });
        if (alert === 'ThinDataFilling')
          expect(await runbook(alert)('top', { POOL: 'sparse' })).to.contain('No volume');
        await lab.api.delete('LocalPool', 'sparse');
      }
    },
  );

  itFollows(['Unreadable', 'Lost'], async () => {
    const [unreadable, lost] = [runbook('Unreadable'), runbook('Lost')];
    const { group } = lab.node('a');
    const name = (await boundVolume('db')).status.path.split('/').at(-1);
    await group.lvm('lvrename', 'data', name, 'renamed');
    await onNode('pool_unreadable_volumes', 1);
    await eventually(async () =>
      expect(await unreadable('doctor'))
        .to.contain('renamed')
        .and.contain(name),
    );
    await unreadable('lvrename', { NEW_NAME: 'renamed', OLD_NAME: name });
    await onNode('pool_unreadable_volumes', 0);

    await group.lvm('lvremove', '--yes', `data/${name}`);
    await inCluster('unavailable_volumes', { phase: 'Lost', bound: 'true' }, 1);
    expect(await lost('get')).to.match(/db .*Lost .*VolumeMissing/);
    expect(await lost('explain', { VOLUME: 'db' })).to.contain('BROKEN');
    await lost('delete pvc', { CLAIM: 'db' });
    await lost('delete localvolume', { VOLUME: 'db' });
    await untilGone('LocalVolume', 'db');
  });

  itFollows(['GroupMetadataFilling'], async () => {
    const follow = runbook('GroupMetadataFilling');
    const { group, agent } = lab.node('a');
    const oldDisks = (await group.lvm('pvs', '--noheadings', '-o', 'pv_name')).trim().split(/\s+/);
    const free = async () => (await agent.metrics()).value('localvolume_vg_metadata_free_bytes', { pool: 'default' });
    await onNode('pool_present', 1);
    expect(await free()).to.be.below(2 ** 20);
    await follow('vgextend', { DISK: (await group.system.addDisk(Gi)).device });
    for (const OLD_DISK of oldDisks) await follow('pvchange', { OLD_DISK });
    await eventually(async () => expect(await free()).to.be.above(7 * 2 ** 20));
  });

  itFollows(['InventoryStale', 'HostCheckFailing'], async () => {
    const { faults, agent } = lab.node('a');
    await faults.inject('any', 'fail', { matching: 'version' });
    await faults.inject(LISTING, 'fail');
    await agent.restart();
    await onNode('pool_failed_checks', 1);
    await eventually(async () => expect(await runbook('HostCheckFailing')('doctor')).to.contain('install lvm2'));
    expect(await runbook('InventoryStale')('doctor')).to.contain('Injected failure');
    await faults.clear();
    await Promise.all([onNode('pool_failed_checks', 0), onNode('pool_present', 1)]);
  });

  itFollows(['AgentSilent', 'Orphaned', 'BrakeTripped', 'Leaked'], async () => {
    const [silent, orphaned] = [runbook('AgentSilent'), runbook('Orphaned')];
    const [brake, leaked] = [runbook('BrakeTripped'), runbook('Leaked')];
    const NODE = 'b';
    await lab.addPool('scratch', { lvm: { volumeGroup: 'data' }, ephemeral: true });
    const [wanted] = await Promise.all([
      boundVolume('wanted', { nodeName: NODE }),
      boundVolume('cache', { nodeName: NODE, poolName: 'scratch' }),
      readyVolume('spare', { nodeName: NODE }),
    ]);
    await lab.node(NODE).agent.stop();
    await inCluster('agent_up', { node: NODE }, 0);
    await eventually(async () => expect(await silent('doctor', { NODE })).to.contain('no heartbeat'));
    await silent('get pods', { NODE });
    await silent('delete node', { NODE });
    await inCluster('agent_up', { node: NODE }, undefined);

    await Promise.all([untilPhase('wanted', 'Orphaned'), untilReason('cache', 'BrakeTripped')]);
    expect(await orphaned('get', { NODE })).to.match(/wanted .*Orphaned/);
    await orphaned('abandon', { VOLUME: 'wanted' });
    await orphaned('delete', { VOLUME: 'spare' });
    await inCluster('brake_tripped', {}, 1);
    expect(await brake('get')).to.match(/cache .*BrakeTripped/);
    await brake('abandon', { VOLUME: 'cache' });
    await Promise.all([inCluster('brake_tripped', {}, 0), inCluster('unavailable_volumes', {}, undefined)]);

    await inCluster('unattended_leaks', {}, 1);
    expect(await leaked('leaks --node', { NODE })).to.contain(await recordOf('spare'));
    await leaked('acknowledge', { NODE });
    await inCluster('unattended_leaks', {}, undefined);
    await lab.node(NODE).comeBack();
    await leaked('recover', { RECORD: await recordOf('wanted') });
    expect((await untilPhase('wanted', 'Ready')).spec.volumeID).to.equal(wanted.spec.volumeID);
    await leaked('purge', { RECORD: await recordOf('cache') });
    await inCluster('leaked_volumes', { node: NODE }, undefined);
  });

  itFollows(['MoveStuck'], async () => {
    const follow = runbook('MoveStuck');
    const { createPod, untilPoolReport } = claimsOf(lab);
    const { createMove, untilMoveReason } = movesOf(lab);
    const nodeNames = ['leaving', 'arriving'];
    await Promise.all([...nodeNames.map((name) => lab.addNode(name, MOVING)), lab.addPool('files', ownDirectory())]);
    for (const name of nodeNames)
      await untilPoolReport(name, 'files', ({ health }) => expect(health).to.equal('Healthy'));
    await boundVolume('held', { nodeName: 'leaving', poolName: 'files' });
    await createPod('held');
    await workloadsOf(lab).runsOn('held', 'leaving');
    await createMove('off', { volumeNames: ['held'], nodeName: 'arriving' });
    await untilMoveReason('off', 'EvictionBlocked');
    const stalled = { node: 'leaving', phase: 'Copying' };
    await eventually(async () =>
      expect((await lab.controller.metrics()).value('localvolume_move_stalled_seconds', stalled)).to.be.above(0),
    );

    expect(await follow('get')).to.match(/off .*Copying .*EvictionBlocked .*held/);
    expect(await follow('explain', { VOLUME: 'held' })).to.contain('delete localmove off');
    await follow('patch', { MOVE: 'off' });
    expect((await lab.api.get('LocalMove', 'off')).spec.switchTimeout).to.equal('1h');
    await follow('delete', { MOVE: 'off' });
    await inCluster('move_stalled_seconds', {}, undefined);
    expect((await untilPhase('held', 'Ready')).spec.nodeName).to.equal('leaving');
  });

  itFollows(['RestoreStuck'], async () => {
    const follow = runbook('RestoreStuck');
    const { createClass, createPod, provision, volumeOf } = claimsOf(lab);
    await createClass('keeping', { ...onlyOn('a'), reclaimPolicy: 'Retain' });
    const former = (await provision('twice', 'keeping')).metadata.name;
    // Deleted while its claim is still there, the volume would be rebuilt, and would keep the claim's name for itself.
    await lab.kubectl(['delete', 'pvc/twice']);
    await lab.kubectl(['delete', `localvolume/${former}`]);
    const record = await recordOf(former);
    const { volumeID } = (await provision('twice', 'keeping')).spec;
    await createPod('twice', ['twice'], { nodeName: 'a' });
    await lab.api.patch('Pod', 'twice', { metadata: { finalizers: ['example.com/hold'] } });
    await lab.api.create('LocalRestore', 'back', { spec: { deleted: { recordNames: [record] }, replace: true } });
    const stalled = { restore_namespace: 'default', phase: 'Switching' };
    await eventually(async () =>
      expect((await lab.controller.metrics()).value('localvolume_restore_stalled_seconds', stalled)).to.be.above(0),
    );

    await eventually(async () => expect(await follow('get')).to.match(/back +Switching .*StoppingPods .*pod twice/));
    await follow('patch', { RESTORE: 'back' });
    expect((await lab.api.get('LocalRestore', 'back')).spec.switchTimeout).to.equal('1h');
    await follow('delete', { RESTORE: 'back' });
    await inCluster('restore_stalled_seconds', {}, undefined);
    expect((await volumeOf('twice')).spec.volumeID).to.equal(volumeID);
    await lab.api.patch('Pod', 'twice', { metadata: { finalizers: null } });
    await lab.api.patch('LeakedVolume', record, { spec: { deletionPolicy: 'Delete' } });
    await untilGone('LeakedVolume', record);
  });

  itFollows(['FilesystemFull'], async () => {
    const scratch = await Scratch.create();
    try {
      const { path: mountPoint } = await scratch.filesystem('small');
      const nodeSelector = { matchLabels: { 'kubernetes.io/hostname': 'cramped' } };
      await lab.addNode('cramped', { lvm: false });
      await lab.addPool('small', { directory: { path: `${mountPoint}/pool` }, nodeSelector });
      const { path } = (await readyVolume('logs', { nodeName: 'cramped', poolName: 'small', size: '10Mi' })).status;
      expect(() => writeFileSync(`${path}/log`, Buffer.alloc(2 ** 26, 1))).to.throw('ENOSPC');
      await inCluster('volume_problems', { reason: 'FilesystemFull' }, 1);
      expect(await runbook('FilesystemFull')('status')).to.contain('FilesystemFull');
      rmSync(`${path}/log`);
      await inCluster('volume_problems', { reason: 'FilesystemFull' }, undefined);
      await lab.api.delete('LocalVolume', 'logs');
      await untilGone('LocalVolume', 'logs');
      await lab.removeNode('cramped');
      await lab.api.delete('LocalPool', 'small');
    } finally {
      await scratch.remove();
    }
  });

  itFollows(['NodeUnprotected'], async () => {
    const { rules } = await lab.api.get('ClusterRole', 'localvolume-controller');
    const older = rules.filter(({ resources, verbs }) => !(resources.includes('nodes') && verbs.includes('patch')));
    await lab.api.create('Node', 'refused', {});
    await lab.api.patch('ClusterRole', 'localvolume-controller', { rules: older });
    const controller = lab.client(lab.installation.controllerCredentials());
    await eventually(() => rejects(controller.patch('Node', 'refused', {}), /403/));
    await createVolume('unguarded', { nodeName: 'refused' });
    await inCluster('node_unprotected', { node: 'refused' }, 1);
    const follow = runbook('NodeUnprotected');
    await eventually(async () =>
      expect(await follow('events', { NODE: 'refused' })).to.match(/NodeUnprotected.*cannot patch/),
    );

    await lab.api.patch('ClusterRole', 'localvolume-controller', { rules });
    await inCluster('node_unprotected', { node: 'refused' }, undefined);
    expect((await lab.api.get('Node', 'refused')).metadata.annotations).to.have.property('karpenter.sh/do-not-disrupt');
  });

  itFollows(['RenameWaiting'], async () => {
    const follow = runbook('RenameWaiting');
    const { createStatefulSet, runsOn } = workloadsOf(lab);
    const { name: nodeName } = await lab.addNode('migrated');
    await createStatefulSet('pg', ['imported'], { nodeName });
    await runsOn('pg-0', nodeName);
    const { ourName } = await foreignOf(lab, nodeName).unrenamedImport('imported');
    await inCluster('unrenamed_imports', { node: nodeName, pool: 'default' }, 1);
    expect(await follow('status')).to.contain('RenameWaiting');

    await follow('--replicas 0', { WORKLOAD: 'pg' });
    await eventually(async () => expect(await follow('get', { VOLUME: 'imported' })).to.contain('MetadataOnly'));
    expect((await lab.api.get('PersistentVolume', 'imported')).spec.local.path).to.equal(`/dev/data/${ourName}`);
    await inCluster('unrenamed_imports', {}, undefined);
  });

  // That a wrong passphrase is counted like an empty one is shown in test/conformance, which has dm-crypt.
  itFollows(['KeyMissing', 'KeyRefused'], async () => {
    const socket = `${lab.directory}/keys.sock`;
    const { agent } = await lab.addNode('locked', { agent: { flags: ['--csi-endpoint', `unix://${socket}`] } });
    const putSecret = (name: string, passphrase: string) =>
      lab.api.apply({
        apiVersion: 'v1',
        kind: 'Secret',
        metadata: { namespace: 'default', name },
        stringData: { passphrase },
      });
    const encryption = { secretRef: { namespace: 'default', name: 'gone' } };
    await readyVolume('sealed', { nodeName: 'locked', publish: 'CSI', encryption, deletionPolicy: 'Retain' });
    await lab.api.patchStatus('LocalVolume', 'sealed', { keyFingerprint: await fingerprintOf('sesame', 'salt') });
    await inCluster('encrypted_volumes', { secret: 'default/gone' }, 1);
    expect(await runbook('KeyMissing')('status')).to.contain('KeyMissing');
    const calls = csiClient(`unix:${socket}`).callsFor(await lab.api.get('PersistentVolume', 'sealed'), lab.directory);
    await putSecret('spare', 'sesame');
    await runbook('KeyMissing')('point-key', { SECRET: 'default/gone', OTHER_SECRET: 'default/spare' });
    await inCluster('encrypted_volumes', { secret: 'default/gone' }, undefined);

    await putSecret('spare', 'made anew');
    for (const secrets of [{}, { passphrase: '' }])
      expect(await failureOf(calls.stage({ secrets }))).to.contain('UNAUTHENTICATED');
    await untilMetric(agent, 'csi_calls_total', { code: 'UNAUTHENTICATED' }, 2);
    expect(await runbook('KeyRefused')('status')).to.contain('KeyMismatch');

    await lab.api.delete('LocalVolume', 'sealed');
    await untilGone('LocalVolume', 'sealed');
    await inCluster('encrypted_volumes', { secret: 'default/spare' }, 1);
    await lab.kubectl([
      'annotate',
      'leakedvolume',
      await recordOf('sealed'),
      'localvolume.io/acknowledged=in the safe',
    ]);
    await inCluster('encrypted_volumes', {}, undefined);
  });

  itFollows(['FillingUp', 'AtCeiling', 'SnapshotOverdue'], async () => {
    const [filling, atCeiling, overdue] = [runbook('FillingUp'), runbook('AtCeiling'), runbook('SnapshotOverdue')];
    const { createClass, provision } = claimsOf(lab);
    const path = join(lab.directory, 'filling');
    mkdirSync(path);
    await lab.addPool('filling', { directory: { path } });
    await createClass('filling', { ...onlyOn('a'), parameters: { poolName: 'filling' } });
    const { status } = await provision('filling', 'filling', { size: '10Mi' });
    const [words, labels] = [{ CLAIM: 'filling', SCHEDULE: 'nightly' }, { claim: 'filling' }];
    const untilFree = (check) =>
      eventually(async () =>
        check((await lab.node('a').agent.metrics()).value('localvolume_volume_available_bytes', labels)),
      );
    writeFileSync(join(status.path, 'first'), Buffer.alloc(10 * Mi, 1));
    await untilFree((bytes) => expect(bytes).to.equal(0));
    await eventually(async () => expect(await filling('top')).to.match(/default\/filling .* 100%/));
    await filling('patch', { ...words, SIZE: '20Mi' });
    await untilFree((bytes) => expect(bytes).to.be.above(9 * Mi));

    await lab.kubectl(['annotate', 'pvc/filling', 'localvolume.io/grow-up-to=20Mi']);
    writeFileSync(join(status.path, 'second'), Buffer.alloc(7 * Mi, 1));
    await inCluster('claim_growth_blocked', { ...labels, reason: 'AtCeiling' }, 1);
    await eventually(async () => expect(await atCeiling('explain', words)).to.contain('ceiling of 20Mi'));
    await atCeiling('annotate', { ...words, SIZE: '1Gi' });
    await inCluster('claim_growth_blocked', labels, undefined);

    const spec = { selector: {}, schedule: '@daily', timeZone: 'Mars', keep: { last: 1 } };
    await lab.api.create('LocalSnapshotSchedule', 'nightly', { spec });
    await eventually(async () =>
      expect((await lab.controller.metrics()).value('localvolume_schedule_overdue_seconds', {})).to.be.above(0),
    );
    expect(await overdue('get', words)).to.contain('"Mars" is no known zone');
    await overdue('patch', words);
    await inCluster('schedule_overdue_seconds', {}, undefined);
    await lab.api.delete('LocalSnapshotSchedule', 'nightly');
  });

  itFollows(['CSIFailing'], async () => {
    const follow = runbook('CSIFailing');
    const flags = ['--csi-endpoint', `unix://${lab.directory}/csi.sock`, '--kubelet-root', `${lab.directory}/k`];
    const { agent } = await lab.addNode('unseen', { lvm: false, agent: { flags } });
    await untilMetric(agent, 'csi_registered', { node: 'unseen' }, 0);
    await lab.api.create('CSINode', 'unseen', { spec: { drivers: [] } });
    await follow('events');
    expect(await follow('csinodes')).to.match(/unseen +0/);
    await lab.removeNode('unseen');
  });

  itFollows(['ControllerSilent'], async () => {
    const follow = runbook('ControllerSilent');
    await lab.controller.stop();
    await eventually(async () => expect(await follow('doctor')).to.match(/FAIL +Controller/));
    await follow('logs');
  });
});
