import { filesystemFault, findCondition } from '../../api/conditions.ts';
import { keyOfOwner, keyOfRecord, type DataKey } from '../../api/data-key.ts';
import { phase } from '../../api/fields.ts';
import { awaitsRename } from '../../api/imported.ts';
import { isAcknowledged, isDeletedRecord, type LeakedVolume } from '../../api/leaked-volume.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { hasFinalizer, isDeleting, isReleased, isReplica, servingNode, type StorageOwner } from '../../api/owner.ts';
import { hasReason } from '../../api/reasons.ts';
import { keyOf } from '../../kube/types.ts';
import type { Sample } from '../../runtime/metrics.ts';
import type { Context } from '../context.ts';
import type { Manager } from '../manager.ts';
import { requestedBytes } from '../provisioner/placement.ts';
import { nextRequest } from '../space/auto-grow.ts';
import { impossibleSize } from './growth.ts';

const UNSETTLED = 'Unsettled';

/** Registers the gauges of volumes, snapshots and replicas, deleted ones too. */
export function registerVolumeMetrics({ context, gauge }: Manager): void {
  const { view, heartbeats } = context;
  // The indexes let a scrape look only at the few objects that are not plainly healthy.
  const [volumes, snapshots] = [view.volumes.index(statesOf), view.snapshots.index(statesOf)];
  const owners = (): StorageOwner[] => [...volumes(UNSETTLED), ...snapshots(UNSETTLED), ...view.replicas.list()];
  const oversized = view.claims.index((claim) => (impossibleSize(claim) ? UNSETTLED : undefined));
  const unrenamed = view.volumes.index((volume) => (awaitsRename(volume) ? UNSETTLED : undefined));
  const suspects = () =>
    new Set([
      ...volumes(UNSETTLED),
      ...oversized(UNSETTLED).flatMap(({ spec }) => view.volumes.get(spec.volumeName ?? '') ?? []),
    ]);

  gauge('volumes', 'LocalVolumes in each phase.', ['phase'], () => byPhase(volumes));
  gauge('snapshots', 'LocalSnapshots in each phase.', ['phase'], () => byPhase(snapshots));
  const deletionAges = (counts: (owner: StorageOwner) => boolean) =>
    oldestByNode(context, owners().filter(counts), (owner) => owner.metadata.deletionTimestamp);
  gauge('oldest_deletion_seconds', 'The age of the oldest unfinished deletion.', ['node'], () =>
    deletionAges(hasFinalizer),
  );
  gauge('oldest_blocked_deletion_seconds', 'The age of the oldest deletion that is not being wiped.', ['node'], () =>
    deletionAges((owner) => hasFinalizer(owner) && !(isBeingWiped(owner) && heartbeats.isAlive(servingNode(owner)))),
  );
  gauge('oldest_pending_seconds', 'For how long the oldest Pending volume or snapshot has waited.', ['node'], () =>
    oldestByNode(context, owners(), (owner) =>
      phaseOf(owner) === 'Pending' && !isBusyCopying(owner) ? pendingSince(owner) : undefined,
    ),
  );
  gauge('unavailable_volumes', 'Lost and Orphaned volumes.', ['node', 'pool', 'phase', 'bound', 'ephemeral'], () =>
    unavailableVolumes(context, volumes(UNSETTLED)),
  );
  gauge(
    'volume_problems',
    'Published volumes whose storage is there, but is faulty, is full or cannot grow.',
    ['node', 'pool', 'reason'],
    () => [...suspects()].flatMap((volume) => problemOf(context, volume)),
  );
  gauge(
    'unrenamed_imports',
    'Imported volumes that their former provisioner can still destroy.',
    ['node', 'pool'],
    () => unrenamed(UNSETTLED).map(({ spec }) => [{ node: spec.nodeName, pool: spec.poolName }, 1]),
  );
  const ephemeralPools = () => view.pools.list().filter(({ spec }) => spec.ephemeral);
  gauge(
    'brake_tripped',
    'Whether so many nodes of an ephemeral pool are gone that no claim is deleted.',
    ['pool'],
    () => ephemeralPools().map(({ metadata: { name: pool } }) => [{ pool }, Number(context.brake.isTripped(pool))]),
  );
}

function phaseOf(owner: StorageOwner): string {
  return isDeleting(owner) ? 'Deleting' : (owner.status?.phase ?? 'Pending');
}

/** A copy takes as long as its data needs, and a move has an alert of its own. */
function isBusyCopying(owner: StorageOwner): boolean {
  return isReplica(owner) || hasReason(findCondition(owner, 'Ready'), 'Copying', 'Moving', 'Restoring', 'Wiping');
}

function pendingSince(owner: StorageOwner): string {
  return findCondition(owner, 'Ready')?.lastTransitionTime ?? owner.metadata.creationTimestamp;
}

function statesOf(owner: StorageOwner): string[] {
  const storageReady = findCondition(owner, 'StorageReady');
  const isWell =
    phaseOf(owner) === 'Ready' &&
    storageReady?.status === 'True' &&
    storageReady.reason !== 'GrowthFailed' &&
    !filesystemFault(owner);
  return [...(isReleased(owner) ? [] : [phaseOf(owner)]), ...(isWell ? [] : [UNSETTLED])];
}

function byPhase(owners: { count(phase: string): number }): Sample<'phase'>[] {
  return phase.options.map((name) => [{ phase: name }, owners.count(name)]);
}

function problemOf({ view }: Context, volume: LocalVolume): Sample<'node' | 'pool' | 'reason'>[] {
  const storageReady = findCondition(volume, 'StorageReady');
  if (!storageReady || !volume.spec.volumeID || !['Ready', 'Pending'].includes(phaseOf(volume))) return [];
  const claim = view.boundClaim(view.persistentVolumes.get(volume.metadata.name));
  const cannotGrow = hasReason(storageReady, 'GrowthFailed') || (claim && impossibleSize(claim));
  const fault = storageReady.status === 'False' ? storageReady.reason : undefined;
  const reasons = fault ? [fault] : [cannotGrow ? 'GrowthFailed' : undefined, filesystemFault(volume)?.reason];
  const place = { node: servingNode(volume), pool: volume.spec.poolName };
  return reasons.flatMap((reason) => (reason ? [[{ ...place, reason }, 1]] : []));
}

function isBeingWiped(owner: StorageOwner): boolean {
  return hasReason(findCondition(owner, 'StorageReady'), 'Destroying');
}

function oldestByNode(
  { client }: Context,
  owners: StorageOwner[],
  since: (owner: StorageOwner) => string | undefined,
): Sample<'node'>[] {
  const ages = new Map<string, number>();
  for (const owner of owners) {
    const start = since(owner);
    const node = servingNode(owner);
    if (start) ages.set(node, Math.max(ages.get(node) ?? 0, (client.now() - Date.parse(start)) / 1000));
  }
  return [...ages].map(([node, seconds]) => [{ node }, seconds]);
}

function unavailableVolumes(
  context: Context,
  unsettled: LocalVolume[],
): Sample<'node' | 'pool' | 'phase' | 'bound' | 'ephemeral'>[] {
  const { view } = context;
  const volumes = unsettled.filter((volume) => ['Lost', 'Orphaned'].includes(phaseOf(volume)));
  return volumes.map((volume) => {
    const pool = volume.spec.poolName;
    const bound = context.view.boundClaim(view.persistentVolumes.get(volume.metadata.name)) !== undefined;
    // Any other loss in an ephemeral pool frees no claim, and needs a person as it does everywhere.
    const diedWithNode =
      phaseOf(volume) === 'Orphaned' || hasReason(findCondition(volume, 'StorageReady'), 'PoolReplaced');
    const ephemeral = diedWithNode && view.pools.get(pool)?.spec.ephemeral === true;
    return [
      { node: servingNode(volume), pool, phase: phaseOf(volume), bound: String(bound), ephemeral: String(ephemeral) },
      1,
    ];
  });
}

/** `filling` returns the volumes that have a ceiling, and are full enough to grow. */
export function registerGrowthMetrics({ context: { view }, gauge }: Manager, filling: () => LocalVolume[]): void {
  const help = 'Claims that are 80% full and should grow, but are at their ceiling or were refused.';
  gauge('claim_growth_blocked', help, ['namespace', 'claim', 'reason'], () =>
    filling().flatMap((volume): Sample<'namespace' | 'claim' | 'reason'>[] => {
      const claim = view.boundClaim(view.persistentVolumes.get(volume.metadata.name));
      const next = claim && nextRequest(volume, requestedBytes(claim));
      if (!claim || !next) return [];
      const { namespace = '', name } = claim.metadata;
      return [[{ namespace, claim: name, reason: next === 'AtCeiling' ? next : 'GrowthRefused' }, 1]];
    }),
  );
}

const secretOf = (key: DataKey | undefined) => key && keyOf(key.secretRef);
const secretOfOwner = (owner: StorageOwner) => (isDeleting(owner) ? undefined : secretOf(keyOfOwner(owner)));

/** Deleted data does not count, because a namespace that is deleted on purpose takes its Secret along. */
function secretOfRecord(record: LeakedVolume): string | undefined {
  const isWanted = record.spec.deletionPolicy === 'Retain' && !isDeletedRecord(record) && !isAcknowledged(record);
  return isWanted ? secretOf(keyOfRecord(record)) : undefined;
}

/** No role may read Secrets, so an alert rule looks these up among the Secrets that kube-state-metrics lists. */
export function registerKeyMetrics({ context: { view }, gauge }: Manager): void {
  const indexes = [
    view.volumes.index(secretOfOwner),
    view.snapshots.index(secretOfOwner),
    view.records.index(secretOfRecord),
  ];
  gauge('encrypted_volumes', 'The volumes, snapshots and kept data that each Secret opens.', ['secret'], () =>
    indexes.flatMap((index) => index.values().map((secret): Sample<'secret'> => [{ secret }, index.count(secret)])),
  );
}
