import { Option, type Command } from 'commander';
import { leakedVolumes, type LeakedVolume } from '../../api/leaked-volume.ts';
import { Annotation } from '../../api/names.ts';
import { parsedFlag, parseName } from '../../runtime/flags.ts';
import { allNamespacesFlag, changingCommand, readingCommand, type ChangeFlags } from '../shared/command.ts';
import { runPlan, type Plan } from '../shared/plan.ts';
import { patchShown } from '../shared/progress.ts';
import { withSession, type Session, type SessionFlags } from '../shared/session.ts';
import { targetOf, targetsOf, type Target } from '../shared/target.ts';
import { count } from '../shared/text.ts';
import { showLeaks } from './list.ts';
import { planBulkPurge, planPurge } from './purge.ts';
import { describeLeak } from './records.ts';
import type { RecoverFlags } from './recover-volume.ts';
import { planRecovery } from './recover.ts';
import { readRecords, recordOf, selectLeaks, type Filter } from './select.ts';

const RECORD_TARGETS = ['record', 'claim', 'snapshot', 'volume'] as const;
const RECORD_HELP = "a LeakedVolume's name, or what it was: pvc/NAME, snapshot/NAME or lvol/NAME";

type AcknowledgeFlags = ChangeFlags & Filter & { note: string; undo?: boolean };

export function addLeaksCommand(program: Command): void {
  const leaks = program.command('leaks').description('List, recover, purge or acknowledge storage that has no volume.');
  leaks.addHelpText(
    'after',
    '\nExamples:\n  kubectl localvolume leaks --node worker-1\n  kubectl localvolume leaks recover --help',
  );
  const list = readingCommand(leaks, 'list', {
    summary: 'List the records; the default.',
    examples: { 'All records': 'leaks', 'Those of one node': 'leaks --node worker-1' },
    isDefault: true,
  });
  withFilters(list)
    .addOption(allNamespacesFlag())
    .action((flags: SessionFlags & Filter) => withSession(flags, (session) => showLeaks(session, flags)));
  addRecover(leaks);
  addPurge(leaks);
  addAcknowledge(leaks);
}

function addRecover(leaks: Command): void {
  changingCommand(leaks, 'recover', {
    summary: 'Give kept data a LocalVolume, or a LocalSnapshot, again.',
    details: 'The data is attached as it is, under deletionPolicy Retain, and reserved for one claim.',
    examples: {
      'Under its old name, for its old claim': 'leaks recover worker-1-3f9c2a71b0de',
      'Beside the claim that replaced it': 'leaks recover worker-1-3f9c2a71b0de --claim old-data -n db --create-claim',
    },
  })
    .argument('<record>', RECORD_HELP, targetOf(...RECORD_TARGETS))
    .addOption(parsedFlag('--name <name>', "of the new object; else the former owner's", parseName))
    .addOption(parsedFlag('--claim <name>', 'reserve it for this claim; else for its former one', parseName))
    .option('--create-claim', 'create that claim if it does not exist')
    .addOption(parsedFlag('--storage-class <name>', "of the new volume; else the claim's, or none", parseName))
    .action((target: Target, flags: ChangeFlags & RecoverFlags) =>
      runPlan(flags, async (session) => {
        const { leak, origin } = recordOf(session, await readRecords(session), target);
        // With --claim, -n says where the data is to go, which need not be where it came from.
        if (!flags.claim) session.requireCovered(`record ${leak.metadata.name}`, origin?.namespace);
        return planRecovery(session, leak, flags);
      }),
    );
}

function addPurge(leaks: Command): void {
  const purge = changingCommand(leaks, 'purge', {
    summary: 'Destroy kept data for good.',
    details: 'Sets deletionPolicy to Delete. Storage that is open, held or named by a volume is still not destroyed.',
    examples: {
      'One record': 'leaks purge worker-1-3f9c2a71b0de',
      "See what purging a node's records would do": 'leaks purge --node worker-1 --dry-run',
      'Free the room that deleted data holds in a pool': 'leaks purge --deleted --pool fast',
      'The same, but spare deleted claims': 'leaks purge --deleted --snapshots --pool fast',
    },
  });
  withSelection(purge)
    .option('--deleted', 'deleted data that could still be undeleted, in place of leaks')
    .option('--snapshots', 'only the records of snapshots')
    .action((targets: Target[], flags: ChangeFlags & Filter) =>
      runPlan(flags, async (session) => {
        const leaks = await selectLeaks(session, targets, flags);
        return targets.length > 0 ? planPurge(session, leaks) : planBulkPurge(session, leaks);
      }),
    );
}

function addAcknowledge(leaks: Command): void {
  const acknowledge = changingCommand(leaks, 'acknowledge', {
    summary: 'Mark leaks as known, so that they raise no alert.',
    examples: { 'A node that is away for repair': 'leaks acknowledge --node worker-1 --note "new mainboard ordered"' },
  });
  withSelection(acknowledge)
    .alias('ack')
    .option('--note <text>', 'kept on the record, for the next person', 'acknowledged')
    .addOption(new Option('--undo', 'take the acknowledgement back').conflicts('note'))
    .action((targets: Target[], flags: AcknowledgeFlags) =>
      runPlan(flags, async (session) => planAcknowledge(session, await selectLeaks(session, targets, flags), flags)),
    );
}

function withSelection(command: Command): Command {
  return withFilters(command)
    .option('--all', 'every record; -n narrows it')
    .argument('[records...]', RECORD_HELP, targetsOf(...RECORD_TARGETS));
}

function withFilters(command: Command): Command {
  return command
    .addOption(parsedFlag('--node <name>', 'the records of this node', parseName))
    .addOption(parsedFlag('--pool <name>', 'the records of this pool', parseName));
}

function planAcknowledge({ client }: Session, leaks: LeakedVolume[], { note, undo }: AcknowledgeFlags): Plan {
  const annotations = { [Annotation.acknowledged]: undo ? null : note };
  const records = count(leaks.length, 'record');
  const outcome = undo ? `${records} can raise alerts again.` : `Acknowledged ${records}. The data is untouched.`;
  return {
    title: undo ? `Take back the acknowledgement of ${records}` : `Acknowledge ${records}, to raise no alert`,
    steps: leaks.map((leak) => ({
      description: `${undo ? 'Unmark' : 'Mark'} ${describeLeak(leak)}`,
      run: () => patchShown(client, leakedVolumes, leak, { metadata: { annotations } }),
    })),
    outcome: leaks.length > 0 ? outcome : 'No record matches.',
    details: { leaks: leaks.map(({ metadata }) => metadata.name) },
  };
}
