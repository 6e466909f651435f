// Moves of LVs between two QEMU nodes, since the copy needs device-mapper.
import { Mi, type Lab } from '../lab/lab.ts';
import type { ApiProxy } from '../lab/proxy.ts';
import { nodeAddress } from '../lab/vm/network.ts';
import { Pair, scribble } from '../lab/vm/pair.ts';
import { eventually } from '../lab/wait.ts';
import { timeMove } from './move-times.ts';
import * as rig from './rig.ts';

const LARGE_MIB = 1200;
const SMALL_MIB = LARGE_MIB / 10;
const AGENT_STATUS = '/proc/$(systemctl show --value --property MainPID agent)';
const slowly = { timeoutMs: rig.patiently.timeout };

interface Stage {
  lab: Lab;
  pair: Pair;
  proxy: ApiProxy;
}

/** Random bytes are slow to come by under emulation, so the same 24 MiB are written over and over. */
async function volumeWith({ pair }: Stage, name: string, poolName: string, sizeMiB: number, dataMiB = sizeMiB) {
  const { status } = await pair.readyVolume(name, { poolName, size: `${sizeMiB}Mi`, volumeMode: 'Block' });
  const write = `for _ in $(seq ${dataMiB / 24}); do cat /root/noise; done | dd of=${status.path} bs=4M iflag=fullblock oflag=direct status=none`;
  await pair.nodes.a.vm.sh(`test -e /root/noise || head -c 24M /dev/urandom >/root/noise; ${write}`, slowly);
  return status.path as string;
}

/** The time that `dd` takes to send this device through socat's TLS into a thin LV on the other node. */
async function timeOfPipe({ pair }: Stage, path: string) {
  const { a, b } = pair.nodes;
  await b.vm.sh(`
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=b -keyout /root/b.pem -out /root/b.pem
    lvcreate --virtualsize ${LARGE_MIB}m --thinpool thin --name piped sparse`);
  const receive = 'socat -u -b 1048576 OPENSSL-LISTEN:9000,cert=/root/b.pem,verify=0 -';
  const write = 'dd of=/dev/sparse/piped bs=4M iflag=fullblock oflag=direct conv=fsync status=none';
  const receiving = b.vm.sh(`${receive} | ${write}`, slowly);
  await eventually(() => b.vm.sh('ss --listening --tcp --numeric | grep :9000'));
  const send = `dd if=${path} bs=4M iflag=direct status=none | socat -u -b 1048576 - OPENSSL:${nodeAddress(2)}:9000,verify=0`;
  const milliseconds = await rig.timed(() => Promise.all([receiving, a.vm.sh(send, slowly)]));
  await b.vm.sh('udevadm settle; lvremove --yes sparse/piped');
  return milliseconds;
}

const residentMiB = ({ pair }: Stage, field: string) =>
  Promise.all(
    ['a', 'b'].map(
      async (node) => Number(await pair.sh(node, `grep ${field} ${AGENT_STATUS}/status | tr -dc 0-9`)) / 1024,
    ),
  );

async function measureMove(stage: Stage, name: string, lastWrites?: () => Promise<unknown>) {
  const { pair } = stage;
  for (const node of ['a', 'b']) await pair.sh(node, `echo 5 >${AGENT_STATUS}/clear_refs`);
  const before = await residentMiB(stage, 'VmRSS');
  const times = await timeMove(stage, name, lastWrites);
  const peaks = await residentMiB(stage, 'VmHWM');
  return {
    ...times,
    growth: peaks.map((peak, index) => `${Math.round(peak - before[index])} MiB`).join(' and '),
  };
}

/** Returns a function that gives the longest time so far between two heartbeats of an agent, by its own clock. */
async function watchHeartbeats(lab: Lab) {
  const last = new Map<string, number>();
  let longestMs = 0;
  const { stop } = await lab.api.watch('Lease', (_, { metadata, spec }) => {
    if (metadata.labels?.['localvolume.io/role'] !== 'agent') return;
    const time = Date.parse(spec.renewTime);
    longestMs = Math.max(longestMs, time - (last.get(metadata.name) ?? time));
    last.set(metadata.name, time);
  });
  return () => [stop(), longestMs][1] as number;
}

async function measure(stage: Stage) {
  await volumeWith(stage, 'small', 'thin', SMALL_MIB);
  const small = await measureMove(stage, 'small');

  const path = await volumeWith(stage, 'large', 'thin', LARGE_MIB);
  const pipeMs = await timeOfPipe(stage, path);
  const longestSilence = await watchHeartbeats(stage.lab);
  const onePercent = `device=${path}; for at in $(seq 0 400 ${LARGE_MIB - 1}); do ${scribble('$at', 4)}; done`;
  const large = await measureMove(stage, 'large', () => stage.pair.sh('a', onePercent));
  const silenceMs = longestSilence();

  await volumeWith(stage, 'empty', 'thick', 480, 48);
  const empty = await measureMove(stage, 'empty');

  const rate = (milliseconds: number) => `${((LARGE_MIB * 1000) / milliseconds).toFixed(1)} MiB/s`;
  const beside = (milliseconds: number) =>
    `${rate(milliseconds)}, ${(pipeMs / milliseconds).toFixed(2)} × \`dd\` through a TLS pipe (${rate(pipeMs)})`;
  rig.row(`Copying a thin volume with ${LARGE_MIB} MiB of data`, beside(large.firstPassMs));
  rig.row('The same until it has also been read again on both nodes, and compared', beside(large.copyMs));
  rig.ratioRow('Its pause with 1% changed, less the restart of a pod', large.pauseMs, ['that full copy', large.copyMs]);
  rig.row(
    'Sent for a thick volume that is 90% empty',
    `${((empty.bytesSent / (480 * Mi)) * 100).toFixed(1)}% of its size`,
  );
  rig.row(`Growth of the source's and the target's agent, moving ${SMALL_MIB} MiB`, small.growth);
  rig.row('The same, moving ten times that', large.growth);
  rig.row('The longest time between two heartbeats then, which are 10 s apart', `${(silenceMs / 1000).toFixed(1)} s`);
}

/** Both volumes get the same writes, which are 1% of the larger. */
async function measureThick(stage: Stage) {
  const pauses: number[] = [];
  for (const [name, sizeMiB] of Object.entries({ small: SMALL_MIB, large: LARGE_MIB })) {
    const path = await volumeWith(stage, name, 'thick', sizeMiB);
    const writes = `device=${path}; for at in $(seq 0 ${sizeMiB / 12} ${sizeMiB - 1}); do ${scribble('$at', 1)}; done`;
    const { pauseMs, copyMs } = await timeMove(stage, name, () => stage.pair.sh('a', writes));
    if (pauses.push(pauseMs) === 1) continue;
    rig.ratioRow(`The pause of a thick LV of ${sizeMiB} MiB with 1% changed`, pauseMs, ['its full copy', copyMs]);
    rig.ratioRow('The same pause', pauseMs, ['that of a tenth of the size, with as much changed', pauses[0]]);
  }
}

export const moves = (lab: Lab) => withPair(lab, measure);
export const thickMoves = (lab: Lab) => withPair(lab, measureThick);

async function withPair(lab: Lab, work: (stage: Stage) => Promise<void>) {
  const pair = new Pair(lab);
  try {
    const proxy = await lab.startProxy();
    await Promise.all([lab.startController({ ...rig.CONTROLLER, proxy }), pair.start({ thinDisk: '8G' })]);
    await work({ lab, pair, proxy });
  } finally {
    await pair.stop();
  }
}
