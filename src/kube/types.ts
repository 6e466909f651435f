import type * as k8s from '@kubernetes/client-node';

export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid: string;
  resourceVersion: string;
  generation?: number;
  creationTimestamp: string;
  deletionTimestamp?: string;
  finalizers?: string[];
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  ownerReferences?: { apiVersion: string; kind: string; name: string; uid: string; controller?: boolean }[];
  managedFields?: { time?: string; fieldsV1?: object }[];
}

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
}

export interface Resource<T extends KubeObject = KubeObject> {
  apiVersion: string;
  kind: string;
  plural: string;
  /** Never set: it carries the objects' type. */
  objectType?: T;
}

export interface ObjectName {
  name: string;
  namespace?: string;
}

export interface Selection {
  namespace?: string;
  fieldSelector?: string;
  labelSelector?: string;
}

export type Log = Record<'debug' | 'info' | 'warn' | 'error', (message: string, fields?: object) => unknown>;

/** A library model as it is on the wire, where times are strings. */
export type Wire<T> = T extends Date ? string : T extends object ? { [Key in keyof T]: Wire<T[Key]> } : T;

type Stored<Model, Always extends keyof Model = never> = KubeObject &
  Wire<Omit<Model, keyof KubeObject> & Required<Pick<Model, Always>>>;

export type Node = Stored<k8s.V1Node>;
export type Pod = Stored<k8s.V1Pod, 'spec'>;
export type Job = Stored<k8s.V1Job>;
export type PersistentVolume = Stored<k8s.V1PersistentVolume, 'spec'>;
export type Claim = Stored<k8s.V1PersistentVolumeClaim, 'spec'>;
export type ResourceQuota = Stored<k8s.V1ResourceQuota, 'spec'>;
export type StorageClass = Stored<k8s.V1StorageClass>;
export type CSIDriver = Stored<k8s.V1CSIDriver, 'spec'>;
export type StorageCapacity = Stored<k8s.V1CSIStorageCapacity>;
export type Lease = Stored<k8s.V1Lease, 'spec'>;
export type Event = Stored<k8s.CoreV1Event>;
export type CustomResourceDefinition = Stored<k8s.V1CustomResourceDefinition, 'spec'>;

export function resource<T extends KubeObject>(apiVersion: string, kind: string): Resource<T> {
  return { apiVersion, kind, plural: `${kind.toLowerCase().replace(/s$/, 'se').replace(/y$/, 'ie')}s` };
}

export const STORAGE_API = 'storage.k8s.io/v1';

export const nodes = resource<Node>('v1', 'Node');
export const namespaces = resource('v1', 'Namespace');
export const resourceQuotas = resource<ResourceQuota>('v1', 'ResourceQuota');
export const pods = resource<Pod>('v1', 'Pod');
export const jobs = resource<Job>('batch/v1', 'Job');
export const events = resource<Event>('v1', 'Event');
export const persistentVolumes = resource<PersistentVolume>('v1', 'PersistentVolume');
export const claims = resource<Claim>('v1', 'PersistentVolumeClaim');
export const storageClasses = resource<StorageClass>(STORAGE_API, 'StorageClass');
export const csiDrivers = resource<CSIDriver>(STORAGE_API, 'CSIDriver');
export const storageCapacities = resource<StorageCapacity>(STORAGE_API, 'CSIStorageCapacity');
export const leases = resource<Lease>('coordination.k8s.io/v1', 'Lease');
export const customResourceDefinitions = resource<CustomResourceDefinition>(
  'apiextensions.k8s.io/v1',
  'CustomResourceDefinition',
);

export function keyOf({ name, namespace }: ObjectName): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** The form that a Lease's times must have. */
export function microTime(): string {
  return new Date().toISOString().replace('Z', '000Z');
}
