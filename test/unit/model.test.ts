import { expect } from 'chai';
import { runSearchInShards, type Result } from '../model/run.ts';
import { allVerdicts, rareVerdicts } from '../model/verdicts.ts';

const count = Number(process.env.HISTORIES ?? 1500);
const firstSeed = Number(process.env.SEED ?? 1);

describe(`the real controller and agents, in ${count} random histories from seed ${firstSeed}`, () => {
  let result: Result;

  before(async function () {
    this.timeout(0);
    result = await runSearchInShards({ firstSeed, count });
  });

  it('destroy only what a user asked them to, account for the rest, and finish what they can', () => {
    const { failure } = result;
    if (failure) expect.fail(`${failure.violation}\nPlay it again with SEED=${failure.seed}.\n${failure.trace}`);
    expect(result.played).to.equal(count);
  });

  it('give every verdict of every dangerous decision', function () {
    if (result.failure) this.skip();
    const given = Object.keys(result.verdicts);
    const never = allVerdicts.filter((verdict) => !given.includes(verdict));
    const unlisted = given.filter((verdict) => ![...allVerdicts, ...rareVerdicts].includes(verdict));
    expect({ never, unlisted }).to.deep.equal({ never: [], unlisted: [] });
  });

  it('reach every outcome', function () {
    if (result.failure) this.skip();
    expect(result.reached).to.include.members([
      ...['destroyed', 'discarded', 'purged', 'attached', 'evicted', 'expired', 'delayed', 'undeleted'],
      ...['NodeRemoved', 'StorageMissing', 'Retained', 'Unreferenced', 'Deleted', 'Moved', 'source purged'],
      ...['snapshot expired', 'snapshot expired under new terms'],
      ...['abandoned', 'abandoned for its kept source', 'asked which to undelete'],
      ...['switched back to its kept source', 'restored: Replace from a snapshot', 'restored: Create from a snapshot'],
      ...['restored: Replace from a record', 'restored: Create from a record'],
      ...['Restored', 'AlreadyRestored', 'Cancelled', 'ClaimChanged', 'SourceNotFound'].map((end) => `restore ${end}`),
      ...['Moved', 'Cancelled', 'VolumeDeleted', 'SwitchTimedOut', 'SourceLost', 'TargetLost'].map(
        (end) => `move ${end}`,
      ),
    ]);
  });
});

// These histories take about twice as long as the others.
const backupCount = Math.ceil(count / 8);

describe(`backups, in ${backupCount} random histories from seed ${firstSeed}`, () => {
  let result: Result;

  before(async function () {
    this.timeout(0);
    result = await runSearchInShards({ firstSeed, count: backupCount, kind: 'backups' });
  });

  it('are whole, expire only as asked, come back, and destroy nothing but their temporary storage', () => {
    const { failure } = result;
    if (failure) expect.fail(`${failure.violation}\nPlay it again with SEED=${failure.seed}.\n${failure.trace}`);
    expect(result.played).to.equal(backupCount);
  });

  it('reach every outcome', function () {
    if (result.failure) this.skip();
    expect(result.reached).to.include.members([
      ...['BackedUp', 'GaveWay', 'JobFailed', 'StoreUnreachable', 'NodeRemoved'].map((end) => `backup ${end}`),
      ...['backed up on a schedule', 'backup expired', 'remains of a backup forgotten'],
      ...['restored: Replace from a backup', 'restored: Create from a backup', 'restore JobFailed'],
      'temporary snapshot destroyed under a hold',
    ]);
  });
});
