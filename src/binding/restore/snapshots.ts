// Plans a restore of snapshots: whether they belong together, and on which node each is copied.
import { findCondition } from '../../api/conditions.ts';
import { keyOfOwner } from '../../api/data-key.ts';
import { whyNoReplicas } from '../../api/local-node.ts';
import type { RestoreSpec } from '../../api/local-restore.ts';
import type { LocalSnapshot } from '../../api/local-snapshot.ts';
import { isLostOrOrphaned, type LocalVolume } from '../../api/local-volume.ts';
import { isDeleting } from '../../api/owner.ts';
import { claimNamesOf } from '../../kube/objects.ts';
import { keyOf } from '../../kube/types.ts';
import { isGenericEphemeral } from '../claim-copy.ts';
import { whyNoMoves } from '../movable.ts';
import { volumeSnapshotOf } from '../snapshot-content.ts';
import { planClaims, presentVolume, type Plan, type Source } from './claims.ts';
import { Obstacle, type Inventory } from './inventory.ts';

/** By the name of its claim. */
type Chosen = Map<string, LocalSnapshot>;

const describe = (snapshot: LocalSnapshot) => `snapshot ${keyOf(volumeSnapshotOf(snapshot) ?? snapshot.metadata)}`;
const timeOf = ({ metadata, status }: LocalSnapshot) => status?.creationTime ?? metadata.creationTimestamp;

export function planSnapshots(inventory: Inventory, snapshots: LocalSnapshot[], spec: RestoreSpec): Plan {
  const chosen: Chosen = new Map();
  for (const snapshot of snapshots) {
    requireReady(snapshot);
    const other = chosen.get(snapshot.spec.claimName);
    if (other)
      throw new Obstacle('SourceAmbiguous', `Both ${describe(other)} and ${describe(snapshot)} are of one claim.`);
    chosen.set(snapshot.spec.claimName, snapshot);
  }
  if (!spec.allowDifferentTimes) requireOneInstant(inventory, chosen);
  const sources = snapshots.map((snapshot) => sourceOf(inventory, chosen, snapshot));
  const plan = planClaims(inventory, sources, spec.replace);
  const warnings = plan.claims.flatMap(({ name, action, nodeName, volumeName }) => {
    const snapshot = chosen.get(name);
    if (action === 'Create' && snapshot && !shapeOfClaim(inventory, snapshot)) {
      const cause = `Claim ${inventory.namespace}/${name} is gone, and ${describe(snapshot)} does not tell its class.`;
      throw new Obstacle('CannotRestore', `${cause} Create the claim, with a dataSourceRef that names the snapshot.`);
    }
    const from = inventory.cluster.volumes.get(volumeName)?.spec.nodeName ?? nodeName;
    const change = `Claim ${inventory.namespace}/${name} goes from node ${from} back to ${nodeName}, where its snapshot is.`;
    return from === nodeName ? [] : change;
  });
  return { ...plan, warnings: [...plan.warnings, ...warnings] };
}

/** Returns the class and modes with which the snapshot's claim is made again. Up to 0.2.0 a snapshot noted none. */
export function shapeOfClaim(inventory: Pick<Inventory, 'namespace' | 'recordsOf'>, { spec, status }: LocalSnapshot) {
  const { storageClassName, accessModes } = status?.request ?? {};
  if (storageClassName !== undefined && accessModes) return { storageClassName, accessModes };
  const records = inventory.recordsOf({ kind: 'claim', namespace: inventory.namespace, name: spec.claimName });
  return records.map((record) => record.spec.volumeTemplate).find(Boolean);
}

function requireReady(snapshot: LocalSnapshot): void {
  const ready = findCondition(snapshot, 'Ready');
  if (isDeleting(snapshot)) throw new Obstacle('SourceNotFound', `The ${describe(snapshot)} is being deleted.`);
  if (ready?.status === 'True' && snapshot.spec.volumeID) return;
  const cause = ready?.status === 'True' ? undefined : ready?.message;
  throw new Obstacle('SourceNotReady', `The ${describe(snapshot)} is not ready: ${cause ?? 'It has yet to be taken.'}`);
}

/** The claims that are used together with the snapshot's: by a pod, by its last pod, or in the snapshot's group. */
function companionsOf(inventory: Inventory, { spec: { claimName, group } }: LocalSnapshot): string[] {
  const names = [
    ...inventory.podsUsing(claimName).flatMap(claimNamesOf),
    ...inventory.volumesFor(claimName).flatMap(({ status }) => status?.usedWith ?? []),
    ...(group ? inventory.snapshotsInGroup(group.name).map(({ spec }) => spec.claimName) : []),
  ];
  return [...new Set(names)].filter((name) => name !== claimName);
}

function requireOneInstant(inventory: Inventory, chosen: Chosen): void {
  for (const snapshot of chosen.values()) {
    const groupName = snapshot.spec.group?.name;
    const others = companionsOf(inventory, snapshot).flatMap((name) => chosen.get(name) ?? []);
    const other = others.find(({ spec }) => !groupName || spec.group?.name !== groupName);
    if (!other) continue;
    const [first, second] = [snapshot, other].map((each) => `${describe(each)} (${timeOf(each)})`);
    throw new Obstacle(
      'DifferentTimes',
      `The claims of ${first} and ${second} are used together, but those were not taken at one instant. A database ` +
        'may not start on them. If nothing wrote in between, add --allow-different-times, or spec.allowDifferentTimes.',
    );
  }
}

function sourceOf(inventory: Inventory, chosen: Chosen, snapshot: LocalSnapshot): Source {
  const { metadata, spec, status } = snapshot;
  const place = placeFor(inventory, chosen, snapshot);
  const outdated = whyNoReplicas(place.nodeName, inventory.cluster.localNodes.get(place.nodeName));
  if (outdated) throw new Obstacle('CannotRestore', outdated);
  const entry = {
    ...{ name: spec.claimName, source: `${describe(snapshot)} (taken ${timeOf(snapshot)})`, ...place },
    dataTime: timeOf(snapshot),
    snapshot: { namespace: metadata.namespace ?? '', name: metadata.name, volumeID: spec.volumeID ?? '' },
    key: keyFor(inventory, snapshot),
  };
  return { entry, volumeMode: status?.volumeMode ?? 'Filesystem' };
}

/** A snapshot that 0.2.0 took of a volume that is gone does not name its Secret. That of the claim's volume is tried. */
function keyFor(inventory: Inventory, snapshot: LocalSnapshot) {
  const { encrypted, keyFingerprint: fingerprint } = snapshot.status ?? {};
  const encryption = workingVolume(inventory, snapshot.spec.claimName)?.spec.encryption;
  const key = keyOfOwner(snapshot) ?? (encrypted && encryption ? { ...encryption, fingerprint } : undefined);
  if (key || !encrypted) return key;
  const advice = 'Create a claim of an encrypted class, with a dataSourceRef that names the snapshot.';
  throw new Obstacle('CannotRestore', `The ${describe(snapshot)} is encrypted, and names no Secret. ${advice}`);
}

function workingVolume(inventory: Inventory, claimName: string): LocalVolume | undefined {
  const claim = inventory.claim(claimName);
  const volume = claim && !isGenericEphemeral(claim) ? presentVolume(inventory, claim) : undefined;
  return volume && !isLostOrOrphaned(volume) && !volume.status?.servedBy ? volume : undefined;
}

/**
 * The copy is made where the pod's volumes are now, which is another node if they have moved. Where the agents cannot
 * copy, the claim goes back to its snapshot's node, unless that would part it from a claim that stays.
 */
function placeFor(inventory: Inventory, chosen: Chosen, snapshot: LocalSnapshot) {
  const { nodeName = '', poolName = '', claimName } = snapshot.spec;
  const volumesOf = (names: string[]) => names.flatMap((name) => workingVolume(inventory, name) ?? []);
  const companions = companionsOf(inventory, snapshot);
  const [staying] = volumesOf(companions.filter((name) => !chosen.has(name)));
  const [own] = volumesOf([claimName]);
  const home = (staying ?? own ?? volumesOf(companions)[0])?.spec.nodeName ?? nodeName;
  const wanted = { nodeName: home, poolName: own?.spec.nodeName === home ? own.spec.poolName : poolName };
  if (wanted.nodeName === nodeName && wanted.poolName === poolName) return wanted;

  const obstacle = whyNoCopy(inventory, wanted.poolName, [nodeName, home]);
  if (!obstacle) return wanted;
  if (!staying || home === nodeName) return { nodeName, poolName };
  const apart = `The ${describe(snapshot)} is on node ${nodeName}, and its pod's claim ${staying.spec.claimRef?.name ?? ''} on ${home}.`;
  throw new Obstacle('CannotRestore', `${apart} It cannot be copied there. ${obstacle}`);
}

function whyNoCopy({ cluster }: Inventory, poolName: string, nodeNames: string[]): string | undefined {
  const pool = cluster.pools.get(poolName);
  if (!pool?.spec.lvm) return `Pool ${poolName} is no LVM pool.`;
  return nodeNames.map((name) => whyNoMoves(name, cluster.localNodes.get(name), pool)).find(Boolean);
}
