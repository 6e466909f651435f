import { findCondition } from '../../api/conditions.ts';
import { isKeptForGood, leakedVolumes, type LeakedVolume } from '../../api/leaked-volume.ts';
import { localSnapshots } from '../../api/local-snapshot.ts';
import {
  describeOwner,
  isDeleting,
  ownerDefinition,
  ownerKey,
  ownerOfRecord,
  type OwnerName,
} from '../../api/owner.ts';
import { describeKeptSource, sourceIn } from '../abandon/kept-source.ts';
import { planKeyCheck } from '../keys/check.ts';
import { readOperator } from '../shared/operator.ts';
import type { Plan, Step } from '../shared/plan.ts';
import { patchShown } from '../shared/progress.ts';
import type { Session } from '../shared/session.ts';
import { waitStep } from '../shared/steps.ts';
import { handOver } from '../undelete/hand-over.ts';
import { describeLeak, isReachable, ownersByVolumeID } from './records.ts';
import { volumeRecovery, type RecoverFlags, type Recovery } from './recover-volume.ts';

export async function planRecovery(session: Session, leak: LeakedVolume, flags: RecoverFlags): Promise<Plan> {
  const { client } = session;
  const { volumeID, nodeName } = leak.spec;
  const former = ownerOfRecord(leak);
  const [operator, owners] = await Promise.all([readOperator(session), ownersByVolumeID(client)]);
  const recovery = await (former?.kind === 'LocalSnapshot'
    ? snapshotRecovery(session, leak, former, flags)
    : volumeRecovery(session, leak, flags));
  const { owner, attach, bind = [], warnings = [], next = '' } = recovery;
  const currentOwner = owners.get(volumeID);
  if (currentOwner && ownerKey(currentOwner) !== ownerKey(owner)) {
    throw new Error(`the storage is already named by ${describeOwner(currentOwner)}`);
  }
  const stopPurge: Step = {
    description: 'Set deletionPolicy Retain on the record, so that the data is not destroyed meanwhile',
    run: () => patchShown(client, leakedVolumes, leak, { spec: { deletionPolicy: 'Retain', purgeAfter: null } }),
  };
  const reachable = isReachable(leak, operator);
  const keys = await planKeyCheck(session, [leak]);
  return {
    title: `Recover ${describeLeak(leak)}`,
    warnings: [
      leak.spec.reason === 'Moved' && `This is ${describeKeptSource(sourceIn(leak), operator.now)}.`,
      ...warnings,
      ...keys.warnings,
    ],
    steps: [
      ...(isKeptForGood(leak) ? [] : [stopPurge]),
      ...attach,
      ...(reachable ? [awaitAttachment(session, leak, owner), ...bind] : []),
      ...keys.steps,
    ],
    outcome: reachable
      ? `${describeOwner(owner)} has the data, with deletionPolicy Retain. ${next}`.trim()
      : `${describeOwner(owner)} gets the data when node ${nodeName}, its agent and its disk are back.`,
    details: { recoveredAs: owner },
  };
}

async function snapshotRecovery(
  { client }: Session,
  leak: LeakedVolume,
  former: OwnerName,
  flags: RecoverFlags,
): Promise<Recovery> {
  const { nodeName, poolName, volumeID, formerClaim } = leak.spec;
  if (flags.claim ?? flags.createClaim ?? flags.storageClass !== undefined) {
    throw new Error('this is a snapshot, which no claim can bind: recover it, then restore it through dataSourceRef');
  }
  // The agent attaches a snapshot only in the namespace that it was taken in.
  const metadata = { namespace: former.namespace, name: flags.name ?? former.name };
  const owner = { kind: former.kind, ...metadata };
  const existing = await client.get(localSnapshots, owner);
  if (existing && (existing.spec.volumeID !== volumeID || isDeleting(existing))) {
    throw new Error(`${describeOwner(owner)} exists: choose another name with --name`);
  }
  const spec = { claimName: formerClaim?.name ?? former.name, nodeName, poolName, volumeID };
  const attach =
    leak.spec.namespaceUID && former.namespace ? [handOver(client, former.namespace, [leak.metadata.name])] : [];
  if (!existing) {
    attach.push({
      description: `Create ${describeOwner(owner)} with the record's volumeID`,
      run: () => client.create(localSnapshots, { metadata, spec: { ...spec, deletionPolicy: 'Retain' } }),
    });
  } else if (existing.spec.deletionPolicy === 'Delete') {
    attach.push({
      description: `Set deletionPolicy Retain on ${describeOwner(owner)}`,
      run: () => patchShown(client, localSnapshots, existing, { spec: { deletionPolicy: 'Retain' } }),
    });
  }
  return { owner, attach, next: 'A claim restores it through dataSourceRef.' };
}

function awaitAttachment({ client }: Session, leak: LeakedVolume, name: OwnerName): Step {
  return waitStep('Wait until the agent has attached the data', async () => {
    const owner = await client.get(ownerDefinition(name), name);
    if (!owner) throw new Error(`${describeOwner(name)} was deleted meanwhile`);
    const ready = findCondition(owner, 'Ready');
    if (ready?.status !== 'True') return ready?.message ?? 'The controller has yet to take it up.';
    return (await client.get(leakedVolumes, leak.metadata)) && 'The agent has yet to drop the record.';
  });
}
