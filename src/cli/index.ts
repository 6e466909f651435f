import { Command } from 'commander';
import { messageOf } from '../kube/errors.ts';
import { VERSION } from '../runtime/version.ts';
import { addRoleCommands } from './roles.ts';

export async function main(argv: string[]): Promise<void> {
  const program = new Command('localvolume')
    .description(
      'Node-local storage for Kubernetes that never leaks a volume silently and never destroys one by accident.',
    )
    .version(VERSION)
    .showHelpAfterError('(add --help for usage)');
  addRoleCommands(program);
  try {
    await program.parseAsync(argv);
  } catch (error) {
    console.error(`error: ${messageOf(error)}`);
    process.exit(1);
  }
}
