import { expect } from 'chai';
import { commandLog } from '../../src/storage/lvm/group/command-log.ts';

const row = (type, message, code = 0) =>
  `          {"log_type":"${type}", "log_message":"${message}", "log_ret_code":"${code}"}`;
const log = (...rows) => `  {\n      "log": [\n${rows.join(',\n')}\n      ]\n  }\n`;
const [SUCCESS, FAILURE] = [row('status', 'success', 1), row('status', 'failure', 5)];
const showsSuccess = (stdout: string) => commandLog.showsSuccess(stdout, stdout);

describe("LVM's command log", () => {
  it('shows success only when it is whole, and has no failure and no error', () => {
    const whole = log(row('warn', 'WARNING: not zeroed.'), SUCCESS);
    expect(showsSuccess(whole)).to.equal(true);
    for (let length = 0; length < whole.length; length++) expect(showsSuccess(whole.slice(0, length))).to.equal(false);
    for (const rows of [[], [SUCCESS, FAILURE], [row('error', 'Backup failed.'), SUCCESS], [row('print', 'created.')]])
      expect(showsSuccess(log(...rows)), rows.join()).to.equal(false);
  });

  it('gives its errors back as error output, and leaves JSON behind', () => {
    const stdout = log(
      row('error', String.raw`Volume group \"data\" not found`),
      row('warn', 'a "bare" quote'),
      FAILURE,
    );
    const result = commandLog.unfold({ code: 5, stdout, stderr: '  Earlier.\n' });
    expect(result.stderr).to.equal('  Earlier.\n  Volume group "data" not found\n  a "bare" quote\n');
    expect(JSON.parse(result.stdout)).to.eql({ log: [] });
  });
});
