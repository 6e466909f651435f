import { cp, mkdir, readFile, writeFile } from 'node:fs/promises';
import { expect } from 'chai';
import { DirectoryBackend } from '../../src/storage/directory/index.ts';
import { DiscoveryBackend } from '../../src/storage/discovery/index.ts';
import { Host } from '../../src/storage/host.ts';
import { present, refused } from '../lab/backend.ts';
import { Scratch } from '../lab/filesystem.ts';

const fixture = (name) => `${import.meta.dirname}/../fixtures/records-v1/${name}.json`;
const host = new Host({ nsenter: false, metadataOnly: false, commandTimeoutMs: 10_000 });
const ref = { poolIdentity: '0123456789abcdef0123-m2', key: 'db' };
const owner = { uid: '6f1c0d1e-52a7-4b0e-9a55-0c3f6d2f8a41', name: 'db-0' };

describe('version 1 records and markers', () => {
  let scratch, backend, record;
  beforeEach(async () => {
    scratch = await Scratch.create();
    const directory = { path: scratch.path, shared: false };
    backend = new DirectoryBackend(host, { name: 'default', reserveBytes: 0, wipe: 'Zero', directory });
    record = `${scratch.path}/${ref.poolIdentity}/db.json`;
    await cp(fixture('directory-marker'), `${scratch.path}/.localvolume/pool.json`);
    await cp(fixture('directory-record'), record);
    await mkdir(`${scratch.path}/${ref.poolIdentity}/db`);
  });
  afterEach(() => scratch.remove());

  it('reads a directory pool', async () => {
    const { identity, volumes } = await present(backend);
    expect(identity).to.equal(ref.poolIdentity);
    expect(volumes).to.have.length(1);
    expect(volumes[0]).to.deep.include({ ...ref, owner, poolName: 'default', state: 'ready', sizeBytes: 1048576 });
    expect(volumes[0]).to.include({ path: `${scratch.path}/${ref.poolIdentity}/db`, sizeEnforced: false });
  });

  it('reads a discovery pool', async () => {
    const path = `${scratch.path}/disks`;
    await cp(fixture('discovery-marker'), `${path}/.localvolume/pool.json`);
    await cp(fixture('discovery-record'), `${path}/.localvolume/${ref.poolIdentity}/db.json`);
    const config = { name: 'disks', reserveBytes: 0, wipe: 'Zero', discovery: { path } } as const;
    const { volumes } = await present(new DiscoveryBackend(host, config));
    expect(volumes).to.have.length(1);
    expect(volumes[0]).to.deep.include({ ...ref, owner, state: 'destroying', sizeBytes: 2 ** 30, volumeMode: 'Block' });
    expect(volumes[0]?.unavailable).to.include('/dev/disk/by-id/wwn-0x5000000000000001');
  });

  const damage = {
    'of a newer release': [(text) => text.replace('"version": 1', '"version": 2'), 'needs a newer release'],
    'that is cut short': [(text) => text.slice(0, 90), 'is damaged'],
    'that is empty': [() => '', 'is damaged'],
    'with an unknown state': [(text) => text.replace('ready', 'raedy'), 'state'],
    'with a field that a rewrite would lose': [(text) => text.replace('projectID', 'project'), 'project'],
    'with a size in words': [(text) => text.replace('1048576', '"1Mi"'), 'sizeBytes'],
    'copied from another volume': [(text) => text.replace(':db"', ':web"'), 'is a copy'],
    'copied from another pool': [(text) => text.replace('-m2', '-m3'), 'is a copy'],
  } satisfies Record<string, [(text: string) => string, string]>;
  for (const [title, [change, words]] of Object.entries(damage)) {
    it(`reports a record ${title}, and never touches it`, async () => {
      const content = change(await readFile(record, 'utf8'));
      await writeFile(record, content);
      const { volumes, unreadable } = await present(backend);
      expect(volumes).to.eql([]);
      expect(unreadable.map(({ key }) => key)).to.eql(['db']);
      expect(unreadable[0]?.problem).to.include(words);
      await refused(backend.destroyStep(ref, owner.uid), 'WrongState', words);
      await refused(backend.changeOwner(ref, owner.uid, { uid: 'new', name: 'new' }), 'WrongState');
      await refused(backend.create({ ...ref, owner, sizeBytes: 1, volumeMode: 'Filesystem' }), 'WrongState');
      expect(await readFile(record, 'utf8')).to.equal(content);
    });
  }

  it('takes a damaged marker for unknown, not for absent, and keeps it', async () => {
    await writeFile(`${scratch.path}/.localvolume/pool.json`, '');
    await backend.setUp();
    await refused(backend.inspect(), 'WrongState', 'pool.json is damaged');
  });
});
