// Plain readings of stored objects. The referee shares no logic with the operator, so that they share no mistake.
import { Label } from '../../../src/api/names.ts';
import type { Json } from '../../lab/api.ts';
import type { Author, Change, Store } from '../store.ts';
import type { Process } from '../process.ts';

export const idOf = ({ poolIdentity, key }: Json) => `${poolIdentity}:${key}`;
export const storageOf = (volume: Json): string | undefined => volume.spec.volumeID ?? volume.status?.volumeID;
export const isDeleting = (object: Json) => object.metadata.deletionTimestamp !== undefined;
export const isFinalized = (object: Json) => object.metadata.finalizers?.includes('localvolume.io/cleanup') === true;
export const isReplica = ({ kind }: Json) => kind === 'LocalReplica';
const OWNERS = ['LocalVolume', 'LocalReplica', 'LocalSnapshot'];
export const isOwner = ({ kind }: Json) => OWNERS.includes(kind);
export const ownersIn = (store: Store): Json[] => OWNERS.flatMap((kind) => store.list(kind));
export const conditionOf = (object: Json, type: string) =>
  object?.status?.conditions?.find((condition) => condition.type === type);

export const isTemporary = ({ spec }: Json) => spec.temporaryFor !== undefined;
/** Whether this is a Job of the operator, or the pod or a temporary claim of one. */
export const servesJob = ({ metadata }: Json) => metadata.labels?.[Label.jobOf] !== undefined;
export const claimsOfUsers = (store: Store) => store.list('PersistentVolumeClaim').filter((it) => !servesJob(it));

export const isOperator = (author: Author): author is Process => typeof author !== 'string';
export const isController = (author: Author): author is Process => isOperator(author) && !author.backend;

/** This change is the request to delete the object. */
export const isDeletion = ({ object, previous, gone }: Change) =>
  previous !== undefined && !isDeleting(previous) && (gone || isDeleting(object));

/** This change takes our finalizer off the object. */
export const isStrip = ({ object, previous, gone }: Change) =>
  previous !== undefined && isFinalized(previous) && (gone || !isFinalized(object));

/** The claims that are bound to the PersistentVolume of this name, or name it. */
export function claimsOn(store: Store, name: string): Json[] {
  const boundUID = store.get('PersistentVolume', name)?.spec.claimRef?.uid;
  const uses = ({ metadata, spec }) => spec.volumeName === name || metadata.uid === boundUID;
  return store.list('PersistentVolumeClaim').filter(uses);
}
