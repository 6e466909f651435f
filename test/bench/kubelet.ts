// What needs a real kubelet: how soon a pod runs, its IO, and the agent's memory with CSI off and on.
import { isReady, site, thisBuild, until } from '../e2e/support/site.ts';
import {
  createClaim,
  createPod,
  createVolume,
  mainProcess,
  remove,
  runPod,
  untilGone,
  untilReady,
} from '../e2e/support/workloads.ts';
import { BUSYBOX_IMAGE } from '../lab/vm/node.ts';
import * as rig from './rig.ts';

const SAMPLES = 5;

async function agentMiB() {
  const [agent] = await site.operatorPods('agent');
  return Number(await site.vm.sh(`grep VmRSS /proc/${mainProcess(agent)}/status | tr -dc 0-9`)) / 1024;
}

async function timeUntilRunning(name: string, create: () => Promise<unknown>, end: () => Promise<unknown>) {
  const running = Promise.withResolvers<void>();
  const watch = await site.api.watch(
    'Pod',
    (_, pod) => pod.metadata.name === name && isReady(pod) && running.resolve(),
  );
  const milliseconds = await rig.timed(() => create().then(() => Promise.race([running.promise, watch.failure])));
  watch.stop();
  await end();
  await untilGone('Pod', name);
  await until(() => site.vm.sh('! grep localvolume-- /proc/mounts'));
  return milliseconds;
}

function timeToRun(name: string, storageClassName: string) {
  const create = () => createClaim(name, '16Mi', { storageClassName }).then(() => createPod(name, [name]));
  return timeUntilRunning(name, create, () => site.api.delete('Pod', name));
}

/** The guest's fio joins the container's cgroup and uses its path, or opens an LV that no Kubernetes knows. */
async function compareFio() {
  await createClaim('raw', '64Mi', { storageClassName: 'local', volumeMode: 'Block' });
  await runPod('raw', ['raw']);
  await site.vm.sh('lvcreate -qq --yes --size 64m --name bare data');
  const enter = `pid=${mainProcess(await site.api.get('Pod', 'raw'))}; echo $$ >/sys/fs/cgroup$(cut -d: -f3 /proc/$pid/cgroup)/cgroup.procs`;
  const places = { pod: `${enter}; file=/proc/$pid/root/raw`, bare: 'file=/dev/data/bare' };
  // The guest's disk is a sparse file, in which a block's first write is the slowest.
  for (const preamble of Object.values(places))
    await site.vm.sh(
      `${preamble}; head -c 64M /dev/zero | tr '\\0' x | dd of=$file bs=4M iflag=fullblock oflag=direct status=none`,
    );
  for (const [title, side] of [
    ['reads', 'read'],
    ['writes', 'write'],
  ]) {
    const rates = { pod: [] as number[], bare: [] as number[] };
    for (let sample = 0; sample < SAMPLES; sample++)
      for (const [place, preamble] of Object.entries(places)) {
        const job = `--rw=rand${side} --bs=4k --direct=1 --time_based --runtime=2 --output-format=json`;
        rates[place].push(
          JSON.parse(await site.vm.sh(`${preamble}; fio --name=bench --filename=$file ${job}`)).jobs[0][side!].iops,
        );
      }
    const [pod, bare] = rig.medianRun(rates.pod.map((rate, sample) => [rate, rates.bare[sample]]));
    rig.row(
      `A pod's \`fio\`, random ${title} of 4 KiB`,
      `${Math.round(pod)} a second, ${(pod / bare).toFixed(2)} × a bare LV (${Math.round(bare)})`,
    );
  }
  await remove('Pod', 'raw');
}

/** The second claim finds a formatted volume, whose PersistentVolume waits for it. */
async function compareStatefulSets() {
  const times = { provisioned: [] as number[], ready: [] as number[] };
  for (const name of rig.freshNames(SAMPLES, 'set')) {
    await createVolume(name, { storageClassName: 'beforehand' });
    await untilReady(name);
    times.ready.push(await timeStatefulSet(`${name}-ready`, 'beforehand'));
    times.provisioned.push(await timeStatefulSet(`${name}-new`, 'local'));
  }
  const baseline: [string, number] = ['on a PersistentVolume made beforehand', rig.median(times.ready)];
  rig.ratioRow(
    'From a new StatefulSet to its running pod, with `mkfs`, median',
    rig.median(times.provisioned),
    baseline,
  );
}

async function timeStatefulSet(name: string, storageClassName: string) {
  const container = { name: 'main', image: BUSYBOX_IMAGE, volumeMounts: [{ name: 'data', mountPath: '/data' }] };
  const pod = {
    hostNetwork: true,
    automountServiceAccountToken: false,
    terminationGracePeriodSeconds: 0,
    containers: [container],
  };
  const claim = { storageClassName, accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '16Mi' } } };
  const spec = {
    selector: { matchLabels: { name } },
    template: { metadata: { labels: { name } }, spec: pod },
    volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claim }],
  };
  return timeUntilRunning(
    `${name}-0`,
    () => site.api.create('StatefulSet', name, { spec }),
    () => site.api.delete('StatefulSet', name),
  );
}

export async function kubelet() {
  try {
    await site.start();
    for (const publish of ['Local', 'CSI']) {
      const fields = {
        provisioner: 'localvolume.io',
        volumeBindingMode: 'WaitForFirstConsumer',
        parameters: { publish },
      };
      await site.api.create('StorageClass', publish.toLowerCase(), fields);
    }
    await site.api.create('StorageClass', 'beforehand', {
      provisioner: 'kubernetes.io/no-provisioner',
      volumeBindingMode: 'WaitForFirstConsumer',
    });
    await site.install();
    await timeToRun('off', 'local');
    const withoutMiB = await agentMiB();
    await compareStatefulSets();
    await compareFio();
    await site.install(thisBuild, 'csi.enabled=true');
    await until(() => site.vm.sh('test -S /var/lib/kubelet/plugins/localvolume.io/csi.sock'));
    await timeToRun('on', 'csi');
    const withMiB = await agentMiB();

    const times = { local: [] as number[], csi: [] as number[] };
    for (const name of rig.freshNames(SAMPLES))
      for (const form of ['local', 'csi']) times[form].push(await timeToRun(`${form}-${name}`, form));
    rig.ratioRow('From claim to running pod through CSI, median', rig.median(times.csi), [
      '`local`',
      rig.median(times.local),
    ]);
    if (process.env.PROFILE)
      console.error(
        (await site.metrics((await site.operatorPods('agent'))[0])).text.match(/.*duration_seconds_(sum|count).*/g),
      );
    rig.memoryRow('The agent after its first pod, with CSI off', withoutMiB);
    rig.memoryRow('The same with CSI on', withMiB);
  } finally {
    await site.stop();
  }
}
