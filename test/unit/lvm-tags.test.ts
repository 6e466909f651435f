import { expect } from 'chai';
import * as fc from 'fast-check';
import { identify } from '../../src/storage/lvm/group/ownership.ts';
import type { LogicalVolume } from '../../src/storage/lvm/group/report.ts';
import { formatTags, parseTags, type LvMeta } from '../../src/storage/lvm/group/tags.ts';

const GROUP = 'PmfgH4-TQzq-Xe29-mvav-8nfG-CTsu-7UgYcK';
const LV = '8FsVdP-z8vf-BM2G-8vdt-du6j-cAsV-fkrN2e';
const KEY = '0b6f1c0e-52d3-4a55-9c0e-3f1f6f1d2a77';

// Disks in the field hold these. Never edit them: add a fixture for each new version.
const VERSION_1 = [
  'localvolume.io/version=1',
  `localvolume.io/id=${GROUP}:${KEY}`,
  'localvolume.io/pool=default',
  'localvolume.io/owner=7d1e3a52-90aa-4c0b-8a51-c2f4f0f6b001',
  'localvolume.io/name=nightly',
  'localvolume.io/namespace=db',
  'localvolume.io/state=destroying',
  'localvolume.io/mode=Filesystem',
  'localvolume.io/fs=xfs',
  `localvolume.io/lv=${LV}`,
  'localvolume.io/wiped=Zero:33554432',
];
const VERSION_1_META: LvMeta = {
  poolIdentity: GROUP,
  key: KEY,
  poolName: 'default',
  owner: { kind: 'LocalSnapshot', uid: '7d1e3a52-90aa-4c0b-8a51-c2f4f0f6b001', name: 'nightly', namespace: 'db' },
  state: 'destroying',
  volumeMode: 'Filesystem',
  fsType: 'xfs',
  lvUUID: LV,
  wiped: { method: 'Zero', bytes: 33554432 },
};
const without = (field: string) => VERSION_1.filter((tag) => !tag.startsWith(`localvolume.io/${field}=`));

describe('LV tags', () => {
  it('of version 1 are read and written as released', () => {
    expect(parseTags([...VERSION_1, 'backup=daily', 'optional.localvolume.io/note=1'])).to.deep.equal(VERSION_1_META);
    expect(formatTags(VERSION_1_META)).to.deep.equal(VERSION_1);
  });

  it('of an imported LV are read as released', () => {
    const meta = parseTags([...VERSION_1, 'localvolume.io/imported=Old_home+1']);
    expect(meta).to.deep.equal({ ...VERSION_1_META, importedName: 'Old_home+1' });
  });

  it('say when a snapshot of a group was cut, unless that cannot be read', () => {
    const cutAt = new Date('2030-01-01T00:00:00Z');
    const tags = [...VERSION_1, 'optional.localvolume.io/cut=1893456000'];
    expect(formatTags({ ...VERSION_1_META, cutAt })).to.deep.equal(tags);
    expect(parseTags(tags)).to.deep.equal({ ...VERSION_1_META, cutAt });
    expect(parseTags([...VERSION_1, 'optional.localvolume.io/cut=noon'])).to.deep.equal(VERSION_1_META);
  });

  it('say that the owner is a replica', () => {
    const tags = [...without('namespace'), 'localvolume.io/kind=LocalReplica'];
    const meta = parseTags(tags) as LvMeta;
    expect(meta.owner).to.include({ kind: 'LocalReplica', name: 'nightly' });
    expect(formatTags(meta)).to.have.members(tags);
  });

  it('give back any Kubernetes name, in any order', async () => {
    const name = fc.stringMatching(/^[a-z0-9][a-z0-9.-]{0,252}$/, { size: 'max' });
    await fc.assert(
      fc.property(fc.uuid(), name, name, fc.maxSafeNat(), (uid, ownerName, poolName, bytes) => {
        const wiped = { method: 'Discard', bytes } as const;
        const meta = {
          ...VERSION_1_META,
          key: uid,
          poolName,
          owner: { kind: 'LocalVolume', uid, name: ownerName } as const,
          wiped,
        };
        expect(parseTags(formatTags(meta).sort())).to.deep.equal(meta);
      }),
    );
  });

  it('never carry text that could end a tag or a selection', async () => {
    await fc.assert(
      fc.property(fc.string(), fc.constantFrom(',', '"', ' ', '}', '|', '\n'), (text, special) => {
        const owner = { ...VERSION_1_META.owner, uid: text + special, name: 'a' };
        expect(() => formatTags({ ...VERSION_1_META, owner })).to.throw(/cannot be an LVM tag/);
      }),
    );
  });

  const damaged: [string, string[], RegExp][] = [
    ['a later version', [...without('version'), 'localvolume.io/version=2'], /version 2/],
    ['two states', [...VERSION_1, 'localvolume.io/state=ready'], /two values/],
    ['an unknown state', [...without('state'), 'localvolume.io/state=gone'], /io\/state/],
    ['an unknown kind of owner', [...VERSION_1, 'localvolume.io/kind=LocalBackup'], /io\/kind/],
    ['an unknown field', [...VERSION_1, 'localvolume.io/colour=red'], /needs a newer release.*io\/colour/],
    ...['version', 'id', 'pool', 'owner', 'name', 'state', 'mode', 'fs'].map((field): [string, string[], RegExp] => [
      `no ${field}`,
      without(field),
      new RegExp(`io/${field}`),
    ]),
  ];
  for (const [title, tags, problem] of damaged) {
    it(`with ${title} are refused`, () => {
      expect(parseTags(tags)).to.have.property('problem').that.matches(problem);
    });
  }
});

describe('whose an LV is', () => {
  const ours = { name: `localvolume-${KEY}`, uuid: LV, tags: VERSION_1 };
  const cases: [string, object, string, string][] = [
    ['as we made it', {}, GROUP, 'ours'],
    ['with no tags and another name', { name: 'home', tags: [] }, GROUP, 'foreign'],
    ['with our name and no tags', { tags: [] }, GROUP, 'in unreadable'],
    ['renamed', { name: 'mine' }, GROUP, 'in unreadable'],
    ['renamed, with damaged tags', { name: 'mine', tags: without('state') }, GROUP, 'in unreadable'],
    ['a copy under our name', { uuid: 'other' }, GROUP, 'in unreadable'],
    ['in a cloned group', {}, 'other', 'in unreadable'],
    ['a copy under its own name', { name: 'copy', uuid: 'other' }, GROUP, 'reported'],
  ];
  const classify = (verdict) => {
    if (!verdict) return 'foreign';
    if (verdict.meta) return 'ours';
    return verdict.key === KEY ? 'in unreadable' : 'reported';
  };
  for (const [title, difference, group, expected] of cases) {
    it(`${title}: ${expected}`, () => {
      expect(classify(identify({ ...ours, ...difference } as LogicalVolume, group))).to.equal(expected);
    });
  }
});
