import { expect } from 'chai';
import { site, until } from './site.ts';

const isFromChart = ({ metadata }) => metadata.labels?.['app.kubernetes.io/managed-by'] === 'Helm';

async function leftovers(kind: string) {
  return (await site.api.list(kind, { namespace: 'default' })).filter((object) => !isFromChart(object));
}

/** Deletes the objects of these kinds, in this order, and waits until none is left. */
function removeAll(...kinds: string[]) {
  return until(async () => {
    const left: string[] = [];
    for (const kind of kinds) {
      for (const { metadata } of await leftovers(kind)) {
        if (!metadata.deletionTimestamp) await site.api.delete(kind, metadata.name);
        left.push(`${kind} ${metadata.name}`);
      }
    }
    expect(left, left.join(', ')).to.eql([]);
  });
}

/** Deletes what tests have made, as a user would, and checks that the operator leaves no storage and no record. */
export async function emptySite() {
  // A discovery pool goes before its volumes, or it would offer their disks again.
  await removeAll(
    'LocalSnapshotSchedule',
    'LocalRestore',
    'LocalBackup',
    'Pod',
    'LocalSnapshot',
    'PersistentVolumeClaim',
    'LocalPool',
    'LocalVolume',
  );
  await removeAll('StorageClass');
  await until(async () => expect(await site.api.list('PersistentVolume')).to.eql([]));
  expect(await site.api.list('LeakedVolume')).to.eql([]);
  expect(await site.vm.sh('lvs --noheadings --options lv_name,lv_tags')).not.to.include('localvolume.io/id=');
}
