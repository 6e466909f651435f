// Runs the lines of docs/runbooks.md as they are written.
import { expect } from 'chai';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { runWithPlugin } from './cli.ts';
import type { Lab } from './lab.ts';
import { repository } from './process.ts';

/** These need an S3 server, so test/e2e/backups/mishaps.test.ts follows their runbooks. */
export const ALERTS_OF_BACKUPS = ['BackupOverdue', 'BackupUpkeepFailing', 'RepositoryDamaged'];

const ASKING = /localvolume (abandon|point-key|backup|(leaks|disks) [a-z]+) .*/;
/** By command: the exit code with which it reports the faults that it has found. */
const FINDING_FAULTS: [RegExp, number][] = [
  [/localvolume (status|explain|doctor|leaks --)/, 2],
  [/^restic check/, 1],
];

export function runbooksOf(lab: Lab, environment: () => object) {
  const commands = readFileSync(join(repository, 'docs/runbooks.md'), 'utf8')
    .split(/^## LocalVolume/m)
    .flatMap((section) =>
      [...section.matchAll(/```sh\n(.*?)\n```/gs)]
        .flatMap(([, block = '']) => block.split('\n'))
        .filter((line) => !line.startsWith('#'))
        .map((line) => ({ alert: section.split('\n')[0] ?? '', line, followed: false })),
    );
  const tested: string[] = [];

  return {
    /** Runs the runbook's line that holds `text`, answering yes. Returns what it printed. */
    runbook:
      (alert: string) =>
      async (text: string, words = {}) => {
        const command = commands.find((each) => each.alert === alert && each.line.includes(text));
        if (!command) throw new Error(`the runbook of ${alert} has no command with "${text}"`);
        const values = { NODE: 'a', POOL: 'default', NAMESPACE: 'default', GROUP: 'data', ...words };
        const filled = command.line.replaceAll(
          /\b([A-Z_]{4,}|(?<=pod\/)POD)\b/g,
          (word) => values[word] ?? expect.fail(`no value for ${word}`),
        );
        const line = filled.replace(ASKING, '$& --yes');
        const env = { KUBECONFIG: lab.cluster.kubeconfig, ...environment() };
        const { code, stdout, stderr } = await runWithPlugin('sh', ['-c', line], { env });
        const codes = FINDING_FAULTS.flatMap(([pattern, each]) => (pattern.test(line) ? each : []));
        expect(code, `${line}\n${stdout}${stderr}`).to.be.oneOf([0, ...codes]);
        command.followed = true;
        return stdout + stderr;
      },

    /** A test that must run every line of these alerts' runbooks. */
    itFollows: (alerts: string[], test: () => Promise<void>) => {
      tested.push(...alerts);
      it(alerts.join(', '), async () => {
        await test();
        const left = commands.filter(({ alert, followed }) => alerts.includes(alert) && !followed);
        expect(left, 'the lines that were not run').to.deep.equal([]);
      });
    },

    /** The alerts whose runbook has a command, and no such test in this file. */
    untested: () => [...new Set(commands.map(({ alert }) => alert))].filter((alert) => !tested.includes(alert)),
  };
}
