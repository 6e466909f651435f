import type { Command } from 'commander';
import { changingCommand, type ChangeFlags } from '../shared/command.ts';
import { runPlan } from '../shared/plan.ts';
import { targetOf, type Target } from '../shared/target.ts';
import { planAbandon, type AbandonFlags } from './plan.ts';

export function addAbandonCommand(program: Command): void {
  changingCommand(program, 'abandon', {
    summary: 'Free a StatefulSet from a dead node, keeping the data on record.',
    details:
      'Sets the volume to Retain, then deletes the claim, its pods and the volume, so that the StatefulSet makes an ' +
      'empty one elsewhere, or goes back to the source that a move has kept. Refuses while the node is Ready or its agent answers.',
    examples: {
      'See what it would do': 'abandon pvc/data-db-0 -n db --dry-run',
      'Give the claim up': 'abandon pvc/data-db-0 -n db --note "mainboard failed"',
      'Go back to the data as it was before its move': 'abandon pvc/data-db-0 -n db --use-kept-source',
    },
  })
    .argument('<target>', "pvc/NAME, or a LocalVolume's name", targetOf('volume', 'claim'))
    .option('--note <text>', 'kept on the record, for the next person', 'abandoned with its node')
    .option('--use-kept-source', 'give the next claim the data as it was before its last move, not an empty volume')
    .action((target: Target, flags: ChangeFlags & AbandonFlags) =>
      runPlan(flags, (session) => planAbandon(session, target, flags)),
    );
}
