import { expect } from 'chai';
import { crashAtEveryStep } from '../crash/matrix.ts';
import { claimsOf } from '../lab/claims.ts';
import { cliOf } from '../lab/cli.ts';
import { condition } from '../lab/objects.ts';
import { CSI_FLAGS, FAULTS } from '../lab/vm/agent-node.ts';
import { until, useGuest } from './use-guest.ts';

describe('a group of snapshots', () => {
  const guest = useGuest();
  const { lab, sh } = guest;
  const cli = cliOf(lab);
  const KEY = { passphrase: 'open' };
  let wal;

  const count = async () => Number(await sh('cat /mnt/data/count'));
  const untilWritesGoOn = async () => {
    const before = await count();
    await until(async () => expect(await count()).to.be.above(before + 2));
  };
  const createGroup = async (name: string) => {
    for (const claimName of ['data', 'wal'])
      await lab.api.create('LocalSnapshot', `${name}-${claimName}`, { spec: { claimName, group: { name, size: 2 } } });
  };
  /** Returns once this message to the thin pool hangs. */
  async function createGroupUntil(name: string, message: string) {
    const stall = `case "$*" in *" ${message} "*) touch $0-stalled; while [ -e $0-stalled ]; do sleep 0.5; done;; esac`;
    await guest.node.vm.writeFile(`${FAULTS}/dmsetup`, `#!/bin/sh\n${stall}\nexec /usr/sbin/dmsetup "$@"`);
    await sh(`chmod +x ${FAULTS}/dmsetup`);
    await createGroup(name);
    await until(() => sh(`test -e ${FAULTS}/dmsetup-stalled`));
  }
  /** Returns once the writes are held, and the snapshots are half taken. */
  async function createStalledGroup(name: string) {
    await createGroupUntil(name, 'create_snap');
    expect((await sh('dmsetup info -c --noheadings -o suspended')).match(/Suspended/g)).to.have.length(2);
  }
  const endStall = () => sh(`rm ${FAULTS}/dmsetup*`);
  const reasonsOf = (name: string) =>
    Promise.all(
      ['data', 'wal'].map(
        async (claim) => condition(await lab.api.get('LocalSnapshot', `${name}-${claim}`), 'Ready')?.reason,
      ),
    );

  /** The writer puts each number on the WAL and then on the data, so at any instant they are equal or one apart. */
  async function expectOneInstant(name: string) {
    const from = (claim: string) => ({
      dataSourceRef: { apiGroup: 'localvolume.io', kind: 'LocalSnapshot', name: `${name}-${claim}` },
    });
    const copies = await Promise.all([
      guest.claim(`${name}-data`, 'thin', from('data')),
      guest.claim(`${name}-wal`, 'encrypted', { ...from('wal'), volumeMode: 'Block' }),
    ]);
    const data = Number(await guest.using(copies[0], 'cat $volume/count'));
    expect(data).to.be.above(0);
    expect(Number(await guest.using(copies[1], 'head -c 9 $volume', KEY)) - data).to.be.oneOf([0, 1]);
  }

  before('write to a local filesystem and an encrypted device in turn', async () => {
    const { createClass, createClaim, createPod, claim, volume } = claimsOf(lab);
    await createClass('local', { volumeBindingMode: 'Immediate' });
    await createClaim('data', { storageClassName: 'local', size: '32Mi' });
    wal = await guest.claim('wal', 'encrypted', { volumeMode: 'Block' });
    await wal.mount(KEY);
    const { status } = await until(async () => (await volume((await claim('data')).spec.volumeName)) ?? expect.fail());
    await createPod('db', ['data', 'wal']);
    const put = (file: string) => `printf %09d $n | dd of=${file} conv=notrunc,fsync status=none`;
    await guest.node.vm.writeFile(
      '/root/writer',
      `for n in $(seq 100000); do ${put(wal.path)}; ${put('/mnt/data/count')}; sleep 0.1; done`,
    );
    await sh(
      `mount --mkdir ${status.path} /mnt/data; echo 0 >/mnt/data/count; systemd-run --unit writer bash /root/writer`,
    );
    await untilWritesGoOn();
  });

  it('shows one instant of both forms, under writes', async () => {
    const { stdout } = await cli.ok(['snapshot', 'pod/db', '--name', 'first', '--yes'], { timeout: 120_000 });
    expect(stdout).to.contain('kubectl localvolume restore group/first');
    await expectOneInstant('first');
    await untilWritesGoOn();
  });

  it('is dated by its cut, which can come long after LVM has made its LVs', async () => {
    await createGroupUntil('slow', 'delete');
    const stalledAt = Number(await sh('date +%s'));
    await until(async () => expect(Number(await sh('date +%s'))).to.be.above(stalledAt));
    await endStall();
    await until(async () => expect(await reasonsOf('slow')).to.eql(['Available', 'Available']));
    const [first, second] = await Promise.all(
      ['slow-data', 'slow-wal'].map(async (name) => (await lab.api.get('LocalSnapshot', name)).status.creationTime),
    );
    expect(first).to.equal(second);
    expect(Date.parse(first) / 1000).to.be.above(stalledAt);
  });

  it('lets writes go on when the agent is killed meanwhile, and is then taken anew', async () => {
    const { agent } = guest.node;
    await createStalledGroup('killed');
    const began = Date.now();
    await agent.killWithCommands();
    await untilWritesGoOn();
    expect(Date.now() - began, 'sooner than the hold would have ended').to.be.below(15_000);
    await endStall();
    await agent.start({ flags: CSI_FLAGS });
    await until(async () => expect(await reasonsOf('killed')).to.eql(['Available', 'Available']));
    await expectOneInstant('killed');
  });

  it('holds writes for a bounded time when a command hangs, and then fails as a whole', async () => {
    await createStalledGroup('late');
    const began = Date.now();
    await untilWritesGoOn();
    expect(Date.now() - began).to.be.within(10_000, 30_000);
    await endStall();
    await until(async () => expect(await reasonsOf('late')).to.eql(['GroupFailed', 'GroupFailed']));
    await lab.kubectl(['delete', 'localsnapshots', 'late-data', 'late-wal']);
    expect(await sh('lvs --noheadings --options lv_tags')).not.to.contain('name=late-');
  });

  it('and any other snapshot, is not taken of an LV that someone has suspended', async () => {
    await sh(`dmsetup suspend ${wal.device}`);
    await lab.api.create('LocalSnapshot', 'suspended', { spec: { claimName: 'wal' } });
    const reason = async () => condition(await lab.api.get('LocalSnapshot', 'suspended'), 'Ready')?.reason;
    await until(async () => expect(await reason()).to.equal('Suspended'));
    await sh(`dmsetup resume ${wal.device}`);
    await lab.api.patch('LocalPool', 'default', { spec: { reserve: '1Mi' } });
    await until(async () => expect(await reason()).to.equal('Available'));
  });

  it('is whole after a crash before or after any step', async function () {
    this.timeout(3_600_000);
    let number = 0;
    await sh('systemctl stop writer');
    await crashAtEveryStep(
      { lab, node: guest.node, proxies: guest.proxies, timeout: 180_000 },
      {
        next: () => Promise.resolve({ name: `crash-${++number}` }),
        begin: createGroup,
        async expectDone(name) {
          expect(await reasonsOf(name)).to.eql(['Available', 'Available']);
          expect(await sh('dmsetup info -c --noheadings -o suspended')).not.to.contain('Suspended');
        },
        makes: 2,
      },
      [
        'controller PATCH localsnapshots/status',
        'agent PATCH localsnapshots/status',
        'agent lvcreate',
        'agent lvchange',
      ],
    );
  });
});
