// An LVM pool in a guest, whose volumes a test makes and destroys through the backend.
import type { Json } from '../../lab/api.ts';
import type { Vm } from '../../lab/vm/vm.ts';
import { byID, PORT } from '../disks/raid-guest.ts';
import { callDriver } from './driver.ts';
import { untilWiped } from './markers.ts';

const Mi = 2 ** 20;

export async function openGuestPool(vm: Vm, lvm: Json, disks: string[]) {
  const pool = { name: lvm.volumeGroup, reserveBytes: 0, wipe: 'Zero', lvm: { ...lvm, devices: disks.map(byID) } };
  const call = (method: string, ...args) => callDriver(vm, PORT, { pool, method, args });
  await call('setUp');
  const poolIdentity = (await call('inspect')).identity;
  async function create(fields: Json) {
    const key = crypto.randomUUID();
    const ref = { poolIdentity, key, ownerUID: key };
    const request = { ...ref, owner: { kind: 'LocalVolume', uid: key, name: 'test' }, ...fields };
    await untilWiped(() => call('create', request));
    const path = `/dev/${lvm.volumeGroup}/localvolume-${key}`;
    return {
      ...{ ref, path },
      sh: (script: string) => vm.sh(`device=${path}\n${script}`),
      stored: async () => (await call('inspect')).volumes.find((volume) => volume.key === key),
      finish: () => call('create', { ...request, provisional: false }),
      plan: () => call('planRetake', ref, fields.source),
      destroy: () => untilWiped(() => call('destroyStep', ref, key)),
    };
  }
  return {
    call,
    blank: (sizeMi: number, shape: Json = { volumeMode: 'Block' }) =>
      create({ kind: 'Blank', sizeBytes: sizeMi * Mi, mkfsOptions: [], ...shape }),
    snapshot: ({ ref }, provisional = false) => create({ kind: 'Temporary', source: ref, provisional }),
  };
}
