// What a restore is planned from. The controller fills it from its caches with only what the namespace may have. The
// plugin fills it from listings, for an administrator who is about to hand data over to a namespace.
import { fails, type Finding } from '../../api/conditions.ts';
import type { LeakedVolume } from '../../api/leaked-volume.ts';
import type { LocalNode } from '../../api/local-node.ts';
import type { LocalPool } from '../../api/local-pool.ts';
import type { LocalSnapshot } from '../../api/local-snapshot.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { hasReason, type Reason } from '../../api/reasons.ts';
import { claimNamesOf } from '../../kube/objects.ts';
import type { Claim, PersistentVolume, Pod } from '../../kube/types.ts';
import { describeOrigin, newestFirst, originOf, type Origin } from '../records.ts';

type ByName<T> = { get(name: string): T | undefined };

export interface NamespaceObjects {
  namespace: string;
  now: number;
  claims: Claim[];
  pods: Pod[];
  /** The volumes whose claimRef names this namespace. */
  volumes: LocalVolume[];
  /** Its LocalSnapshots, and those behind its VolumeSnapshots. */
  snapshots: LocalSnapshot[];
  records: LeakedVolume[];
  /** By the name of a claim or a record: the other LocalRestore that is at work on it. */
  taken: ByName<string>;
  cluster: {
    volumes: ByName<LocalVolume>;
    persistentVolumes: ByName<PersistentVolume>;
    pools: ByName<LocalPool>;
    localNodes: ByName<LocalNode>;
  };
}

export type Inventory = ReturnType<typeof takeInventory>;

/** Adds look-ups, so that planning for a thousand claims costs no more for each than planning for one. */
export function takeInventory(objects: NamespaceObjects) {
  const { claims, pods, volumes, snapshots, records } = objects;
  const lookUp = <T>(items: T[], keysOf: (item: T) => (string | undefined)[]) => {
    const pairs = items.flatMap((item) => keysOf(item).map((key) => ({ key, item })));
    const groups = Map.groupBy(pairs, ({ key }) => key);
    return (key: string) => groups.get(key)?.map(({ item }) => item) ?? [];
  };
  const claimsNamed = lookUp(claims, ({ metadata }) => [metadata.name]);
  const recordsNamed = lookUp(records, ({ metadata }) => [metadata.name]);
  const recordsByOrigin = lookUp(newestFirst(records), (record) => [originOf(record) ?? []].flat().map(describeOrigin));
  return {
    ...objects,
    claim: (name: string) => claimsNamed(name)[0],
    record: (name: string) => recordsNamed(name)[0],
    /** The newest first. */
    recordsOf: (origin: Origin) => recordsByOrigin(describeOrigin(origin)),
    volumesFor: lookUp(volumes, ({ spec }) => [spec.claimRef?.name]),
    volumesWith: lookUp(volumes, ({ spec }) => [spec.volumeID]),
    snapshotsInGroup: lookUp(snapshots, ({ spec }) => [spec.group?.name]),
    podsUsing: lookUp(pods, claimNamesOf),
  };
}

/** Whether the volume is no leftover of an earlier namespace of the same name. */
export function isOfNamespace({ spec, status }: LocalVolume, namespaceUID: string, claim: Claim | undefined): boolean {
  const uid = spec.claimRef?.uid;
  return !uid || uid === claim?.metadata.uid || status?.boundClaim?.namespaceUID === namespaceUID;
}

/** Planning throws this to say why the restore cannot go ahead. */
export class Obstacle extends Error {
  readonly finding: Finding;

  constructor(reason: Reason, message: string) {
    super(message);
    this.finding = fails(reason, message);
  }

  /** Whether it ends by itself, so that the restore waits. For any other obstacle it is refused. */
  get isPassing(): boolean {
    return hasReason(this.finding, 'WaitingForDeletion', 'ClaimBusy', 'ReadingRepository');
  }
}
