import { InvalidArgumentError, type Command } from 'commander';
import type { SecretRef } from '../../api/data-key.ts';
import { changingCommand, type ChangeFlags } from '../shared/command.ts';
import { runPlan } from '../shared/plan.ts';
import { planPointKey } from './point.ts';

function parseSecret(text: string): SecretRef {
  const [, namespace, name] = /^([a-z0-9][-a-z0-9]*)\/([a-z0-9][-a-z0-9.]*)$/.exec(text) ?? [];
  if (!namespace || !name)
    throw new InvalidArgumentError("It must be a Secret's namespace and name, such as localvolume-keys/volume-key.");
  return { namespace, name };
}

export function addPointKeyCommand(program: Command): void {
  changingCommand(program, 'point-key', {
    summary: 'Have encrypted volumes, snapshots and kept data take their key from another Secret.',
    details: 'It changes all that name the first Secret, if the second has their passphrase. No data is rewritten.',
    examples: { 'So that the key outlives namespace db': 'point-key db/volume-key localvolume-keys/db' },
  })
    .argument('<from>', 'the Secret that they name now, as NAMESPACE/NAME; it may be gone', parseSecret)
    .argument('<to>', 'the Secret that they are to name', parseSecret)
    .action((from: SecretRef, to: SecretRef, flags: ChangeFlags) => {
      if (flags.namespace) throw new Error('this takes no -n: write each Secret as NAMESPACE/NAME');
      return runPlan(flags, (session) => planPointKey(session, from, to));
    });
}
