import { expect } from 'chai';
import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createProgram } from '../../src/cli/index.ts';
import { normalizeArguments } from '../../src/cli/shared/arguments.ts';
import { CASES, SHARED_FLAGS } from '../lab/plugin-cases.ts';
import { commandsOf } from '../lab/plugin-scene.ts';
import { repository } from '../lab/process.ts';

describe("the plugin's command line", () => {
  it('has no command or flag without a case in test/lab/plugin-cases.ts', () => {
    const own = commandsOf().flatMap(([name, { options }]) => [
      name,
      ...options.flatMap(({ long = '' }) => (SHARED_FLAGS.includes(long) ? [] : `${name} ${long}`)),
    ]);
    const tried = Object.entries(CASES).flatMap(([name, { flags = {} }]) => [
      name,
      ...Object.keys(flags).map((flag) => `${name} ${flag}`),
    ]);
    expect(tried.sort()).to.deep.equal(own.sort());
  });

  it('prints only through the module that escapes control characters', () => {
    const printing = globSync('src/cli/**/*.ts', { cwd: repository }).filter((file) =>
      /\bconsole\.|\bstd(out|err)\.write/.test(readFileSync(join(repository, file), 'utf8')),
    );
    expect(printing).to.deep.equal(['src/cli/shared/terminal.ts']);
  });

  const lines: [string, string | undefined][] = [
    ['-n db explain pvc/data', 'explain pvc/data -n db'],
    ['--context status -o=json status', 'status --context status -o json'],
    ['leaks -n=db --node purge purge --dry-run=client', 'leaks purge -n db --node purge --dry-run'],
    ['leaks -yn db ack r --note -n=x', 'leaks ack r -yn db --note -n=x'],
    ['undelete PVC a b snapshot/c', 'undelete PVC/a PVC/b snapshot/c'],
    ['explain pv', 'explain pv'],
    ['rebind pv pvc/new', 'rebind pv pvc/new'],
    ['disks add pv disk', 'disks add pv disk'],
    ['explain -n db -- -odd', 'explain -n db -- -odd'],
    ['explain x -n', 'explain x -n'],
    ['agent --node-name status', undefined],
    ['help status', undefined],
    ['--help', undefined],
  ];
  for (const [line, expected] of lines) {
    it(`reads ${line}`, () => {
      expect(normalizeArguments(createProgram('plugin'), line.split(' '))?.join(' ')).to.equal(expected);
    });
  }
});
