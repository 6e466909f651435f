// Every LVM call goes through here.
import { StorageError } from '../../error.ts';
import { summarizeStderr, type CommandResult, type Host, type RunOptions } from '../../host/host.ts';
import { commandLog, LOG_SETTINGS, LOGGED_COMMANDS, type Exits } from './command-log.ts';

const SETTINGS = [
  // LVM would keep a file for every change of the last 30 days. Its backup of the current metadata stays on.
  'backup/archive=0',
  // The host's preferences must not change what we parse.
  'log/silent=0',
  'log/verbose=0',
  'log/command_names=0',
  'log/prefix="  "',
  'report/buffered=1',
  'report/columns_as_rows=0',
  'report/prefixes=0',
  'report/mark_hidden_devices=1',
  'report/time_format="%s"',
  'report/compact_output=0',
  'report/compact_output_cols=""',
  'report/list_item_separator=","',
];
const WITHOUT_LOG = ['log/report_command_log=0', 'report/output_format="basic"'];
const MAX_STUCK_PROCESSES = 8;

/** Says how to run one LVM command. */
export interface LvmOptions extends RunOptions {
  /** LVM is neither to check nor to rewrite its backup file, which is 40% of a command's work in a large group. */
  skipBackup?: boolean;
  /** LVM is to see these devices alone. */
  devices?: string[];
  /** With this, a command may return as soon as its log shows success. */
  exits?: Exits;
}

/** Runs LVM commands, and stops starting them while earlier ones cannot even be killed. */
export class LvmCommands {
  readonly #host: Host;
  readonly #stuck = new Set<object>();

  constructor(host: Host) {
    this.#host = host;
  }

  /** Runs `lvm` with settings that make its output predictable. */
  async run(args: string[], { exits, ...options }: LvmOptions = {}): Promise<CommandResult> {
    const [subcommand = ''] = args;
    if (!exits || !LOGGED_COMMANDS.includes(subcommand)) return this.#run(args, options);
    const logged = Promise.withResolvers<CommandResult>();
    const ended = this.#run(args, { ...options, log: { ...commandLog, onSuccess: logged.resolve } });
    const result = await Promise.race([logged.promise, ended]);
    const exit = ended.then(({ code, stderr }) => {
      if (code !== result.code)
        throw new StorageError('CommandFailed', `${subcommand} exited with code ${code}: ${summarizeStderr(stderr)}`);
    });
    // The caller may fail for another cause first, and then never looks.
    exit.catch(() => undefined);
    exits.push(exit);
    return result;
  }

  async #run([subcommand = '', ...args]: string[], { skipBackup, devices, ...options }: LvmOptions) {
    if (this.#stuck.size >= MAX_STUCK_PROCESSES) {
      throw new StorageError(
        'CommandTimedOut',
        `${subcommand} was not started: ${this.#stuck.size} earlier LVM commands are stuck in the kernel. Check the disks.`,
      );
    }
    const settings = [...SETTINGS, ...(options.log ? LOG_SETTINGS : WITHOUT_LOG)];
    if (this.#host.options.metadataOnly) settings.push('global/activation=0');
    if (skipBackup) settings.push('backup/backup=0');
    if (devices) settings.push(`devices/global_filter=${filterFor(devices)}`, 'devices/hints="none"');
    // lvmconfig would print the overrides in place of the host's settings.
    const overrides = subcommand === 'lvmconfig' ? [] : ['--config', settings.join(' ')];
    const child = { exited: false };
    const onExit = () => {
      child.exited = true;
      this.#stuck.delete(child);
    };
    try {
      return await this.#host.run(['lvm', subcommand, ...overrides, ...args], {
        ...options,
        onExit,
      });
    } catch (error) {
      if (isTimeout(error) && !child.exited) this.#stuck.add(child);
      throw error;
    }
  }
}

function filterFor(devices: string[]): string {
  return JSON.stringify([...devices.map((path) => `a|^${path.replace(/[.+*?$(){}]/g, '[$&]')}$|`), 'r|.*|']);
}

/** Says whether an error means that a command passed its deadline. */
export function isTimeout(error: unknown): boolean {
  return error instanceof StorageError && error.reason === 'CommandTimedOut';
}

/** Returns the name, or throws if LVM could take it for a flag, a tag or a path. */
export function checkName(kind: string, name: string): string {
  if (/^[\w+][\w.+-]{0,126}$/.test(name)) return name;
  throw new StorageError('Unsupported', `${JSON.stringify(name)} is not a valid name for a ${kind}`);
}
