import type { LocalVolume } from '../../api/local-volume.ts';
import { isDeleting, isVolume, type StorageOwner } from '../../api/owner.ts';
import { wantsToGrow } from '../../api/usage.ts';
import type { Manager } from '../manager.ts';
import { addAll, onPublicationChange, volumesOfUnboundClaims, watchOwners } from '../watches.ts';
import { registerGrowthMetrics, registerKeyMetrics, registerVolumeMetrics } from './metrics.ts';
import { reconcileVolume } from './reconcile.ts';

export function setUpVolumes(manager: Manager): void {
  const { role, context, ownerLock } = manager;
  const { view } = context;
  const queue = role.queue('volumes', 16, (name) => ownerLock.run(name, () => reconcileVolume(context, name)));
  const belongs = (owner: StorageOwner) => isVolume(owner) && !isDeleting(owner);

  watchOwners(context, queue, belongs, (volumes) => queue.addBacklog(volumes.map(({ metadata }) => metadata.name)));
  // A volume notes the UID of its claim's namespace, which that cache may show later than the claim.
  view.namespaces.onChange(({ metadata }, { previous }) => {
    if (metadata.uid !== previous?.metadata.uid) addAll(queue, view.volumesInNamespace(metadata.name).filter(belongs));
  });
  // A quota or a class may have kept a claim from growing, and a class that is made anew may have another ceiling.
  const filling = view.volumes.index(({ status }) =>
    status?.growUpTo && wantsToGrow(status.usage?.filesystem) ? 'all' : undefined,
  );
  view.quotas.onChange(({ metadata }) =>
    addAll(
      queue,
      filling('all').filter(({ spec }) => spec.claimRef?.namespace === metadata.namespace),
    ),
  );
  view.classes.onChange(({ metadata, parameters }, { previous }) => {
    const ofClass = ({ spec }: LocalVolume) => spec.storageClassName === metadata.name;
    if (parameters?.growUpTo ?? previous?.parameters?.growUpTo)
      queue.addBacklog(
        view.volumes
          .list()
          .filter(ofClass)
          .map((volume) => volume.metadata.name),
      );
    else addAll(queue, filling('all').filter(ofClass));
  });
  // A PV whose volume is gone has to get it back, or be removed.
  view.volumes.onChange(({ metadata }, { deleted }) => deleted && queue.add(metadata.name));
  onPublicationChange(context, (name) => view.volumes.get(name) ?? queue.add(name));
  // A new leader has every object to look at, and starts with those that a claim waits for.
  manager.onLeading(() => addAll(queue, volumesOfUnboundClaims(context).filter(belongs)));
  registerVolumeMetrics(manager);
  registerGrowthMetrics(manager, () => filling('all'));
  registerKeyMetrics(manager);
}
