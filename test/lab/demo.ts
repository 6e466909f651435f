// make demo. Each step checks what it shows, so a demo that ends well has worked.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { styleText } from 'node:util';
import { claimsOf } from './claims.ts';
import { cliOf } from './cli.ts';
import { startJobRunner } from './job-runner.ts';
import { eventually, Gi } from './lab.ts';
import { ownDirectory } from './moves.ts';
import { isRoot } from './root.ts';
import { startStore } from './s3.ts';
import { startShowcase, storageOn, volumeManifest, workers } from './showcase.ts';

const lab = await startShowcase('3s', { backups: isRoot });
const [first, second] = [lab.node('worker-1'), lab.node('worker-2')];

const step = (title: string) => console.log(styleText('bold', `\n== ${title}`));
const show = (command: string, output: string) =>
  console.log(`${styleText('cyan', `$ ${command}`)}\n${output}`.trimEnd());

async function kubectl(command: string, input?: string) {
  const output = await lab.kubectl(command.split(' '), { input });
  show(`kubectl ${command}${input ? ` <<EOF\n${input}EOF` : ''}`, output || 'No resources found');
}

async function plugin(command: string) {
  const { stdout, stderr } = await cliOf(lab).ok(command.split(' '));
  show(`kubectl localvolume ${command}`, stderr + stdout);
}

const SHOP = `apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: immediate}
provisioner: localvolume.io
---
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: orders, namespace: shop}
spec: {storageClassName: immediate, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`;

async function disk(node: typeof first, expectedCount: number) {
  await eventually(async () => assert.equal((await storageOn(node)).count, expectedCount));
  const { command, output } = await storageOn(node);
  show(`${command}    # on ${node.name}`, output || '  (no volumes)');
}

async function leakMetrics(expectedBytes: number) {
  const metrics = await eventually(async () => {
    const scraped = await lab.controller.metrics();
    assert.equal(scraped.value('localvolume_leaked_bytes') ?? 0, expectedBytes);
    return scraped;
  });
  const lines = metrics.text.match(/^localvolume_leaked_.*/gm) ?? ['(no leaks)'];
  show(`curl -s ${lab.controller.address}/metrics | grep ^localvolume_leaked_`, lines.join('\n'));
}

const untilPhase = (name: string, phase: string) =>
  eventually(async () => assert.equal((await lab.api.get('LocalVolume', name)).status?.phase, phase));

async function tour() {
  step('Applying a LocalVolume makes storage and a PersistentVolume');
  await kubectl(
    'apply -f -',
    `${volumeManifest('db-0', first.name, '1Gi')}---\n${volumeManifest('db-1', second.name, '2Gi')}`,
  );
  await Promise.all([untilPhase('db-0', 'Ready'), untilPhase('db-1', 'Ready')]);
  await kubectl('get localvolumes');
  await kubectl('get persistentvolumes');
  await disk(first, 1);

  step('Deleting it removes both');
  await kubectl('delete localvolume db-0 --timeout=30s');
  assert.equal(await lab.api.get('PersistentVolume', 'db-0'), undefined);
  await disk(first, 0);

  step('worker-2 dies and its Node is removed: its volume is Orphaned, and everything is kept');
  await second.agent.kill();
  await kubectl('delete node worker-2');
  await untilPhase('db-1', 'Orphaned');
  await kubectl('get localvolumes');

  step('No agent can finish this deletion, so the sweeper does, after --node-grace (3s here, 5m by default)');
  await kubectl('delete localvolume db-1 --timeout=50s');
  await kubectl('get localvolumes,persistentvolumes');

  step('The data is still on that disk, and on record: this metric raises the LocalVolumeLeaked alert');
  await kubectl('get leakedvolumes');
  await leakMetrics(2 * Gi);
  await disk(second, 1);

  step('worker-2 returns and finishes the deletion');
  await second.comeBack();
  await eventually(async () => assert.deepEqual(await lab.api.list('LeakedVolume'), []));
  await disk(second, 0);
  await kubectl('get leakedvolumes');
  await leakMetrics(0);
}

async function undelete() {
  step('With a deletionDelay, deleting the wrong namespace no longer costs the data');
  const patch = '{"spec":{"deletionDelay":"24h"}}';
  const patched = await lab.kubectl(['patch', 'localpool', 'default', '--type=merge', '-p', patch]);
  show(`kubectl patch localpool default --type=merge -p '${patch}'`, patched);
  await kubectl('apply -f -', SHOP);
  const { volumeOf, untilGone, onlyLeak } = claimsOf(lab);
  const before = await volumeOf('orders', { namespace: 'shop' });
  await kubectl('delete namespace shop --timeout=50s');
  await Promise.all([onlyLeak(), untilGone('LocalVolume', before.metadata.name)]);
  await plugin('undelete');

  step('One command brings back the namespace and its claims, on the very same storage');
  await plugin('undelete --all -n shop --yes');
  const after = await volumeOf('orders', { namespace: 'shop' });
  assert.equal(after.spec.volumeID, before.spec.volumeID);
  await kubectl('get pvc -n shop');
}

async function move() {
  step('A volume moves to another node, with its data and under the same name');
  if (!isRoot) return console.log('SKIPPED: receiving a directory needs root. Run this with sudo.');
  const { readyVolume, untilPhase: untilVolume, untilPoolReport } = claimsOf(lab);
  await lab.addPool('files', ownDirectory('files'));
  for (const { name } of [first, second]) {
    await untilPoolReport(name, 'files', ({ health }) => assert.equal(health, 'Healthy'));
  }
  const { status } = await readyVolume('notes', { nodeName: first.name, poolName: 'files' });
  writeFileSync(`${status.path}/note`, 'written on worker-1\n');
  await plugin('move notes --to worker-2 --yes');
  const moved = await untilVolume('notes', 'Ready');
  const note = readFileSync(`${moved.status.path}/note`, 'utf8');
  assert.deepEqual([moved.spec.nodeName, note], [second.name, 'written on worker-1\n']);
  show(`cat ${moved.status.path}/note    # on ${second.name}`, note);
  await kubectl('get localmoves,leakedvolumes');
}

async function backUp() {
  step('A claim is backed up to an S3 server, and gets that data back after a mistake');
  if (!isRoot) return console.log('SKIPPED: running the Jobs needs root. Run this with sudo.');
  console.log("This cluster has no kubelet, so the lab runs each Job's program in a sandbox.");
  const [store, runner] = [await startStore(), await startJobRunner(lab, workers)];
  try {
    const { createClass, createClaim, volumeOf } = claimsOf(lab);
    await createClass('files', { volumeBindingMode: 'Immediate', parameters: { poolName: 'files' } });
    await createClaim('uploads', { storageClassName: 'files', size: '64Mi' });
    await lab.api.create('Secret', 'restic', { stringData: (await store.addBucket('backups')).secret() });
    const letter = async () => `${(await volumeOf('uploads')).status.path}/letter`;
    writeFileSync(await letter(), 'worth keeping\n');
    await plugin('backup pvc/uploads --secret restic --allow-live --yes');
    writeFileSync(await letter(), 'overwritten\n');
    await plugin('restore --from-backup pvc/uploads --yes');
    const text = readFileSync(await letter(), 'utf8');
    assert.equal(text, 'worth keeping\n');
    show(`cat ${await letter()}`, text);
  } finally {
    await Promise.all([runner.stop(), store.stop()]);
  }
}

try {
  await tour();
  await undelete();
  await move();
  await backUp();
} catch (error) {
  lab.printLogs();
  throw error;
} finally {
  await lab.stop();
}
console.log('\nThe cluster is stopped and its disks are removed. To play with one yourself: make lab');
