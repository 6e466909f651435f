import { fails, filesystemFault, type Finding } from '../api/conditions.ts';
import { poolReport, type LocalNode } from '../api/local-node.ts';
import type { LocalVolume } from '../api/local-volume.ts';
import { hasReason } from '../api/reasons.ts';

const SEE = 'An administrator can see what fills it with kubectl localvolume top.';
const ADVICE = `Deleting files makes room, unless snapshots hold them: then delete those too. ${SEE}`;
const AFTER_FAILURE = `Its filesystem has failed for that, so deleting its files frees nothing, but deleting snapshots can. ${SEE} Once there is room, the filesystem must be mounted anew.`;

export function failedFilesystem(volume: LocalVolume): Finding | undefined {
  const fault = filesystemFault(volume);
  return hasReason(fault, 'FilesystemFailed') ? fault : undefined;
}

/**
 * Says why writes to a volume whose storage is whole fail, or are about to. A full thin pool comes first, as it is the
 * cause of whatever goes wrong with the filesystems in it. Tenants read this, so it names no other claim.
 */
export function writeFault(volume: LocalVolume, node: LocalNode | undefined): Finding | undefined {
  const { nodeName, poolName } = volume.spec;
  const pressure = poolReport(node, poolName)?.thin?.pressure;
  const pool = `Its thin pool, ${poolName} on node ${nodeName},`;
  if (pressure === 'Full' && failedFilesystem(volume)) return fails('PoolFull', `${pool} is full. ${AFTER_FAILURE}`);
  if (pressure === 'Full')
    return fails('PoolFull', `${pool} is full. Writes wait for a minute, and then fail. ${ADVICE}`);
  const warning = fails('PoolNearlyFull', `${pool} is nearly full. Once it is, writes to this volume fail. ${ADVICE}`);
  return filesystemFault(volume) ?? (pressure && warning);
}
