// What a backup's Job is told of its claims.
import type { BackupTask, ClaimRecord } from '../../api/job-task.ts';
import { scheduleOfBackup, type BackedUpClaim, type LocalBackup } from '../../api/local-backup.ts';
import type { LocalVolume } from '../../api/local-volume.ts';
import { Annotation } from '../../api/names.ts';
import { toBytes } from '../../api/quantity.ts';
import { copyOfClaim } from '../../binding/claim-copy.ts';
import { classNameOf } from '../../binding/request.ts';
import type { Claim } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import type { JobPlan } from '../job/draft.ts';
import { podOf, repositoryOf } from './plan.ts';
import { ROOT } from './user.ts';

export interface Source {
  entry: BackedUpClaim;
  claim: Claim;
  volume: LocalVolume;
}

/** The task is one argument of the Job, and Linux takes 128 KiB in one. */
const MANIFEST_BYTES = 64 * 1024;

export const formatDataSince = (since: string, { metadata }: Claim) => `${since}/${metadata.uid}`;

/** The annotation counts only on the claim that it was written for. A copy of that manifest starts with a blank volume. */
function dataSince({ metadata }: Claim): string {
  const [since = '', uid] = metadata.annotations?.[Annotation.dataSince]?.split('/') ?? [];
  return uid === metadata.uid && /^[-\dT:]{19}Z$/.test(since) && Date.parse(since) ? since : metadata.creationTimestamp;
}

function recordOf({ entry, claim, volume }: Source, mostBytes: number): ClaimRecord {
  const { size, labels, annotations, omitted } = copyOfClaim(claim, mostBytes);
  const { accessModes, volumeMode, encryption } = volume.spec;
  return {
    ...{ name: entry.name, size, labels, annotations, omitted, storageClassName: classNameOf(claim), volumeMode },
    accessModes: accessModes.filter((mode) => claim.spec.accessModes?.includes(mode)),
    capacityBytes: toBytes(volume.status?.capacity ?? volume.spec.size),
    ...{ encrypted: encryption !== undefined, live: entry.snapshotName === undefined },
  };
}

export async function planJob(context: Context, backup: LocalBackup, sources: Source[]): Promise<JobPlan> {
  const {
    metadata: { namespace = '' },
    spec,
    status = {},
  } = backup;
  const { user = ROOT, dataTime: time = '', nodeName = '' } = status;
  const pod = await podOf(
    context,
    namespace,
    sources.map(({ entry }) => entry.name),
  );
  const placement = {
    nodeSelector: pod?.spec.nodeSelector,
    tolerations: pod?.spec.tolerations,
  } as BackupTask['placement'];
  const claims = sources.map((source) => ({
    record: recordOf(source, MANIFEST_BYTES / sources.length),
    ...{ uid: source.entry.uid, since: dataSince(source.claim) },
  }));
  const mounts = sources.map(
    ({
      entry: { name, snapshotName = name },
      volume: {
        spec: { volumeMode },
      },
    }) => ({ name, claimName: snapshotName, volumeMode }),
  );
  const { isKnown, otherUser } = repositoryOf(context, backup);
  return {
    task: {
      ...{ action: 'Backup', namespace, schedule: scheduleOfBackup(backup), time, user, placement, claims },
      mayMakeRepository: !isKnown && !otherUser,
    },
    secretName: spec.secretName,
    data: { user, node: context.view.nodes.get(nodeName), mounts },
  };
}
