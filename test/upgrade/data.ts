// Reaches a volume's data as a kubelet would: through the path in its PersistentVolume, and nothing else.
import type { Json } from '../lab/api.ts';
import type { Stage } from './stage.ts';

/** A script that runs `command` with $data naming the raw device, or a file in the volume's filesystem. */
function withData({ spec }: Json, access: 'ro' | 'rw', command: string) {
  const { path } = spec.local;
  if (spec.volumeMode === 'Block') return `test -b ${path}; data=${path}; ${command}`;
  return `
    if [ -b ${path} ]; then
      target=$(mktemp -d); mount -o ${access} ${path} $target; data=$target/data; ${command}; umount $target
    else
      data=${path}/data; ${command}
    fi`;
}

export async function writeLine(stage: Stage, pv: Json, line: string) {
  await stage.guest.vm.sh(withData(pv, 'rw', `echo '${line}' >$data; sync $data`));
}

/** The line in each volume, in order. */
export async function readLines(stage: Stage, pvs: Json[]) {
  return (await stage.guest.vm.sh(pvs.map((pv) => withData(pv, 'ro', 'head -n 1 $data')).join('\n'))).split('\n');
}
