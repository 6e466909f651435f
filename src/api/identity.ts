import { createHash } from 'node:crypto';

export interface VolumeIDParts {
  poolIdentity: string;
  /** The UID of the object that made the storage. */
  key: string;
}

export function formatVolumeID({ poolIdentity, key }: VolumeIDParts): string {
  return `${poolIdentity}:${key}`;
}

export function parseVolumeID(volumeID: string): VolumeIDParts {
  const [poolIdentity = '', key = ''] = volumeID.split(':');
  return { poolIdentity, key };
}

/**
 * Returns a valid object name made of a readable prefix and a hash of the parts. Two writers with the same parts choose
 * the same name, so they cannot create the object twice.
 */
export function derivedName(prefix: string, ...parts: string[]): string {
  const digest = createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 12);
  return `${prefix.slice(0, 48).replace(/[.-]+$/, '')}-${digest}`;
}

export function leakName(nodeName: string, volumeID: string): string {
  return derivedName(nodeName, nodeName, volumeID);
}

export function agentLeaseName(nodeName: string): string {
  return nodeName.length <= 200 ? `agent-${nodeName}` : derivedName(`agent-${nodeName}`, nodeName);
}
