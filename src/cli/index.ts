import { Command } from 'commander';
import { basename } from 'node:path';
import { isKindMissing, messageOf } from '../kube/errors.ts';
import { VERSION } from '../runtime/version.ts';
import { addImportCommand } from './import/index.ts';
import { addRoleCommands } from './roles.ts';
import { Exit, Unfinished } from './shared/exit.ts';

export async function main(argv: string[]): Promise<void> {
  const asPlugin = basename(argv[1] ?? '').startsWith('kubectl-');
  const program = new Command(asPlugin ? 'kubectl localvolume' : 'localvolume')
    .description(
      'Node-local storage for Kubernetes that never leaks a volume silently and never destroys one by accident.',
    )
    .version(VERSION)
    .showHelpAfterError('(add --help for usage)');
  addImportCommand(program);
  addRoleCommands(program);
  try {
    await program.parseAsync(argv);
  } catch (error) {
    const hint = isKindMissing(error) ? '\nIs the operator installed? Run: kubectl localvolume doctor' : '';
    console.error(`error: ${messageOf(error)}${hint}`);
    process.exit(error instanceof Unfinished ? Exit.unfinished : Exit.failed);
  }
}
