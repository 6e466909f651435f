// What the whole agent does where several pieces of work meet on one node's disks.
import { expect } from 'chai';
import * as fs from 'node:fs';
import { claimsOf } from '../lab/claims.ts';
import { Scratch } from '../lab/filesystem.ts';
import { GatedTool } from '../lab/gated-tool.ts';
import { condition } from '../lab/objects.ts';
import { consistently, eventually, useLab } from '../lab/use-lab.ts';

describe("an agent's disks", () => {
  const lab = useLab({ nodes: { a: { agent: false } }, controller: true });
  const { createVolume, volume, untilPhase, untilGone, untilReason, untilPoolReport } = claimsOf(lab);
  let scratch: Scratch, links: string;
  const ownLinks = new Set<string>();

  /** Makes a discovery pool of blank devices, and returns their Ready volumes. */
  async function discover(devices: string[]) {
    fs.mkdirSync(`${scratch.path}/disks`);
    for (const [index, device] of devices.entries()) fs.symlinkSync(device, `${scratch.path}/disks/raw${index}`);
    await lab.api.create('StorageClass', 'disks', { provisioner: 'kubernetes.io/no-provisioner' });
    await lab.addPool('disks', { discovery: { path: `${scratch.path}/disks`, storageClassName: 'disks' } });
    await lab.node('a').agent.start({ env: { PATH: process.env.PATH } });
    return eventually(async () => {
      const volumes = (await lab.api.list('LocalVolume')).filter(({ status }) => status?.phase === 'Ready');
      for (const { status } of volumes) ownLinks.add(status.path);
      expect(volumes).to.have.length(devices.length);
      return volumes;
    });
  }

  beforeEach(async () => {
    scratch = await Scratch.create();
    links = `/dev/disk/by-test${crypto.randomUUID().replace(/[^a-f]/g, '')}`;
    fs.mkdirSync(links, { recursive: true });
  });

  afterEach(async () => {
    for (const link of ownLinks) if (link.startsWith('/dev/disk/by-localvolume/')) fs.rmSync(link, { force: true });
    fs.rmSync(links, { recursive: true });
    await scratch.remove();
  });

  it('are not taken from a discovery pool by an LVM pool that is there when the agent starts', async () => {
    const { agent, group } = lab.node('a');
    const { device } = await group.system.addDisk(128 * 2 ** 20);
    const [published] = await discover([device]);
    await agent.stop();
    fs.symlinkSync(device, `${links}/disk`);
    await lab.addPool('built', { lvm: { volumeGroup: 'built', devices: [`${links}/*`] } });
    await agent.start();
    await untilPoolReport('a', 'built', ({ disks }) =>
      expect(disks[0]).to.include({
        state: 'Rejected',
        reason: `it is published as volume ${published.metadata.name}`,
      }),
    );
    expect(await group.lvm('pvs', '--noheadings', '-o', 'vg_name')).not.to.include('built');
  });

  it('are not taken by an LVM pool while one may hold a kept volume of a deleted discovery pool', async () => {
    const { device } = await lab.node('a').group.system.addDisk(128 * 2 ** 20);
    const { name } = (await discover([device]))[0].metadata;
    await lab.api.delete('LocalPool', 'disks');
    await lab.api.patch('LocalVolume', name, { spec: { deletionPolicy: 'Retain' } });
    await lab.api.delete('LocalVolume', name);
    await untilGone('LocalPool', 'disks');
    const [record] = await lab.api.list('LeakedVolume');
    await untilReason(record.metadata.name, 'PoolNotFound', 'StorageReady', 'LeakedVolume');
    fs.symlinkSync(device, `${links}/disk`);
    await lab.addPool('built', { lvm: { volumeGroup: 'built', devices: [`${links}/*`] } });
    await untilPoolReport('a', 'built', ({ disks }) =>
      expect(disks[0].reason).to.contain(`may hold LeakedVolume ${record.metadata.name}`),
    );
  });

  it('keep the data of a volume that is set to Retain while it waits for other wipes', async () => {
    const disks = [await scratch.disk(), await scratch.disk(), await scratch.disk()];
    await using wipes = await GatedTool.create('blkdiscard', scratch.path);
    const volumes = await discover(disks.map(({ device }) => device));
    const [first, second, last] = volumes.map(({ metadata }) => metadata.name);
    const { path } = volumes[2].status;
    fs.writeFileSync(path, 'precious', { flag: 'r+', flush: true });
    for (const name of [first, second]) await lab.api.delete('LocalVolume', name);
    await eventually(() => expect(wipes.started()).to.deep.equal(['idle', 'idle']));
    await lab.api.delete('LocalVolume', last);
    await eventually(async () =>
      expect(condition(await volume(last), 'StorageReady').message).to.include('Waiting for other wipes'),
    );
    await lab.api.patch('LocalVolume', last, { spec: { deletionPolicy: 'Retain' } });
    await untilGone('LocalVolume', last);
    wipes.open();
    await eventually(async () => {
      const [record] = await lab.api.list('LeakedVolume');
      expect(condition(record, 'StorageReady')).to.include({ reason: 'Available' });
    });
    expect(fs.readFileSync(path).includes('precious')).to.equal(true);
    await eventually(async () => {
      const offered = (await lab.api.list('LocalVolume')).filter(({ status }) => status?.phase === 'Ready');
      for (const { status } of offered) ownLinks.add(status.path);
      expect(offered).to.have.length(2);
    });
  });

  it('see a running LVM command end before the agent stops', async () => {
    const { agent, faults, group } = lab.node('a');
    await lab.addPool();
    await agent.start();
    await faults.inject('lvcreate', 'hang');
    await createVolume('db', { nodeName: 'a' });
    await eventually(async () => expect(await faults.struck()).to.have.length(1));
    agent.process!.signal('SIGTERM');
    // This outlasts the time that the agent gives to passes which run no command.
    await consistently(() => expect(agent.running).to.equal(true), { duration: 11_000 });
    await faults.clear();
    expect(await agent.process!.exited).to.equal(0);
    expect(await group.volumes()).to.have.length(1);
    await agent.start();
    await untilPhase('db', 'Ready');
  });
});
