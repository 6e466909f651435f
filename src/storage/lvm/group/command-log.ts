// LVM idles for longer than it has worked before it exits, while the kernel takes down its asynchronous IO. Its command
// log gives the outcome before that, once the group is unlocked and its backup written. LVM's D-Bus service goes by it too.
import type { CommandLog } from '../../host/host.ts';

/**
 * Collects the exits of commands after which their caller has gone on at once. Each has the last word on its command, so
 * the caller must await them all before it reports any success.
 */
export type Exits = Promise<unknown>[];

/** lvchange is not among these, since with a command log LVM 2.03.16 crashes on `--select`. */
export const LOGGED_COMMANDS = ['fullreport', 'lvcreate'];

export const LOG_SETTINGS = [
  'log/report_command_log=1',
  'log/command_log_selection="all"',
  'log/command_log_cols="log_type,log_message,log_ret_code"',
  'log/command_log_sort="log_seq_num"',
  'report/output_format="json"',
];

const START = '"log": [';
/** Not every version of LVM escapes its messages well enough for JSON.parse. */
const ROW = /^ *\{"log_type":"(\w+)", "log_message":"(.*)", "log_ret_code":"(\d+)"\},?$/gm;
const SUCCESS = '1';

function rowsOf(stdout: string) {
  const start = stdout.lastIndexOf(START);
  const rows = start < 0 ? [] : [...stdout.slice(start).matchAll(ROW)];
  return rows.map(([, type, message = '', code]) => ({ type, message: message.replace(/\\(["\\])/g, '$1'), code }));
}

export const commandLog: Omit<CommandLog, 'onSuccess'> = {
  showsSuccess(stdout, lastPiece) {
    if (!/(^|\n) *\}\n$/.test(lastPiece.slice(-64)) || !/\]\s*\}\n$/.test(stdout.slice(-64))) return false;
    const rows = rowsOf(stdout);
    const verdicts = rows.filter(({ type }) => type === 'status');
    // After an error that LVM has passed over, the exit code has the last word.
    return (
      verdicts.length > 0 &&
      verdicts.every(({ code }) => code === SUCCESS) &&
      !rows.some(({ type }) => type === 'error')
    );
  },

  /** The log takes in the errors and warnings that LVM would otherwise print. */
  unfold({ code, stdout, stderr }) {
    const faults = rowsOf(stdout).filter(({ type }) => type === 'error' || type === 'warn');
    const start = stdout.lastIndexOf(START);
    return {
      code,
      stdout: start < 0 ? stdout : stdout.slice(0, start) + stdout.slice(start).replace(ROW, ''),
      stderr: stderr + faults.map(({ message }) => `  ${message}\n`).join(''),
    };
  },
};
