import { Command } from 'commander';
import { basename } from 'node:path';
import { isForbidden, isKindMissing, messageOf } from '../kube/errors.ts';
import { VERSION } from '../runtime/version.ts';
import { addAbandonCommand } from './abandon/index.ts';
import { addBackupCommand } from './backup/index.ts';
import { addBackupsCommand } from './backup/list.ts';
import { addConvertCommand } from './convert/index.ts';
import { addDisksCommand } from './disks/index.ts';
import { addDoctorCommand } from './doctor/index.ts';
import { addExplainCommand } from './explain/index.ts';
import { addImportCommand } from './import/index.ts';
import { addPointKeyCommand } from './keys/index.ts';
import { addLeaksCommand } from './leaks/index.ts';
import { addMoveCommands } from './move/index.ts';
import { addRebindCommand } from './rebind/index.ts';
import { addRestoreCommand } from './restore/index.ts';
import { normalizeArguments } from './shared/arguments.ts';
import { Exit, Unfinished } from './shared/exit.ts';
import { printMessage } from './shared/terminal.ts';
import { addSnapshotCommand } from './snapshot/index.ts';
import { addSnapshotsCommand } from './snapshot/list.ts';
import { addStatusCommand } from './status/index.ts';
import { addTopCommand } from './top/index.ts';
import { addUndeleteCommand } from './undelete/index.ts';

export function createProgram(name: string): Command {
  const program = new Command(name)
    .description(
      'Node-local storage for Kubernetes that never leaks a volume silently and never destroys one by accident.',
    )
    .version(VERSION)
    .showHelpAfterError('(add --help for usage)');
  addStatusCommand(program);
  addTopCommand(program);
  addExplainCommand(program);
  addDoctorCommand(program);
  addLeaksCommand(program);
  addUndeleteCommand(program);
  addMoveCommands(program);
  addDisksCommand(program);
  addConvertCommand(program);
  addPointKeyCommand(program);
  addSnapshotCommand(program);
  addSnapshotsCommand(program);
  addBackupCommand(program);
  addBackupsCommand(program);
  addRestoreCommand(program);
  addRebindCommand(program);
  addAbandonCommand(program);
  addImportCommand(program);
  return program;
}

function hintFor(error: unknown): string {
  if (isKindMissing(error)) return '\nIs the operator installed? Run: kubectl localvolume doctor';
  const needsCluster = isForbidden(error) && error.message.includes('at the cluster scope');
  return needsCluster ? "\nThis needs more than a namespace's rights. Ask an administrator to run it." : '';
}

/** `loadRoles` gives the commands `controller` and `agent`, whose code and libraries no other command needs. */
export async function main(argv: string[], loadRoles: () => Promise<(program: Command) => void>): Promise<void> {
  const [, path = '', ...args] = argv;
  const asPlugin = basename(path).startsWith('kubectl-');
  const program = createProgram(asPlugin ? 'kubectl localvolume' : 'localvolume');
  const pluginArgs = normalizeArguments(program, args);
  if (!asPlugin && !pluginArgs) (await loadRoles())(program);
  try {
    await program.parseAsync(pluginArgs ?? args, { from: 'user' });
  } catch (error) {
    printMessage(`error: ${messageOf(error)}${hintFor(error)}`);
    process.exit(error instanceof Unfinished ? Exit.unfinished : Exit.failed);
  }
}
