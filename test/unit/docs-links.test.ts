import { expect } from 'chai';
import { existsSync, globSync, readFileSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { repository } from '../lab/process.ts';

const read = (file: string) => readFileSync(join(repository, file), 'utf8');
const proseOf = (page: string) => read(page).replace(/^ *```.*?^ *```/gms, '');
const filesLike = (...patterns: string[]) =>
  globSync(patterns, { cwd: repository }).filter((file) => statSync(join(repository, file)).isFile());

/** The anchors that GitHub gives a page's headings. */
function anchorsOf(page: string) {
  const headings = proseOf(page).match(/(?<=^#+ ).+/gm) ?? [];
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

/** `target` is a path from the repository's root, with or without an anchor. */
function resolves(target: string) {
  const [file = '', anchor] = target.split('#');
  return existsSync(join(repository, file)) && (anchor === undefined || anchorsOf(file).includes(anchor));
}

function relativeLinksOf(page: string) {
  const links = proseOf(page).match(/(?<=\]\()(?!\w+:)[^)]+/g) ?? [];
  return links.map((link) => (link.startsWith('#') ? page + link : join(dirname(page), link)));
}

function expectToResolve(files: string[], targetsOf: (file: string) => string[]) {
  const references = files.flatMap((file) => targetsOf(file).map((target) => ({ file, target })));
  expect(references).to.have.length.above(0);
  expect(references.filter(({ target }) => !resolves(target))).to.deep.equal([]);
}

describe('the docs', () => {
  const pages = filesLike('docs/*.md');

  it('link only to files and headings that exist', () => {
    expectToResolve(['README.md', 'CHANGELOG.md', ...pages], relativeLinksOf);
  });

  it('have every page and heading that the source and the manifests name', () => {
    // An anchor in capitals is a placeholder.
    const named = (file: string) => read(file).match(/\bdocs\/[\w-]+\.md(#[a-z\d-]+)?/g) ?? [];
    expectToResolve(filesLike('src/**', 'config/**'), named);
  });
});
