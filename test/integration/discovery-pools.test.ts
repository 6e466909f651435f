import { expect } from 'chai';
import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { claimsOf } from '../lab/claims.ts';
import { Scratch } from '../lab/filesystem.ts';
import { eventually, useLab } from '../lab/use-lab.ts';

const MIDDLE = 16 * 2 ** 20;

describe('discovery pools', () => {
  const nodes = { a: { labels: { disks: 'whole' }, agent: false as const } };
  const lab = useLab({ nodes, controller: true, per: 'suite' });
  const { applySample, createClaim, createPod, volume, volumeOf, nodeOfPod } = claimsOf(lab);
  const { until, untilEvent, onlyLeak, untilRefused, untilPhase, untilReason, untilPoolReport } = claimsOf(lab);
  let scratch, pool, mounted, linked, raw, used;
  const ownLinks = new Set<string>();

  /** Waits for the entry's Ready volume, which is not `former`. */
  const volumeFor = (entry, former?) =>
    eventually(async () => {
      const all = await lab.api.list('LocalVolume');
      const found = all.find(({ metadata, spec }) => spec.disk === entry && metadata.uid !== former?.metadata.uid);
      expect(found?.status?.phase, entry).to.equal('Ready');
      if (found.spec.volumeMode === 'Block') ownLinks.add(found.status.path);
      return found;
    });

  async function untilPublished(entry) {
    const { metadata } = await volumeFor(entry);
    await until('PersistentVolume', metadata.name, ({ status }) => expect(status.phase).not.to.equal('Pending'));
  }

  async function use(name, spec = {}) {
    // The scheduler may take minutes to look again at a pod that came before its PersistentVolume was Available.
    await Promise.all(['mounted', 'linked', 'raw'].map((entry) => untilPublished(entry)));
    await createClaim(name, { storageClassName: 'disks', size: '10Mi', ...spec });
    await createPod(name);
    expect(await nodeOfPod(name)).to.equal('a');
    return volumeOf(name);
  }

  async function release(name) {
    await lab.api.delete('Pod', name);
    await lab.api.delete('PersistentVolumeClaim', name);
  }

  /** The real blkdiscard, except that it kills the agent instead while the file `crash` exists. */
  function crashingWipe() {
    const real = execFileSync('sh', ['-c', 'command -v blkdiscard'], { encoding: 'utf8' }).trim();
    const crash = `case "$*" in */dev/*) rm '${scratch.path}/crash' 2>/dev/null && kill -KILL $PPID && exit 1 ;; esac`;
    fs.mkdirSync(`${scratch.path}/bin`);
    fs.writeFileSync(`${scratch.path}/bin/blkdiscard`, `#!/bin/sh\n${crash}\nexec '${real}' "$@"\n`, { mode: 0o755 });
    return { PATH: `${scratch.path}/bin:${process.env.PATH}` };
  }

  before(async () => {
    scratch = await Scratch.create();
    pool = `${scratch.path}/disks`;
    mounted = await scratch.filesystem('disks/mounted');
    linked = await scratch.filesystem('elsewhere', 'ext4', 128 * 2 ** 20);
    used = await scratch.filesystem('disks/used');
    raw = await scratch.disk();
    fs.writeFileSync(`${used.path}/data`, 'found');
    fs.mkdirSync(`${pool}/plain`);
    const links = {
      linked: linked.path,
      raw: raw.device,
      twin: raw.device,
      broken: `${scratch.path}/nothing`,
      loop: 'loop',
    };
    for (const [name, target] of Object.entries(links)) fs.symlinkSync(target, `${pool}/${name}`);
    await applySample('discovery.yaml', { '/mnt/disks': pool });
    await lab.api.patch('LocalPool', 'disks', { spec: { deletionDelay: null } });
    await lab.node('a').agent.start({ env: crashingWipe() });
  });

  after(async () => {
    for (const link of ownLinks) if (link.startsWith('/dev/disk/by-localvolume/')) fs.rmSync(link, { force: true });
    await scratch?.remove();
  });

  it('publishes a mount, a link to a mount and a link to a device, under their real or stable paths', async () => {
    const made = await Promise.all(['mounted', 'linked', 'raw'].map((entry) => volumeFor(entry)));
    const pvs = await Promise.all(made.map(({ metadata }) => lab.api.get('PersistentVolume', metadata.name)));
    expect(pvs.map(({ spec }) => spec.volumeMode)).to.deep.equal(['Filesystem', 'Filesystem', 'Block']);
    const [first, second, device] = pvs.map(({ spec }) => spec.local.path);
    const [onMounted, onLinked] = made.map(({ metadata }) => `localvolume-${metadata.uid}`);
    expect([first, second]).to.deep.equal([`${mounted.path}/${onMounted}`, `${linked.path}/${onLinked}`]);
    expect(device).to.match(/^\/dev\/disk\/by-/);
    expect(fs.realpathSync(device)).to.equal(raw.device);
    expect(await lab.api.list('LocalVolume')).to.have.length(3);
  });

  it('says on the LocalNode why it rejects the other entries, and erases nothing', async () => {
    const { disks } = await untilPoolReport('a', 'disks', (report) =>
      expect(report.disks.filter(({ state }) => state === 'Taken')).to.have.length(3),
    );
    const rejected = Object.fromEntries(
      disks.filter(({ state }) => state === 'Rejected').map(({ name, reason }) => [name, reason]),
    );
    const reasons = { plain: /directory/, broken: /broken/, loop: /loop/, twin: /second name/, used: /holds data/ };
    expect(rejected).to.have.all.keys(Object.keys(reasons));
    for (const [name, reason] of Object.entries(reasons)) expect(rejected[name]).to.match(reason);
    expect(fs.readFileSync(`${used.path}/data`, 'utf8')).to.equal('found');
  });

  it('is Lost while its disk is unmounted or swapped, and heals with its data', async () => {
    const { metadata } = await use('files', { size: '80Mi' });
    fs.writeFileSync(`${linked.path}/secret`, 'tenant one');
    await eventually(() => linked.unmount());
    await untilPhase(metadata.name, 'Lost');
    const other = await scratch.filesystem('elsewhere');
    await untilPoolReport('a', 'disks', ({ disks }) =>
      expect(disks.find(({ name }) => name === 'linked').reason).to.contain('missing disk'),
    );
    expect((await volume(metadata.name)).status.phase).to.equal('Lost');

    await eventually(() => other.unmount());
    await linked.mount();
    await untilPhase(metadata.name, 'Ready');
    expect(fs.readFileSync(`${linked.path}/secret`, 'utf8')).to.equal('tenant one');
    await release('files');
    await volumeFor('linked', { metadata });
  });

  it('empties a released filesystem before it offers it again', async () => {
    const former = await use('emptied', { size: '80Mi' });
    fs.writeFileSync(`${former.status.path}/secret`, 'tenant one');
    await release('emptied');
    const { metadata } = await volumeFor('linked', former);
    expect(fs.readdirSync(linked.path, { recursive: true })).to.have.members([
      `localvolume-${metadata.uid}`,
      'lost+found',
    ]);
    expect((await use('next', { size: '80Mi' })).spec.disk).to.equal('linked');
  });

  it('wipes a released device before it offers it again, even across a crash', async () => {
    const { agent } = lab.node('a');
    const former = await use('device', { volumeMode: 'Block' });
    const fd = fs.openSync(raw.device, 'r+');
    fs.writeSync(fd, 'tenant one', MIDDLE);
    fs.fsyncSync(fd);
    fs.closeSync(fd);
    fs.writeFileSync(`${scratch.path}/crash`, '');
    await release('device');
    await eventually(() => expect(agent.running).to.equal(false));
    expect(fs.readFileSync(raw.device).includes('tenant one')).to.equal(true);
    expect(await lab.api.get('PersistentVolume', former.metadata.name)).to.equal(undefined);

    await agent.start();
    await volumeFor('raw', former);
    expect(fs.readFileSync(raw.device).includes('tenant one')).to.equal(false);
    expect(await lab.api.list('LeakedVolume')).to.deep.equal([]);
  });

  it('holds a deleted disk for the delay, tells a claim that waits for it, and then offers it again', async () => {
    const former = await use('delayed', { volumeMode: 'Block' });
    await lab.api.patch('LocalPool', 'disks', { spec: { deletionDelay: '1h' } });
    await release('delayed');
    const record = await onlyLeak();
    await lab.api.patch('LocalPool', 'disks', { spec: { deletionDelay: null } });
    expect(record.spec).to.nested.include({ reason: 'Deleted', 'volumeTemplate.disk': 'raw' });
    await createClaim('impatient', { storageClassName: 'disks', size: '10Mi', volumeMode: 'Block' });
    await untilRefused('impatient', /No disk of this class is free, and 1 deleted/);
    await lab.api.delete('PersistentVolumeClaim', 'impatient');
    await lab.api.patch('LeakedVolume', record.metadata.name, { spec: { purgeAfter: '2001-01-01T00:00:00Z' } });
    await volumeFor('raw', former);
  });

  it('drops the volume of an offer that lapses before the agent takes it', async () => {
    await lab.controller.stop();
    fs.symlinkSync((await scratch.disk()).device, `${pool}/brief`);
    await untilPoolReport('a', 'disks', ({ disks }) =>
      expect(disks.find(({ name }) => name === 'brief')?.state).to.equal('Offered'),
    );
    await lab.node('a').agent.stop();
    fs.unlinkSync(`${pool}/brief`);
    await lab.controller.start();
    const briefs = async () => (await lab.api.list('LocalVolume')).filter(({ spec }) => spec.disk === 'brief');
    await eventually(async () => expect(await briefs()).to.have.length(1));
    await lab.node('a').agent.start();
    await eventually(async () => expect(await briefs()).to.deep.equal([]));
  });

  it('offers no device with data after the records are lost, until that has been purged', async () => {
    const { agent } = lab.node('a');
    const disk = await scratch.disk();
    const directory = `${scratch.path}/reinstalled`;
    fs.mkdirSync(directory);
    fs.symlinkSync(disk.device, `${directory}/table`);
    await lab.addPool('reinstalled', { discovery: { path: directory } });
    const former = await volumeFor('table');
    fs.writeFileSync(disk.device, 'tenant one', { flag: 'r+', flush: true });
    await agent.stop();
    fs.rmSync(`${directory}/.localvolume`, { recursive: true });
    await agent.start();
    const untilEntry = (text) =>
      untilPoolReport('a', 'reinstalled', ({ disks }) => expect(`${disks[0].state} ${disks[0].reason}`).to.match(text));
    await untilEntry(new RegExp(`^Rejected it holds the data of volume ${former.metadata.name}`));

    // The machine also turns up under another name.
    await agent.stop();
    await untilReason(former.metadata.name, 'PoolReplaced', 'StorageReady');
    const other = await lab.addNode('renamed', { lvm: false });
    await untilEvent('reinstalled', 'DiskHoldsData', new RegExp(former.metadata.name));
    await other.vanish();
    await agent.start();

    await lab.api.patch('LocalVolume', former.metadata.name, { spec: { deletionPolicy: 'Retain' } });
    await lab.api.delete('LocalVolume', former.metadata.name);
    await untilEntry(/^Taken/);
    const record = await eventually(async () => {
      const found = await onlyLeak();
      expect(found.spec).to.include({ reason: 'Unreferenced', deletionPolicy: 'Retain' });
      return found;
    });
    expect(fs.readFileSync(disk.device).includes('tenant one')).to.equal(true);
    await lab.api.patch('LeakedVolume', record.metadata.name, { spec: { deletionPolicy: 'Delete' } });
    await volumeFor('table', former);
    expect(fs.readFileSync(disk.device).includes('tenant one')).to.equal(false);
  });

  it("offers a reinstalled node's disks while its old volumes are still Lost", async () => {
    const former = await volumeFor('raw');
    await lab.node('a').agent.stop();
    // A new machine has new disks under the old names, and none of the records.
    for (const entry of ['raw', 'twin', 'linked']) fs.unlinkSync(`${pool}/${entry}`);
    await mounted.unmount();
    fs.symlinkSync((await scratch.disk()).device, `${pool}/raw`);
    fs.rmSync(`${pool}/.localvolume`, { recursive: true });
    await lab.node('a').agent.start();
    await untilReason(former.metadata.name, 'PoolReplaced');
    expect((await volumeFor('raw', former)).metadata.name).not.to.equal(former.metadata.name);
  });
});
