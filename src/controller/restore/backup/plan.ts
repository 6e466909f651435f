// Plans a restore from the backups that its survey has chosen.
import { randomUUID } from 'node:crypto';
import type { Answer, ChosenClaim } from '../../../api/job-task.ts';
import type { RestoreSpec } from '../../../api/local-restore.ts';
import { isLostOrOrphaned } from '../../../api/local-volume.ts';
import { toBytes, toQuantity } from '../../../api/quantity.ts';
import type { BackupSource } from '../../../api/restored-backup.ts';
import { planClaims, presentVolume, type Plan, type Source } from '../../../binding/restore/claims.ts';
import { Obstacle, type Inventory } from '../../../binding/restore/inventory.ts';
import { claimNamesOf } from '../../../kube/objects.ts';
import { claims, type Claim, type Pod } from '../../../kube/types.ts';
import { asUser, ROOT, userOfPod } from '../../backup/user.ts';
import type { Context } from '../../context.ts';
import { sizeOfReplica } from '../../replica/reconcile.ts';
import { keptDataRefusal } from '../../space/kept-data.ts';
import { Placer } from './place.ts';
import { shapeFor } from './shape.ts';

/** A volume may be this much larger than its claim asked for, as LVM and mkfs round sizes up. */
const ROUNDING_BYTES = 300 * 2 ** 20;

export function planBackups(
  context: Context,
  inventory: Inventory,
  spec: RestoreSpec & { backup: BackupSource },
  answer: Answer<'Survey'>,
): Plan {
  if (answer.refusal) throw new Obstacle(answer.refusal.reason, answer.refusal.message);
  const placer = new Placer(context);
  const warnings = [...answer.warnings];
  const sources = [...Map.groupBy(answer.chosen, ({ data }) => data.id).values()].flatMap((group) => {
    const members = group.map((chosen) => memberOf(context, inventory, spec.backup, chosen));
    const names = group.map(({ name }) => name);
    const [pod] = names.flatMap(inventory.podsUsing);
    const place = placer.choose({
      volumes: members,
      pod: pod?.spec ?? { containers: [], ...group[0]?.placement },
      presentNode: members.find(({ present }) => present)?.present?.spec.nodeName,
      stayingNode: pod && stayingNode(inventory, pod, names),
    });
    const named = `${inventory.namespace}/${names.join(', ')}`;
    if (typeof place === 'string') throw new Obstacle('NoTarget', `No node can take claim ${named}. ${place}`);
    if (place.mismatch)
      warnings.push(`Claim ${named} goes to node ${place.nodeName}, where its pod may not run: ${place.mismatch}.`);
    warnings.push(...members.flatMap((member) => warningsFor(inventory, member)));
    // In a new cluster the pod may have another user, as under OpenShift, and only that one may be allowed.
    const user = asUser(pod ? userOfPod(pod, names) : (group[0]?.user ?? ROOT), spec.backup.runAsUser);
    return members.map(({ chosen: { name, time, data }, shape, template }): Source => ({
      volumeMode: data.volumeMode,
      entry: {
        ...{ name, source: `backup ${data.id} (taken ${time})`, dataTime: time },
        ...{ nodeName: place.nodeName, poolName: shape.pool.metadata.name },
        backup: { ...data, user, claim: template },
        key: shape.spec.encryption,
      },
    }));
  });
  const plan = planClaims(inventory, sources, spec.replace);
  return { ...plan, warnings: [...warnings, ...plan.warnings] };
}

/** Returns what the claim is made from if it does not exist, and what its size is raised to if it does. */
function templateOf(source: BackupSource, { data, record }: ChosenClaim, existing: Claim | undefined) {
  // A quota goes by what the claim asks for, and a manifest in a repository is the tenant's own word.
  const asked =
    record?.size && toBytes(record.size) + ROUNDING_BYTES >= data.sizeBytes ? record.size : toQuantity(data.sizeBytes);
  const { labels, annotations, omitted, accessModes = ['ReadWriteOnce' as const] } = record ?? {};
  const storageClassName = source.storageClassName ?? record?.storageClassName ?? '';
  return { size: asked, storageClassName, accessModes, ...(!existing && { labels, annotations, omitted }) };
}

function memberOf(context: Context, inventory: Inventory, source: BackupSource, chosen: ChosenClaim) {
  const { name, data } = chosen;
  const { namespace } = inventory;
  const existing = inventory.claim(name);
  const present = existing && presentVolume(inventory, existing);
  const template = templateOf(source, chosen, existing);
  const { size, storageClassName, accessModes } = template;
  const spec = {
    storageClassName,
    accessModes,
    volumeMode: data.volumeMode,
    resources: { requests: { storage: size } },
  };
  // This stands for the claim that is yet to be made, to see what its class would give it.
  const metadata = { namespace, name, uid: randomUUID(), resourceVersion: '', creationTimestamp: '' };
  const claim: Claim = existing ?? { ...claims, metadata, spec };
  const shape = shapeFor(context, claim, present);
  const refusal = typeof shape === 'string' ? shape : keptDataRefusal(context, namespace, shape.pool);
  if (typeof shape === 'string' || refusal)
    throw new Obstacle('CannotRestore', `Claim ${namespace}/${name}: ${refusal ?? ''}`);
  const ownBytes = present ? sizeOfReplica(present) : toBytes(claim.spec.resources?.requests?.storage ?? 0);
  return { chosen, present, shape, template, bytes: Math.max(data.sizeBytes, ownBytes) };
}

function stayingNode(inventory: Inventory, pod: Pod, restored: string[]): string | undefined {
  const volumes = claimNamesOf(pod).flatMap((name) => {
    const claim = restored.includes(name) ? undefined : inventory.claim(name);
    return (claim && presentVolume(inventory, claim)) ?? [];
  });
  return volumes.find((volume) => !isLostOrOrphaned(volume) && !volume.status?.servedBy)?.spec.nodeName;
}

function warningsFor(
  { namespace }: Inventory,
  { chosen: { name, record }, shape, template }: ReturnType<typeof memberOf>,
): string[] {
  const it = `Claim ${namespace}/${name}`;
  return [
    !record && `${it} comes from a snapshot that plain restic has made. Nothing tells whether that passed over a file.`,
    record?.live && `${it} was backed up while it could be written to, so its files may not be of one instant.`,
    record?.encrypted && !shape.spec.encryption && `${it} was encrypted, and its new volume is not.`,
    template.omitted &&
      `${it} comes back without these labels and annotations, which were too large to keep: ${template.omitted}`,
  ].filter((warning) => typeof warning === 'string');
}
