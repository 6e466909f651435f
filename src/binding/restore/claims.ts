// Plans what a restore does with each claim, whatever its source.
import { findCondition } from '../../api/conditions.ts';
import { derivedName, leakName } from '../../api/identity.ts';
import type { LeakedVolume } from '../../api/leaked-volume.ts';
import { isShared, type LocalPool } from '../../api/local-pool.ts';
import { MAX_RESTORED, type RestoredClaim, type RestoreStatus } from '../../api/local-restore.ts';
import { isEnlisted, isLostOrOrphaned, type LocalVolume } from '../../api/local-volume.ts';
import { isDeleting, isReleased, storageID } from '../../api/owner.ts';
import { hasReason } from '../../api/reasons.ts';
import { describeProcedure } from '../../api/volume-move.ts';
import { claimNamesOf } from '../../kube/objects.ts';
import { keyOf, type Claim, type Pod } from '../../kube/types.ts';
import { isBeingImported, publishes, readVolumeAnnotation } from '../annotation.ts';
import { isGenericEphemeral } from '../claim-copy.ts';
import { canAttach } from '../records.ts';
import { blockingFinalizers } from '../replace.ts';
import { provisionedName } from '../request.ts';
import { Obstacle, type Inventory } from './inventory.ts';

export type Plan = Required<Pick<RestoreStatus, 'claims' | 'snapshots' | 'pods' | 'warnings'>>;

/** The data that one claim is to get. */
export interface Source {
  entry: Omit<RestoredClaim, 'action' | 'volumeName'>;
  volumeMode: string;
  record?: LeakedVolume;
}

const refusal = (message: string) => new Obstacle('CannotRestore', message);
const busy = (message: string) => new Obstacle('ClaimBusy', message);

/** It refuses all or nothing, because a database must not get its old data with a new log. */
export function planClaims(inventory: Inventory, sources: Source[], replace: boolean): Plan {
  if (sources.length > MAX_RESTORED)
    throw refusal(`These are ${sources.length} claims, and one restore takes at most ${MAX_RESTORED}. Name fewer.`);
  const usedNames = new Set<string>();
  const claims = sources.map((source) => {
    const planned = planClaim(inventory, source, usedNames);
    usedNames.add(planned.volumeName);
    return planned;
  });
  const replaced = claims.filter(({ action }) => action === 'Replace').map(({ name }) => name);
  if (replaced.length > 0 && !replace) {
    const keys = replaced.slice(0, 20).map((name) => keyOf({ namespace: inventory.namespace, name }));
    const cause = `There is newer data under claim${keys.length > 1 ? 's' : ''} ${keys.join(', ')}.`;
    const advice = 'With --replace, or spec.replace, the old data is swapped in and the newer kept on record.';
    throw new Obstacle('ReplaceNeeded', `${cause} ${advice}`);
  }
  const stopped = [...new Set(replaced.flatMap(inventory.podsUsing))].filter(({ spec }) => spec.nodeName);
  return {
    claims,
    snapshots: [],
    pods: stopped.map(({ metadata }) => metadata.name),
    warnings: [
      ...sources.flatMap((source) => omissionWarning(inventory, source)),
      ...stopped.flatMap(loneWarning),
      ...siblingWarnings(inventory, claims),
    ],
  };
}

function planClaim(inventory: Inventory, source: Source, usedNames: Set<string>): RestoredClaim {
  const { entry } = source;
  const claim = inventory.claim(entry.name);
  const it = `Claim ${inventory.namespace}/${entry.name}`;
  const other = inventory.taken.get(entry.name);
  if (other) throw busy(`${it} is in LocalRestore ${other}, which must end first.`);
  if (claim) requireFit(it, claim, source);

  const present = claim && presentVolume(inventory, claim);
  if (present) {
    requireSwitchable(inventory, it, present);
    requireSameKind(inventory, it, present, source);
    const { nodeName, volumeID: fromVolumeID = '' } = present.spec;
    const leaving = { fromVolumeID, replacedRecord: leakName(nodeName, fromVolumeID) };
    return { ...entry, action: 'Replace', volumeName: present.metadata.name, claimUID: claim.metadata.uid, ...leaving };
  }
  const volumeName = newVolumeName(inventory, source, claim, usedNames);
  if (claim?.spec.volumeName && claim.spec.volumeName !== volumeName) throw unboundObstacle(inventory, it, claim);
  requireNoRival(inventory, it, entry.name, volumeName);
  return { ...entry, action: claim ? 'Bind' : 'Create', volumeName, claimUID: claim?.metadata.uid };
}

function requireFit(it: string, claim: Claim, { entry, volumeMode }: Source): void {
  if (isDeleting(claim))
    throw new Obstacle('WaitingForDeletion', `${it} is still being deleted, which ends once no pod uses it.`);
  if (isGenericEphemeral(claim)) throw refusal(`${it} is an ephemeral volume, which goes with its pod.`);
  const { volumeMode: own = 'Filesystem' } = claim.spec;
  if (own !== volumeMode) throw refusal(`${it} has volumeMode ${own}, and ${entry.source} has ${volumeMode}.`);
}

/** Returns the volume whose data the claim has. A tenant can write any volumeName, so the volume must name it too. */
export function presentVolume({ cluster }: Inventory, { metadata, spec }: Claim): LocalVolume | undefined {
  const volume = cluster.volumes.get(spec.volumeName ?? '');
  return volume?.spec.claimRef?.uid === metadata.uid && volume.spec.volumeID && !isReleased(volume)
    ? volume
    : undefined;
}

function requireSwitchable({ cluster }: Inventory, it: string, volume: LocalVolume): void {
  const { metadata, spec, status = {} } = volume;
  const pv = cluster.persistentVolumes.get(metadata.name);
  if (isDeleting(volume)) throw refusal(`${it} has a volume that is being deleted. Delete the claim too.`);
  if (status.move && isEnlisted(volume))
    throw busy(`${it} is in ${describeProcedure(status.move)}, which must end first.`);
  if (status.savedMetadata ?? spec.import?.undo ?? isBeingImported(pv))
    throw busy(`${it} is being converted or imported, which must end first.`);
  if (!publishes(pv, spec.volumeID) && !isLostOrOrphaned(volume)) throw busy(`${it} waits for its PersistentVolume.`);
  const dispute = disputeOver(it, volume);
  if (dispute) throw dispute;
  const [finalizer] = pv ? blockingFinalizers(pv) : [];
  if (finalizer)
    throw refusal(`${it} has a PersistentVolume that the finalizer ${finalizer} keeps from being replaced.`);
}

/** A volume that disagrees with its PersistentVolume or its disk stays so until a person acts, so no restore waits for it. */
function disputeOver(it: string, volume: LocalVolume | undefined): Obstacle | undefined {
  const ready = volume && findCondition(volume, 'Ready');
  if (!hasReason(ready, 'MovedAway', 'RebindWaiting', 'BoundElsewhere')) return undefined;
  return refusal(`${it} needs an administrator first. ${ready?.message ?? ''}`);
}

/** The claim keeps its class, so its data must be of the kind that the class promises. */
function requireSameKind({ cluster }: Inventory, it: string, { spec }: LocalVolume, { entry }: Source): void {
  const [own, wanted] = [spec.poolName, entry.poolName].map((name) => kindOfPool(cluster.pools.get(name)));
  const unfit = (has: string, other: string) =>
    refusal(`${it} has ${has}, and ${entry.source} has ${other}. Delete the claim, and it is made again as it was.`);
  if (own && wanted && own !== wanted) throw unfit(own, wanted);
  const describe = (key: unknown) => (key ? 'encrypted data' : 'data that is not encrypted');
  if (Boolean(spec.encryption) !== Boolean(entry.key)) throw unfit(describe(spec.encryption), describe(entry.key));
}

function kindOfPool(pool: LocalPool | undefined): string | undefined {
  if (!pool?.spec.directory) return pool && (pool.spec.lvm ? 'an LV' : 'a whole disk');
  return isShared(pool) ? 'a shared directory' : 'a directory';
}

/**
 * Deleted data gets its former name, which manifests may use, unless other data has that. A volume that waits under the
 * name with no storage, as when its manifest was applied again, is filled.
 */
function newVolumeName(inventory: Inventory, source: Source, claim: Claim | undefined, usedNames: Set<string>): string {
  const { cluster, namespace } = inventory;
  const { entry, record } = source;
  const isFree = (name: string) => !cluster.volumes.get(name) && !cluster.persistentVolumes.get(name);
  // A claim whose volume has gone goes on naming it.
  if (claim && claim.spec.volumeName === provisionedName(claim) && isFree(provisionedName(claim)))
    return provisionedName(claim);
  if (!record)
    return derivedName(`restored-${entry.name}`, entry.snapshot?.volumeID ?? namespace, String(inventory.now));
  const name = record.spec.formerOwner?.name ?? record.metadata.name;
  const claimKey = keyOf({ namespace, name: entry.name });
  const isUsable = (isFree(name) || waitsFor(cluster.volumes.get(name), claimKey, record)) && !usedNames.has(name);
  return isUsable ? name : derivedName(`undeleted-${entry.name}`, record.metadata.uid);
}

function waitsFor(volume: LocalVolume | undefined, claimKey: string, record: LeakedVolume): boolean {
  if (!volume || storageID(volume)) return false;
  const { claimRef } = volume.spec;
  return (!claimRef || keyOf(claimRef) === claimKey) && canAttach(volume, record);
}

/** Says what is the matter with a claim that names a volume which is not its own. */
function unboundObstacle({ cluster }: Inventory, it: string, { spec: { volumeName = '' }, status }: Claim): Obstacle {
  const pv = cluster.persistentVolumes.get(volumeName);
  if (status?.phase !== 'Bound')
    return refusal(`${it} names volume ${volumeName}, and is not bound to it. Delete the claim, or have it rebound.`);
  const dispute = disputeOver(it, cluster.volumes.get(volumeName));
  if (pv && readVolumeAnnotation(pv)) return dispute ?? busy(`${it} is bound, which its LocalVolume has yet to note.`);
  return refusal(
    `${it} is bound to ${volumeName}, which is no LocalVolume of its own, so that data could not be kept.`,
  );
}

/** Of two volumes that wait for one claim, Kubernetes may bind either. */
function requireNoRival(inventory: Inventory, it: string, claimName: string, volumeName: string): void {
  const claimUID = inventory.claim(claimName)?.metadata.uid;
  for (const volume of inventory.volumesFor(claimName)) {
    const { metadata, spec } = volume;
    if (metadata.name === volumeName || isDeleting(volume)) continue;
    if (!spec.claimRef?.uid)
      throw refusal(
        `${it} has LocalVolume ${metadata.name} reserved for it. Change that one's claimRef, or delete it.`,
      );
    if (spec.claimRef.uid === claimUID) throw busy(`${it} is being given LocalVolume ${metadata.name}.`);
  }
}

/** The claim is gone by now, so to refuse would only keep its data from the user too. */
function omissionWarning(inventory: Inventory, { entry: { name }, record }: Source): string[] {
  const omitted = inventory.claim(name) ? undefined : record?.spec.claimTemplate?.omitted;
  const lack = `Claim ${inventory.namespace}/${name} comes back without these labels and annotations, which were too large to keep`;
  return omitted ? [`${lack}: ${omitted}`] : [];
}

function loneWarning({ metadata }: Pod): string[] {
  const managed = metadata.ownerReferences?.some(({ controller }) => controller);
  return managed ? [] : [`Pod ${keyOf(metadata)} has no controller, so nothing makes it again.`];
}

/** A database whose log is on a second claim needs both from the same moment, and on the same node. */
function siblingWarnings(inventory: Inventory, claims: RestoredClaim[]): string[] {
  const restored = new Set(claims.map(({ name }) => name));
  const warnings = claims.flatMap(({ name, nodeName }) =>
    inventory.podsUsing(name).flatMap((pod) =>
      claimNamesOf(pod).flatMap((other) => {
        const claim = restored.has(other) ? undefined : inventory.claim(other);
        const sibling = claim && !isGenericEphemeral(claim) && presentVolume(inventory, claim);
        if (!sibling) return [];
        const isApart = sibling.spec.nodeName !== nodeName && !sibling.status?.servedBy;
        const where = isApart
          ? ` That is on node ${sibling.spec.nodeName}, not ${nodeName}, so the pod cannot start.`
          : '';
        return `Pod ${keyOf(pod.metadata)} also uses claim ${keyOf(claim.metadata)}, which keeps its present data.${where}`;
      }),
    ),
  );
  return [...new Set(warnings)];
}
