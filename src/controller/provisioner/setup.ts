import { isDeletedRecord } from '../../api/leaked-volume.ts';
import { isSurveying } from '../../api/local-restore.ts';
import { provisionedName } from '../../binding/request.ts';
import { isOurContent } from '../../binding/snapshot-content.ts';
import { claimKeysOf } from '../../kube/objects.ts';
import { keyOf, type ObjectName } from '../../kube/types.ts';
import { claimsOfAttributesClass } from '../csi/attributes.ts';
import { contentsOfSnapshot } from '../csi/links.ts';
import type { Manager } from '../manager.ts';
import { onKeptDataChange } from '../space/kept-data.ts';
import { addAll, onClaimChange, onRestoreEnd, onRoomChange } from '../watches.ts';
import { Placement } from './placement.ts';
import { reconcileClaim } from './reconcile.ts';
import { isBeingCreated } from './room.ts';

export function setUpProvisioner(manager: Manager): void {
  const { role, context } = manager;
  const { view } = context;
  const placement = new Placement(context);
  const queue = role.queue('claims', 16, (key) => reconcileClaim(context, placement, key));
  /** By the name that the volume provisioned for the claim has, or will have. */
  const unboundClaimsFor = view.claims.index((claim) => (claim.spec.volumeName ? undefined : provisionedName(claim)));
  /** By the key of their data source, whatever its kind. */
  const copiesOf = view.claims.index(
    ({ metadata, spec }) => spec.dataSource && keyOf({ ...metadata, ...spec.dataSource }),
  );
  // A claim that already has a volume is woken by that volume's changes.
  const unplaced = () => view.claimsNaming('').filter((claim) => !view.volumes.get(provisionedName(claim)));

  onClaimChange(context, (key) => {
    queue.add(key);
    addAll(queue, copiesOf(key));
  });
  view.pendingPods.onChange((pod) => claimKeysOf(pod).forEach((key) => queue.add(key)));
  view.onOwnerChange((owner, { previous, deleted }) => {
    if (previous && isBeingCreated(previous) && (deleted || !isBeingCreated(owner))) addAll(queue, unplaced());
  });
  // The volume's claimRef may have been edited, but the claim that it was made for still waits for its name.
  view.volumes.onChange(({ metadata }) => addAll(queue, unboundClaimsFor(metadata.name)));
  onRestoreEnd(context, () => addAll(queue, unplaced()));
  view.restores.onChange((_, { previous }) => previous && isSurveying(previous) && addAll(queue, unplaced()));
  onRoomChange(context, () => addAll(queue, unplaced()));
  onKeptDataChange(context, (namespace) =>
    addAll(
      queue,
      unplaced().filter(({ metadata }) => metadata.namespace === namespace),
    ),
  );
  // A claim that does not fit is told of the space that deleted volumes hold.
  view.records.onChange((record, { previous }) => isDeletedRecord(record) && !previous && addAll(queue, unplaced()));

  const wakeRestores = (volumeSnapshot: ObjectName) => addAll(queue, copiesOf(keyOf(volumeSnapshot)));
  view.snapshots.onChange((snapshot) => {
    const restores = unplaced().filter(({ spec }) => spec.dataSourceRef?.name === snapshot.metadata.name);
    addAll(queue, restores);
    for (const { spec } of contentsOfSnapshot(view, snapshot)) wakeRestores(spec.volumeSnapshotRef);
  });
  view.csi.contents.onChange((content) => isOurContent(content) && wakeRestores(content.spec.volumeSnapshotRef));
  view.csi.volumeSnapshots.onChange(({ metadata }) => wakeRestores(metadata));
  view.csi.attributesClasses.onChange(({ metadata }) => addAll(queue, claimsOfAttributesClass(context, metadata.name)));
  // A new leader has every claim to look at, and starts with those that wait.
  manager.onLeading(() => addAll(queue, view.claimsNaming('')));
}
