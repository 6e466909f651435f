import { claimsOf } from '../lab/claims.ts';
import type { Lab } from '../lab/lab.ts';
import { startAgentNode } from '../lab/vm/agent-node.ts';
import * as rig from './rig.ts';

const SAMPLES = 7;

/** The same path with device-mapper, udev and mkfs. */
export async function guest(lab: Lab) {
  const node = await startAgentNode(lab, rig.NODE);
  try {
    await Promise.all([lab.addPool(), claimsOf(lab).createClass('bench')]);
    await Promise.all([node.agent.start(), lab.startController(rig.CONTROLLER)]);
    await rig.untilOffered(lab);
    const [claims, bare] = [[] as number[], [] as number[]];
    for (const name of rig.freshNames(SAMPLES)) {
      // Timed inside the guest, which leaves out the way in.
      const work = `lvcreate -y -L 8m -n ${name} data; mkfs.ext4 -q /dev/data/${name}`;
      bare.push(1000 * Number(await node.vm.sh(`TIMEFORMAT=%R; { time { ${work}; } >/dev/null 2>&1; } 2>&1`)));
      claims.push(await rig.timeToBind(lab, [name]));
      await rig.untilReported(lab, [name]);
    }
    const baseline: [string, number] = ['bare `lvcreate` and `mkfs.ext4` there', rig.median(bare)];
    rig.ratioRow('One claim on a QEMU node, median', rig.median(claims), baseline);
  } finally {
    await node.vm.stop();
  }
}
