import type { Command } from 'commander';
import { changingCommand, type ChangeFlags } from '../shared/command.ts';
import { runPlan } from '../shared/plan.ts';
import { targetOf, type Target } from '../shared/target.ts';
import { planRebind, planRebindAll } from './plan.ts';

interface Flags extends ChangeFlags {
  all?: boolean;
  createClaim?: boolean;
}

export function addRebindCommand(program: Command): void {
  changingCommand(program, 'rebind', {
    summary: "Give a volume's data to a new, restored or other claim.",
    details: "Sets the LocalVolume's claimRef. A volume is never taken from a claim that is bound to it.",
    examples: {
      'To a new claim of the same name': 'rebind db-0',
      'To another claim, and create that': 'rebind db-0 pvc/inspect -n debug --create-claim',
      'After a restore, when every claim has a new UID': 'rebind --all --dry-run',
    },
  })
    .argument('[volume]', "a LocalVolume's name", targetOf('volume'))
    .argument('[claim]', 'pvc/NAME; else a claim of the name that it last had', targetOf('claim'))
    .option('--create-claim', 'create the claim if it does not exist')
    .option('--all', 'every volume for which a new claim of the same name waits; -n narrows it')
    .action((volume: Target | undefined, claim: Target | undefined, flags: Flags) => {
      if (Boolean(volume) === Boolean(flags.all)) throw new Error('either name a volume, or use --all');
      if (flags.all && flags.createClaim) throw new Error('--all binds claims that exist, and takes no --create-claim');
      return runPlan(flags, (session) => {
        if (!volume) return planRebindAll(session);
        return planRebind(session, volume.name, claim && { namespace: session.namespace, name: claim.name }, flags);
      });
    });
}
