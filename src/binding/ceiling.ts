// Reads the size up to which a claim grows by itself.
import { Annotation } from '../api/names.ts';
import { toBytes } from '../api/quantity.ts';
import type { Claim, StorageClass } from '../kube/types.ts';

export type Ceiling = { bytes: number } | { problem: string };

/** A ceiling below this has lost its unit. */
const LEAST_BYTES = 2 ** 20;

/** Returns undefined for a claim that does not grow. Its annotation counts before its class. */
export function ceilingOf(claim: Claim, storageClass: StorageClass | undefined): Ceiling | undefined {
  const annotated = claim.metadata.annotations?.[Annotation.growUpTo];
  return annotated === undefined
    ? ceilingOfClass(storageClass)
    : readCeiling(annotated, `The annotation ${Annotation.growUpTo}`);
}

export function ceilingOfClass(storageClass: StorageClass | undefined): Ceiling | undefined {
  const text = storageClass?.parameters?.growUpTo;
  return text === undefined
    ? undefined
    : readCeiling(text, `growUpTo of StorageClass ${storageClass?.metadata.name ?? ''}`);
}

function readCeiling(text: string, where: string): Ceiling | undefined {
  if (text.trim().toLowerCase() === 'never') return undefined;
  const problem = `${where} is ${JSON.stringify(text)}. Use a size with its unit, such as 500Gi, or "never".`;
  try {
    const bytes = toBytes(text.trim());
    return bytes >= LEAST_BYTES ? { bytes } : { problem };
  } catch {
    return { problem };
  }
}
