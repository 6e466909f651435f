import { spawnSync } from 'node:child_process';
import { join } from 'node:path';

export interface Machine {
  image: string;
  folder: string;
  memoryMiB: number;
  /** The serials of the disks, the root first. Each is the file `SERIAL.qcow2` in `folder`. */
  drives: string[];
  /** A `-netdev` of type `user`; without one the guest has no network card. */
  network?: string;
}

export const QEMU = 'qemu-system-x86_64';

// Emulation caches translated code by its address, so fixed addresses make each command start much faster.
// Coarse timers spare it the many short sleeps of an idle Go program.
const KERNEL_ARGUMENTS =
  'root=/dev/vda rw console=ttyS0 quiet panic=-1 net.ifnames=0 norandmaps nokaslr mitigations=off audit=0 ' +
  'no_timer_check tsc=reliable nowatchdog init_on_alloc=0 cryptomgr.notests highres=off';

let kvmWorks: boolean | undefined;

/** /dev/kvm can exist and still be unusable, so QEMU is asked to try it. */
function accelerator() {
  const trial = ['-accel', 'kvm', '-cpu', 'host', '-nodefaults', '-display', 'none', '-S', '-monitor', 'stdio'];
  kvmWorks ??= spawnSync(QEMU, trial, { input: 'quit\n', timeout: 10_000 }).status === 0;
  // Features of newer processors, such as AVX and fast string moves, are slower to emulate than to do without.
  return kvmWorks ? ['-accel', 'kvm', '-cpu', 'host'] : ['-accel', 'tcg,thread=multi', '-cpu', 'Westmere'];
}

export function qemuArguments({ image, folder, memoryMiB, drives, network }: Machine) {
  const drive = (serial) => [
    ...[
      '-drive',
      `if=none,id=disk-${serial},cache=unsafe,discard=unmap,format=qcow2,file=${join(folder, serial)}.qcow2`,
    ],
    ...['-device', `virtio-blk-pci,drive=disk-${serial},serial=${serial}`],
  ];
  return [
    ...accelerator(),
    ...['-nodefaults', '-no-reboot', '-display', 'none', '-smp', '2', '-m', String(memoryMiB)],
    ...['-kernel', join(image, 'kernel'), '-initrd', join(image, 'initrd'), '-append', KERNEL_ARGUMENTS],
    ...['-chardev', `file,id=console,append=on,path=${join(folder, 'console.log')}`, '-serial', 'chardev:console'],
    ...['-chardev', `socket,id=agent,server=on,wait=off,path=${join(folder, 'agent.sock')}`],
    ...['-device', 'virtio-serial-pci', '-device', 'virtserialport,chardev=agent,name=org.qemu.guest_agent.0'],
    ...['-device', 'virtio-rng-pci'],
    ...drives.flatMap(drive),
    ...(network ? ['-netdev', `user,id=net,${network}`, '-device', 'virtio-net-pci,netdev=net,romfile='] : []),
  ];
}
