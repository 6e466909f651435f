import { expect } from 'chai';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { repository } from '../lab/process.ts';
import { mutants } from '../soak/mutants.ts';

const read = (file: string) => readFileSync(join(repository, file), 'utf8');

describe('the list of safety checks', () => {
  it('names each check as the source has it, exactly once', () => {
    const stale = mutants.filter(({ file, check }) => read(file).split(check).length !== 2);
    expect(stale.map(({ file, check }) => `${file}: ${check}`)).to.deep.equal([]);
  });

  it('names tests that exist', () => {
    expect(mutants.filter(({ test: [file, title] }) => !read(`test/${file}`).includes(title))).to.deep.equal([]);
  });
});
