import { createHash } from 'node:crypto';
import { expect } from 'chai';
import { formatPage, pack, parsePage, readOutcome, unpack, type Page } from '../../src/api/job-task.ts';

/** Text that does not compress. */
const noise = (length: number, seed = '') =>
  createHash('shake256', { outputLength: length }).update(seed).digest('hex');
const survey = (warning: string) => ({ answer: { held: [], chosen: [], warnings: [warning] } });

function pagesOf(outcome: Parameters<typeof formatPage>[0]): Page[] {
  const page = (index: number) => parsePage(formatPage(outcome, index))!;
  return Array.from({ length: page(0).count }, (_, index) => page(index));
}

describe("a Job's task", () => {
  it('arrives as it was, in an argument that the kubelet does not expand', () => {
    const task = { annotations: { note: '$(RESTIC_PASSWORD) $$ "größe" 💾\n' } };
    expect(pack(task)).to.match(/^[A-Za-z0-9+/=]+$/);
    expect(unpack(pack(task))).to.eql(task);
  });
});

describe("a Job's answer", () => {
  const done = { answer: { id: '4f2a91c0', bytesRead: 2 ** 45, bytesAdded: 0 } };
  const long = survey(noise(8000));

  it('takes one page for a backup, and one for a failure', () => {
    const failed = { failure: { reason: 'StoreFull', message: noise(750) } } as const;
    for (const outcome of [done, failed]) {
      expect(pagesOf(outcome)).to.have.length(1);
      expect(readOutcome('Backup', pagesOf(outcome))).to.eql(outcome);
    }
  });

  it('arrives whole at each length around the end of a page, and has no empty page', () => {
    const lengths = new Set<number>();
    for (let length = 1900; length < 2300; length++) {
      const outcome = survey(noise(length));
      const pages = pagesOf(outcome);
      expect(readOutcome('Survey', pages)).to.eql(outcome);
      expect(pages.map(({ text }) => text)).not.to.include('');
      lengths.add(pack(outcome).length);
    }
    expect([...lengths]).to.include.members([2996, 3000, 3004]);
  });

  it("has pages that fit one container's share of a pod with three sidecars", () => {
    expect(pagesOf(long)).to.have.length.above(2);
    expect(formatPage(long, 0)).to.have.length.at.most((12 * 1024) / 4);
  });

  it('has one digest on all of its pages, which an answer that differs only at its end has not', () => {
    const digestsOf = (outcome) => new Set(pagesOf(outcome).map(({ digest }) => digest));
    expect(digestsOf(long).size).to.equal(1);
    expect(digestsOf(survey(`${noise(8000)}!`))).not.to.eql(digestsOf(long));
  });

  it('still gives its digest for a page that it no longer has', () =>
    expect(parsePage(formatPage(done, 2))).to.eql({ ...pagesOf(done)[0], text: '' }));

  for (const [name, message] of Object.entries({
    'no message': undefined,
    "the end of a crashed Job's log": 'Error: out of memory\n    at main',
    'a count of 0': '0123456789ab 0 AAAA',
    'a page after other text': `note\n${formatPage(done, 0)}`,
  }))
    it(`is not seen in ${name}`, () => expect(parsePage(message)).to.equal(undefined));

  const claim = (name: string) => ({
    ...{ name, time: '2030-01-01T00:00:00Z' },
    data: {
      ...{ id: '4f2a91c0', snapshotID: 'ab12', path: '/data/data' },
      ...{ volumeMode: 'Filesystem', sizeBytes: 1, since: '2030-01-01T00:00:00Z' },
    },
  });
  const choosing = (name: string) => ({ answer: { held: [], chosen: [claim(name)], warnings: [] } });

  it('may choose a claim, but not by a name that no claim can have', () => {
    expect(readOutcome('Survey', pagesOf(choosing('data-db-0')))).to.eql(choosing('data-db-0'));
    expect(readOutcome('Survey', pagesOf(choosing('../data')))).to.equal(undefined);
  });

  for (const [name, pages] of Object.entries({
    'no pages': () => [],
    'its last page missing': () => pagesOf(long).slice(0, -1),
    'its first page missing': () => pagesOf(long).slice(1),
    "another task's fields": () => pagesOf(done),
    'a reason that no Job gives': () => pagesOf({ failure: { reason: 'BackedUp' as never, message: '' } }),
    'more than 8 MiB once it is unpacked': () => pagesOf(survey('a'.repeat(8 * 2 ** 20))),
  }))
    it(`cannot be read with ${name}`, () => expect(readOutcome('Survey', pages())).to.equal(undefined));
});
