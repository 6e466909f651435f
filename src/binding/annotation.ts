// What a PersistentVolume remembers of its LocalVolume. Every later release must read it.
import * as z from 'zod';
import { localVolumes, type LocalVolume } from '../api/local-volume.ts';
import { Annotation } from '../api/names.ts';
import { hasFinalizer } from '../api/owner.ts';
import type { PersistentVolume } from '../kube/types.ts';

const annotationSchema = z.object({
  version: z.literal(1),
  uid: z.string(),
  /** The volume's deletionPolicy follows the PV's reclaim policy. */
  followsPolicy: z.boolean(),
  spec: localVolumes.schema.shape.spec.required({ volumeID: true }),
});

export type VolumeAnnotation = z.output<typeof annotationSchema>;

export function followsPolicy({ metadata }: LocalVolume): boolean {
  return metadata.annotations?.[Annotation.reclaimPolicySeen] !== undefined;
}

export function formatVolumeAnnotation(volume: LocalVolume): string {
  // A rebuilt volume is always Retain, so its policy is not kept.
  const spec = { ...volume.spec, deletionPolicy: undefined };
  return JSON.stringify({ version: 1, uid: volume.metadata.uid, followsPolicy: followsPolicy(volume), spec });
}

/** Undefined for a PV that is not ours, or whose record cannot be read. */
export function readVolumeAnnotation({ metadata }: PersistentVolume): VolumeAnnotation | undefined {
  const text = metadata.annotations?.[Annotation.volume];
  try {
    return text === undefined ? undefined : annotationSchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

export function publishes(pv: PersistentVolume | undefined, volumeID: string | undefined): boolean {
  return pv !== undefined && volumeID !== undefined && readVolumeAnnotation(pv)?.spec.volumeID === volumeID;
}

/** Another provisioner's PV that stands for the same LV as the volume of its name, half-way through an import. */
export function isBeingImported(pv: PersistentVolume | undefined): boolean {
  return pv?.metadata.annotations?.[Annotation.importing] !== undefined;
}

/** Also true of a PV of ours whose record cannot be read: unknown is not absent. */
export function mayPublish(pv: PersistentVolume | undefined, volumeID: string | undefined): boolean {
  return publishes(pv, volumeID) || (pv !== undefined && hasFinalizer(pv) && !readVolumeAnnotation(pv));
}
