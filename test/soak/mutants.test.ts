import { expect } from 'chai';
import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { repository, run, temporaryDirectory } from '../lab/process.ts';
import { requireRoot } from '../lab/root.ts';
import { mutants, type Mutant } from './mutants.ts';

describe('a test goes red without the check', function () {
  this.timeout(600_000);
  let copy: ReturnType<typeof temporaryDirectory>;

  before(function () {
    requireRoot(this);
    copy = temporaryDirectory('mutant');
    for (const name of ['src', 'test', 'scripts', 'config', 'crds', 'package.json', 'tsconfig.json']) {
      cpSync(join(repository, name), join(copy.path, name), { recursive: true });
    }
    for (const name of ['node_modules', '.tools']) symlinkSync(join(repository, name), join(copy.path, name));
  });
  after(() => copy?.remove());

  async function runTest([file, title]: Mutant['test']) {
    const options = { cwd: copy.path, timeout: 500_000 };
    if (file.startsWith('integration')) await run('node', ['scripts/build.js'], options);
    const report = join(copy.path, 'report.json');
    const reporter = ['--reporter', 'json', '--reporter-option', `output=${report}`];
    writeFileSync(report, '');
    const selection = [`test/${file}`, ...(title ? ['--fgrep', title] : [])];
    await run('mocha', ['--bail', '--timeout', '120s', ...reporter, ...selection], options).catch(() => undefined);
    return JSON.parse(readFileSync(report, 'utf8'));
  }

  const passedUnchanged = new Set<string>();

  for (const { file, check, without, test } of mutants) {
    it(`${file}: ${check}`, async () => {
      if (!passedUnchanged.has(test.join())) {
        const { failures, passes } = await runTest(test);
        expect([failures, passes.length > 0], 'the test with the check in place').to.deep.equal([[], true]);
        passedUnchanged.add(test.join());
      }
      const path = join(copy.path, file);
      const original = readFileSync(path, 'utf8');
      writeFileSync(
        path,
        original.replace(check, () => without),
      );
      const { failures, passes } = await runTest(test).finally(() => writeFileSync(path, original));
      // A lab that fails to start, or code that does not load, would prove nothing.
      const caught = failures.filter(({ title }) => !/hook|Uncaught error outside/.test(title));
      expect(caught, `${passes.length} tests of ${test[0]} pass`).to.have.length(1);
    });
  }
});
