// A device's copy with no emulation, between two loop devices, against a bare TLS pipe.
import { join } from 'node:path';
import { Scratch } from '../lab/filesystem.ts';
import { Gi } from '../lab/lab.ts';
import { freePort, run } from '../lab/process.ts';
import { NOISE } from './directories.ts';
import * as rig from './rig.ts';

export async function dense() {
  const scratch = await Scratch.create();
  const sh = (script: string) => run('bash', ['-ec', script], { cwd: scratch.path, timeout: rig.patiently.timeout });
  try {
    const [from, to] = [(await scratch.disk(Gi)).device, (await scratch.disk(Gi)).device];
    const write = (device: string) => `dd of=${device} bs=4M iflag=fullblock oflag=direct conv=fsync status=none`;
    await sh(`for device in ${from} ${to}; do ${NOISE} | head -c 1G | ${write('$device')}; done
      openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=b -keyout key -out key 2>/dev/null`);
    const runs: [number, number][] = [];
    while (runs.length < rig.RUNS) {
      const port = await freePort();
      const pipe = `socat -u -b 1048576 OPENSSL-LISTEN:${port},bind=127.0.0.1,cert=key,verify=0 - | ${write(to)} &
        dd if=${from} bs=4M iflag=direct status=none |
          socat -u -b 1048576 - OPENSSL:127.0.0.1:${port},verify=0,retry=100,interval=0.01
        wait $!`;
      const pipeMs = await rig.timed(() => sh(pipe));
      const stdout = await run('node', [join(import.meta.dirname, 'copy-end.ts'), from, to, String(Gi)]);
      runs.push([Number(stdout), pipeMs]);
    }
    const [copyMs, pipeMs] = rig.medianRun(runs);
    rig.ratioRow('A dense copy of 1 GiB, until it is verified', copyMs, ['`dd` through `socat` with TLS', pipeMs]);
  } finally {
    await scratch.remove();
  }
}
