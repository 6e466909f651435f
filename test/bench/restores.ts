// What an undelete of many claims costs, and for how long a restore keeps a pod down.
import assert from 'node:assert/strict';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { isReady, site, thisBuild, until } from '../e2e/support/site.ts';
import { claimsOf } from '../lab/claims.ts';
import { cliOf } from '../lab/cli.ts';
import * as installation from '../lab/installation.ts';
import { eventually, Mi, type Lab } from '../lab/lab.ts';
import { Program } from '../lab/program.ts';
import { BUSYBOX_IMAGE } from '../lab/vm/node.ts';
import * as rig from './rig.ts';

export async function undeletes(lab: Lab) {
  const path = join(lab.directory, 'files');
  mkdirSync(path);
  const [ofController, ofPlugin] = [await lab.startProxy(), await lab.startProxy()];
  await lab.addPool('default', { directory: { path }, deletionDelay: '24h' });
  await claimsOf(lab).createClass('bench', { volumeBindingMode: 'Immediate' });
  await Promise.all([
    lab.addNode(rig.NODE, { lvm: false, agent: rig.AGENT }),
    lab.startController({ ...rig.CONTROLLER, proxy: ofController }),
  ]);
  const env = { KUBECONFIG: lab.cluster.writeKubeconfig({ token: lab.cluster.adminToken }, ofPlugin.url) };
  const bytesRead = () =>
    [ofController, ofPlugin].map(({ requests }) => requests.reduce((sum, { answer }) => sum + answer.length, 0));

  async function measure(count: number) {
    const namespace = `of-${count}`;
    const names = rig.freshNames(count);
    await lab.api.create('Namespace', namespace);
    const create = (name) => claimsOf(lab).createClaim(name, { storageClassName: 'bench', size: '1Mi' }, { namespace });
    await rig.inParallel(names, create);
    await rig.inParallel(names, (name) => eventually(() => claimsOf(lab).volumeOf(name, { namespace }), rig.patiently));
    await rig.inParallel(names, (name) => lab.api.delete('PersistentVolumeClaim', name, { namespace }));
    await eventually(async () => {
      const records = await lab.api.list('LeakedVolume');
      assert.equal(records.filter(({ status }) => status?.conditions?.length >= 3).length, count);
    }, rig.patiently);

    const before = bytesRead();
    const args = ['undelete', '--all', '--namespace', namespace, '--yes', '--timeout', '10m'];
    const ms = await rig.timed(() => cliOf(lab).ok(args, { env, timeout: rig.patiently.timeout }));
    return { ms, bytes: bytesRead().map((after, index) => after - before[index]!) };
  }

  const [few, many] = [await measure(100), await measure(1000)];
  rig.ratioRow('`undelete --all` of 1,000 claims', many.ms, ['100', few.ms]);
  for (const [index, reader] of ['controller', 'plugin'].entries()) {
    const [bytes, baseline] = [many.bytes[index]!, few.bytes[index]!];
    const result = `${(bytes / Mi).toFixed(1)} MiB, ${(bytes / baseline).toFixed(1)} × 100 (${(baseline / Mi).toFixed(1)} MiB)`;
    rig.row(`What the ${reader} reads from the API server meanwhile`, result);
  }
}

/** From when the pod is told to stop, until its successor is ready. */
async function timeDown(name: string, begin: () => Promise<unknown>) {
  const { uid } = (await site.api.get('Pod', name)).metadata;
  const back = Promise.withResolvers<number>();
  let stoppedAt: number | undefined;
  const watch = await site.api.watch('Pod', (_, pod) => {
    if (pod.metadata.uid === uid && pod.metadata.deletionTimestamp) stoppedAt ??= performance.now();
    if (pod.metadata.name === name && pod.metadata.uid !== uid && isReady(pod)) back.resolve(performance.now());
  });
  await begin();
  return (await Promise.race([back.promise, watch.failure]).finally(watch.stop)) - stoppedAt!;
}

export async function downtimes() {
  try {
    await site.start();
    await withControllerOutside(compareDowntimes);
  } finally {
    await site.stop();
  }
}

/** Kubernetes' own controllers, which take part in a plain restart, are not emulated. So ours runs beside them. */
async function withControllerOutside(work: () => Promise<void>) {
  await site.install(thisBuild, 'scanInterval=60s', 'controller.replicas=0');
  const credentials = await site.cluster.serviceAccountCredentials(installation.namespace, 'localvolume-controller');
  const logFile = join(site.cluster.directory, 'controller.log');
  const controller = new Program(site.cluster, {
    ...{ name: 'controller', logFile, args: ['controller'] },
    credentials: () => credentials,
  });
  try {
    await controller.start();
    await work();
  } finally {
    await controller.kill();
  }
}

async function compareDowntimes() {
  const fields = { provisioner: 'localvolume.io', volumeBindingMode: 'WaitForFirstConsumer' };
  await site.api.patch('LocalPool', 'thin', { spec: { lvm: { thin: { overcommitPercent: 5000 } } } });
  await site.api.create('StorageClass', 'restored', { ...fields, parameters: { poolName: 'thin' } });
  for (const storage of ['64Mi', '640Mi']) {
    const name = `of-${storage.toLowerCase()}`;
    const command = ['sh', '-c', 'trap exit TERM; sleep 2147483647 & wait'];
    const volumeMounts = [{ name: 'data', mountPath: '/data' }];
    const containers = [{ name: 'main', image: BUSYBOX_IMAGE, command, volumeMounts }];
    const claim = {
      storageClassName: 'restored',
      accessModes: ['ReadWriteOnce'],
      resources: { requests: { storage } },
    };
    const template = {
      metadata: { labels: { name } },
      spec: { hostNetwork: true, automountServiceAccountToken: false, containers },
    };
    await site.api.create('StatefulSet', name, {
      spec: {
        selector: { matchLabels: { name } },
        template,
        volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claim }],
      },
    });
    const pod = `${name}-0`;
    await until(async () => assert(isReady(await site.api.get('Pod', pod))));
    await site.api.create('LocalSnapshot', name, { spec: { claimName: `data-${pod}` } });
    await until(async () => assert.equal((await site.api.get('LocalSnapshot', name)).status?.phase, 'Ready'));

    const runs: [number, number][] = [];
    for (const restore of rig.freshNames(rig.RUNS, 'back')) {
      const restartMs = await timeDown(pod, () => site.api.delete('Pod', pod));
      const spec = { snapshotNames: [name], replace: true };
      runs.push([await timeDown(pod, () => site.api.create('LocalRestore', restore, { spec })), restartMs]);
      // The agent goes on to count the blocks of the replaced data, which would slow the next restart.
      await until(async () => assert((await site.api.list('LeakedVolume')).every(({ status }) => status?.blocks)));
    }
    const [restoreMs, restartMs] = rig.medianRun(runs);
    rig.ratioRow(`A pod is down for the restore of a snapshot of ${storage}`, restoreMs, ['a restart', restartMs]);
    await site.api.delete('StatefulSet', name);
  }
}
