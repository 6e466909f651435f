import type { Command } from 'commander';
import { findCondition } from '../../api/conditions.ts';
import { localNodes, whyNoCSI } from '../../api/local-node.ts';
import { localVolumes, type LocalVolume } from '../../api/local-volume.ts';
import { isDeleting, servingNode } from '../../api/owner.ts';
import { liveBoundClaim } from '../../binding/claims.ts';
import type { Client } from '../../kube/client.ts';
import { isPlaced } from '../../kube/objects.ts';
import { keyOf, persistentVolumes } from '../../kube/types.ts';
import { parsedFlag } from '../../runtime/flags.ts';
import { podsUsing, refuseTemporary, volumesOf } from '../shared/claims.ts';
import { changingCommand, noWaitFlag, type ChangeFlags } from '../shared/command.ts';
import { runPlan, type Plan, type Step } from '../shared/plan.ts';
import { firstPending, patchShown } from '../shared/progress.ts';
import type { Session } from '../shared/session.ts';
import { waitStep } from '../shared/steps.ts';
import { targetsOf, type Target } from '../shared/target.ts';
import { listOf } from '../shared/text.ts';

type Form = 'CSI' | 'Local';

interface Flags extends ChangeFlags {
  to: Form;
  wait: boolean;
}

function parseForm(text: string): Form {
  const form = (['CSI', 'Local'] as const).find((name) => name.toLowerCase() === text.trim().toLowerCase());
  if (!form) throw new Error('it must be CSI or Local');
  return form;
}

export function addConvertCommand(program: Command): void {
  changingCommand(program, 'convert', {
    summary: 'Publish a volume through CSI, or as a local PersistentVolume again.',
    details:
      'Sets spec.publish. The claim and the data stay, and the PersistentVolume is replaced once no pod uses it.',
    examples: {
      'So that VolumeSnapshots work on it': 'convert pvc/data-db-0 -n db --to CSI',
      "All of a pod's volumes, when it is next stopped": 'convert pod/db-0 -n db --to Local --no-wait',
    },
  })
    .argument('<target...>', "pvc/NAME, pod/NAME, or a LocalVolume's name", targetsOf('volume', 'claim', 'pod'))
    .addOption(parsedFlag('--to <form>', 'CSI or Local', parseForm).makeOptionMandatory())
    .addOption(noWaitFlag())
    .action((targets: Target[], flags: Flags) => runPlan(flags, (session) => planConvert(session, targets, flags)));
}

async function planConvert(session: Session, targets: Target[], { to, wait }: Flags): Promise<Plan> {
  const { client } = session;
  const all = (await Promise.all(targets.map((target) => volumesOf(session, target)))).flat();
  all.forEach(refuseTemporary);
  const volumes: LocalVolume[] = [];
  for (const volume of all) {
    const refusal = await whyNot(client, volume, to);
    if (refusal) throw new Error(`LocalVolume ${volume.metadata.name} cannot be converted. ${refusal}`);
    if (await pending(client, volume, to)) volumes.push(volume);
  }
  const names = volumes.map(({ metadata }) => metadata.name);
  const title = `Publish ${listOf('LocalVolume', names)} as ${to}`;
  if (volumes.length === 0) return { title, steps: [], outcome: `That is published as ${to} already.` };

  const pods = await Promise.all(
    volumes.flatMap(({ spec }) => (spec.claimRef ? podsUsing(client, spec.claimRef) : [])),
  );
  const placed = pods.flat().filter(isPlaced);
  const users = [...new Set(placed.map(({ metadata }) => keyOf(metadata)))];
  const steps = volumes.map((volume): Step => ({
    description: `Set publish: ${to} on LocalVolume ${volume.metadata.name}`,
    run: () => patchShown(client, localVolumes, volume, { spec: { publish: to } }),
  }));
  const awaitAll = waitStep('Wait until the new PersistentVolumes are there, and their claims are bound', () =>
    firstPending(volumes, (volume) => pending(client, volume, to)),
  );
  return {
    title,
    warnings: [
      users.length > 0 &&
        `Nothing is replaced while ${listOf('pod', users)} can run. Scale its workload to zero for a moment.`,
      to === 'CSI' && "Its pods will not start while their node's agent is down.",
    ],
    steps: wait ? [...steps, awaitAll] : steps,
    outcome: wait ? `Published as ${to}.` : 'The operator replaces each PersistentVolume once no pod uses it.',
  };
}

async function whyNot(client: Client, volume: LocalVolume, to: Form): Promise<string | undefined> {
  const { spec } = volume;
  if (isDeleting(volume)) return 'It is being deleted.';
  if (to === 'CSI') return whyNoCSI(servingNode(volume), await client.get(localNodes, { name: servingNode(volume) }));
  if (spec.encryption) return 'It is encrypted, and only CSI can open it.';
  if (spec.attributesClass) return 'Its claim has a VolumeAttributesClass, which needs CSI and cannot be taken off.';
  return spec.ioLimits && 'It has IO limits, which need CSI. Remove spec.ioLimits first.';
}

async function pending(client: Client, { metadata }: LocalVolume, to: Form): Promise<string | undefined> {
  const [volume, pv] = await Promise.all([client.get(localVolumes, metadata), client.get(persistentVolumes, metadata)]);
  if (volume?.metadata.uid !== metadata.uid) throw new Error(`LocalVolume ${metadata.name} has gone meanwhile`);
  const isInForm =
    (volume.spec.publish ?? 'Local') === to && pv && !isDeleting(pv) && Boolean(pv.spec.csi) === (to === 'CSI');
  if (!isInForm)
    return `${metadata.name}: ${findCondition(volume, 'Ready')?.message ?? 'The operator has yet to take it up.'}`;
  const claim = await liveBoundClaim(client, pv);
  return claim?.status?.phase === 'Lost'
    ? `Kubernetes has yet to bind claim ${keyOf(claim.metadata)} again.`
    : undefined;
}
