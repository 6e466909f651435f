import { expect } from 'chai';
import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { repository, run, temporaryDirectory } from '../lab/process.ts';
import type { Mutant } from './mutate.ts';

/** A test file under test/, and the words that select tests in it. */
export type Selection = [file: string, title?: string];

/** Call it inside a `describe`. It returns a check that the selected tests pass as they are, and fail with a mutant. */
export function useCopy() {
  let copy: ReturnType<typeof temporaryDirectory>;
  const passedUnchanged = new Set<string>();

  before('copy the source', () => {
    copy = temporaryDirectory('mutant');
    for (const name of ['src', 'test', 'scripts', 'config', 'crds', 'package.json', 'tsconfig.json']) {
      cpSync(join(repository, name), join(copy.path, name), { recursive: true });
    }
    for (const name of ['node_modules', '.tools']) symlinkSync(join(repository, name), join(copy.path, name));
  });
  after(() => copy?.remove());

  async function runTests([file, title]: Selection) {
    const options = { cwd: copy.path, timeout: 500_000 };
    if (file.startsWith('integration')) await run('node', ['scripts/build.js'], options);
    const report = join(copy.path, 'report.json');
    writeFileSync(report, '');
    const reporter = ['--reporter', 'json', '--reporter-option', `output=${report}`];
    const selection = [`test/${file}`, ...(title ? ['--fgrep', title] : [])];
    await run('mocha', ['--bail', '--exit', '--timeout', '120s', ...reporter, ...selection], options).catch(
      () => undefined,
    );
    return JSON.parse(readFileSync(report, 'utf8'));
  }

  return async function expectCaught({ file, text }: Mutant, selection: Selection) {
    if (!passedUnchanged.has(selection.join())) {
      const { failures, passes } = await runTests(selection);
      expect([failures, passes.length > 0], 'the tests with the check in place').to.deep.equal([[], true]);
      passedUnchanged.add(selection.join());
    }
    const path = join(copy.path, file);
    const original = readFileSync(path);
    writeFileSync(path, text);
    const { failures, passes } = await runTests(selection).finally(() => writeFileSync(path, original));
    // A lab that fails to start, or code that does not load, would prove nothing.
    const caught = failures.filter(({ title }) => !/hook|Uncaught error outside/.test(title));
    expect(caught, `the failures beside ${passes.length} passes in ${selection[0]}`).not.to.deep.equal([]);
  };
}
