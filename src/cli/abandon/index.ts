import type { Command } from 'commander';
import { hasSwitched, type LocalVolume } from '../../api/local-volume.ts';
import { keyOf, type Claim } from '../../kube/types.ts';
import { planFallbackKeyCheck } from '../keys/check.ts';
import { changingCommand, type ChangeFlags } from '../shared/command.ts';
import { runPlan, type Plan, type Step } from '../shared/plan.ts';
import type { Session } from '../shared/session.ts';
import { deleteClaim } from '../shared/steps.ts';
import { targetsOf, type Target } from '../shared/target.ts';
import { offerBackups } from './from-backup.ts';
import { describeKeptSource, fallbackName, fallbackVolume, recoverBeside, type KeptSource } from './kept-source.ts';
import { describeParting, findLost, requireDeadNode, type Lost } from './lost.ts';
import { awaitFallback, callOffPurge, createFallback, deletePods, deleteVolume, keepData } from './steps.ts';
import { planSwitchBack } from './switch-back.ts';

export function addAbandonCommand(program: Command): void {
  changingCommand(program, 'abandon', {
    summary: 'Free a StatefulSet from a dead node, keeping the data on record.',
    details:
      'Sets the volumes to Retain, then deletes the claims, their pods and the volumes, so that the StatefulSet makes ' +
      'empty ones elsewhere. Or it switches the claims back to the sources that a move has kept. Refuses while the node is Ready or its agent answers.',
    examples: {
      'See what it would do': 'abandon pod/db-0 -n db --dry-run',
      'Give two claims up': 'abandon pvc/data-db-0 pvc/wal-db-0 -n db --note "mainboard failed"',
      'Go back to the data as it was before its move': 'abandon pod/db-0 -n db --use-kept-source',
    },
  })
    .argument('<targets...>', "pod/NAME, pvc/NAME, or a LocalVolume's name", targetsOf('volume', 'claim', 'pod'))
    .option('--note <text>', 'kept on the record, for the next person', 'abandoned with its node')
    .option('--use-kept-source', 'go on with the data as it was before its last move, not with an empty volume')
    .action((targets: Target[], flags: ChangeFlags & AbandonFlags) =>
      runPlan(flags, (session) => planAbandon(session, targets, flags)),
    );
}

interface AbandonFlags {
  note: string;
  useKeptSource?: boolean;
}

/** The steps, before and after the volume is deleted, that give the claim's next pod its storage. */
interface Replacement {
  before: Step[];
  after: Step[];
  warnings: string[];
  outcome?: string;
}

async function planAbandon(session: Session, targets: Target[], flags: AbandonFlags): Promise<Plan> {
  const { client } = session;
  const { note } = flags;
  const lost = await findLost(session, targets);
  const parting = describeParting(lost);
  if (parting && flags.useKeptSource)
    throw new Error(`nothing changed, or the pod would get data of two different times. ${parting}`);
  const keep = lost.map(({ volume }) => keepData(client, volume, note, () => requireDeadNode(session, volume)));
  const nodeNames = [...new Set(lost.map(({ volume }) => volume.spec.nodeName))].join(' and ');
  // Deleting its Node stops nothing on a machine, so this holds for an absent node too.
  const mayRun =
    lost.some(({ claim }) => claim) &&
    `Make sure that ${nodeNames} is off. If it is only cut off, the old pod still runs.`;
  const subjects = lost.map(
    ({ claim, volume }) => `${claim ? `claim ${keyOf(claim.metadata)} and ` : ''}LocalVolume ${volume.metadata.name}`,
  );
  const title = `Abandon ${subjects.join(', ')}: node ${nodeNames} is ${lost.every(({ node }) => node === 'Absent') ? 'gone' : 'not ready'}`;
  const volumes = lost.map(({ volume, record, source, backedUp }) => ({
    volume: volume.metadata.name,
    leak: record,
    keptSource: source?.recordName,
    backup: backedUp?.backup.status?.id,
  }));
  const common = { title, details: { ...volumes[0], volumes } };
  const onRecord = lost.map((each) => describeRecord(session, each));

  const switching = flags.useKeptSource ? await planSwitchBack(session, lost) : undefined;
  if (switching) {
    const { warnings, steps, outcome } = switching;
    return {
      ...common,
      warnings: [...warnings, mayRun],
      steps: [...keep, ...steps],
      outcome: [...outcome, ...onRecord].join('\n'),
    };
  }
  const replacements = await Promise.all(lost.map((each) => replacementFor(session, each, flags)));
  // All claims are deleted before any pod, or the StatefulSet's next pod would keep those that are left.
  const steps = [
    ...keep,
    ...replacements.flatMap(({ before }) => before),
    ...lost.flatMap(({ claim }) => (claim ? deleteClaim(client, claim) : [])),
    ...lost.flatMap(({ claim, pods, volume }) => (claim ? deletePods(session, claim, pods, volume.spec.nodeName) : [])),
    ...lost.map(({ volume }) => deleteVolume(client, volume, note)),
    ...replacements.flatMap(({ after }) => after),
  ];
  const backups = offerBackups(session, flags.useKeptSource ? [] : lost.filter(({ hasFallback }) => !hasFallback));
  return {
    ...common,
    warnings: [...new Set(replacements.flatMap(({ warnings }) => warnings)), ...backups.warnings, parting, mayRun],
    steps,
    outcome: [...onRecord, ...replacements.flatMap(({ outcome }) => outcome ?? []), ...backups.outcome].join('\n'),
  };
}

function describeRecord(session: Session, { volume, record }: Lost): string {
  if (!record) return `${volume.metadata.name} is gone. It never had any storage.`;
  const recover = session.kubectl(['localvolume', 'leaks', 'recover', record]);
  return `The data is on record as LeakedVolume ${record}. If the node comes back: ${recover}`;
}

async function replacementFor(session: Session, { volume, claim, source, hasFallback }: Lost, flags: AbandonFlags) {
  if (!flags.useKeptSource && !hasFallback) return withEmptyVolume(session, volume, claim, source);
  return withKeptSource(session, volume, hasFallback ? undefined : requireSource(volume, source));
}

function requireSource({ metadata, spec }: LocalVolume, source: KeptSource | undefined): KeptSource {
  if (!source)
    throw new Error(`nothing changed: no move has left a source of ${metadata.name} that is whole and in reach`);
  if (spec.claimRef) return source;
  const recover = `localvolume leaks recover ${source.recordName} --claim NAME`;
  throw new Error(`nothing changed: ${metadata.name} has no claim. To give its kept source to one: kubectl ${recover}`);
}

function withEmptyVolume(session: Session, volume: LocalVolume, claim?: Claim, source?: KeptSource): Replacement {
  const empty = 'A StatefulSet starts again with an empty volume. The application must restore or replicate its data.';
  const warnings = claim ? [empty] : [];
  if (!source) return { before: [], after: [], warnings };
  const kept = `Node ${source.place.nodeName} keeps ${describeKeptSource(source, session.client.now())}`;
  const recover = session.kubectl(recoverBeside(source, volume.spec.claimRef));
  return {
    before: source.record?.spec.deletionPolicy === 'Delete' ? [callOffPurge(session.client, source)] : [],
    after: [],
    warnings: [`${kept}. To go on with that, say no and add --use-kept-source.`, ...warnings],
    outcome: `${kept}, until you purge it. To reach it: ${recover}`,
  };
}

/** Without a `source`, the fallback volume exists already. */
async function withKeptSource(session: Session, volume: LocalVolume, source?: KeptSource): Promise<Replacement> {
  const { client } = session;
  const name = fallbackName(volume);
  const create = source ? [createFallback(client, fallbackVolume(volume, source), source)] : [];
  // A volume that is stuck in its switch lets go of its source only when it is deleted.
  const [early, late] = hasSwitched(volume) ? [[], [awaitFallback(client, name)]] : [[awaitFallback(client, name)], []];
  const loss = source?.leftAt && `The claim gets ${describeKeptSource(source, client.now())}. Later writes are lost.`;
  const keys = await planFallbackKeyCheck(session, volume, source?.record);
  return {
    before: [...keys.steps, ...create, ...early],
    after: late,
    warnings: [...(loss ? [loss] : []), ...keys.warnings],
    outcome: `LocalVolume ${name} has the kept source, with deletionPolicy Retain. The next claim named ${volume.spec.claimRef?.name ?? ''} binds to it.`,
  };
}
