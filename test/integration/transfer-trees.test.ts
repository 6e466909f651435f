import { expect } from 'chai';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import type { Duplex } from 'node:stream';
import { receiveTree } from '../../src/transfer/rsync.ts';
import { FatalError } from '../../src/transfer/wire.ts';
import { temporaryDirectory } from '../lab/process.ts';
import { requireRoot } from '../lab/root.ts';
import { startLink, startTransfer } from '../lab/transfer.ts';

const Mi = 2 ** 20;

describe('copying a directory between two agents', () => {
  let folder, transfer;
  const sh = (script: string) => execFileSync('bash', ['-euc', script], { cwd: folder.path, encoding: 'utf8' });
  /** Everything about a tree that a copy must keep. */
  const describeTree = (name: string) =>
    sh(`cd ${name}
      find . -printf '%p %y %m %U %G %T@ %l %n\\n' | sort
      find . -type f -print0 | sort -z | xargs -0r sha256sum
      find . ! -type l -print0 | sort -z | xargs -0 getfattr --dump --match -`);
  const failureOf = (work: Promise<unknown>) => work.then(() => 'no failure', String);
  async function finish() {
    transfer.state.version = 'fence:1';
    expect(await transfer.pass()).to.include({ verified: true });
    expect(describeTree('to')).to.equal(describeTree('from'));
  }

  before(function () {
    requireRoot(this);
  });
  beforeEach(async () => {
    folder = temporaryDirectory('transfer');
    sh('mkdir from to outside; echo untouched >outside/file');
    transfer = await startTransfer(`${folder.path}/from`, `${folder.path}/to`, 20 * Mi);
  });
  afterEach(() => {
    transfer.stop();
    folder.remove();
  });

  it('keeps owners, modes, times, links, extended attributes, ACLs, holes and odd names', async () => {
    sh(`cd from; mkdir -m 2750 base; head -c 1M /dev/urandom >base/table; chown -R 999:998 base; chmod 4711 base/table
      ln base/table twin; ln -s /etc/passwd absolute; ln -s ../outside relative; mkfifo pipe
      setfattr -n user.note -v kept base/table; setfacl -m u:1234:r twin; setfacl -d -m g:55:rx base
      truncate -s 64M holes; echo end >>holes; touch -d '2001-02-03 04:05:06.789' -- $'-odd \\n\\xff name'; chown 7:8 .; chmod 751 .`);
    await transfer.pass();
    await finish();
    expect(describeTree('to')).to.contain('user.note="kept"').and.to.contain('system.posix_acl_access');
    expect(statSync(`${folder.path}/to/holes`).blocks * 512).to.be.below(Mi);
    expect(transfer.copy.progress.bytesSent).to.be.below(10 * Mi);
  });

  it("keeps attributes that are named like rsync's own, capabilities, sockets and linked links", async () => {
    sh(`cd from; mkdir backup; echo rows >backup/file; cp /bin/true ping; chown 5:6 ping; ln -s nowhere link; ln link twin
      for entry in backup backup/file; do setfattr -n user.rsync.%stat -v '100600 0,0 33:33' $entry; done
      setfattr -n user.rsync.%aacl -v 0x0102 backup/file; setfattr -n user.rsync.security.label -v x backup/file
      setfattr -n trusted.overlay.opaque -v y backup; setfattr -n user.empty ping
      setfattr -n security.capability -v 0x0100000200200000000000000000000000000000 ping
      node -e "require('net').createServer().listen('socket', () => process.exit())"`);
    await transfer.pass();
    sh(`setfattr -n user.rsync.%stat -v '100644 0,0 34:34' from/backup/file; setfattr -x user.rsync.%stat from/backup`);
    await finish();
    expect(describeTree('to')).to.contain('user.rsync.%stat="100644 0,0 34:34"').and.to.contain('security.capability');
  });

  // Before 3.3.0, rsync reports success and leaves the old bytes.
  it('follows a file whose end has been zeroed, and keeps its holes', async () => {
    sh('truncate -s 8M from/table; head -c 8K /dev/zero | tr "\\0" A >>from/table');
    await transfer.pass();
    sh('dd if=/dev/zero of=from/table bs=4K seek=2049 count=1 conv=notrunc status=none');
    await finish();
    expect(statSync(`${folder.path}/to/table`).blocks * 512).to.be.below(Mi);
  });

  it('shows progress while rsync compares one huge file, so that the switch does not time out', async () => {
    // A tmpfs has no manifest, so its holes are read.
    sh('mount -t tmpfs small to; truncate -s 1T from/huge to/huge; touch -r from/huge to/huge');
    transfer.state.version = 'fence:1';
    const pace = () =>
      transfer.copy.progress.bytesDone > 200 * Mi ? Promise.reject(new Error('seen')) : Promise.resolve();
    expect(await failureOf(transfer.pass({ pace })).finally(() => sh('umount --lazy to'))).to.contain('seen');
  });

  describe('with an rsync that reports success', () => {
    const { PATH } = process.env;
    /** The script stands in for the sender's rsync, which it finds in `$rsync`. */
    function wrapRsync(script: string) {
      const head = `#!/bin/bash\nrsync=${sh('command -v rsync')}[[ $1 == --server ]] && exec $rsync "$@"`;
      writeFileSync(`${folder.path}/outside/rsync`, `${head}\ncd ${folder.path}\n${script}`, { mode: 0o755 });
      process.env.PATH = `${folder.path}/outside:${PATH}`;
    }
    afterEach(() => (process.env.PATH = PATH));
    beforeEach(async () => {
      sh('echo 1111 >from/table; echo log >from/wal');
      await transfer.pass();
      transfer.state.version = 'fence:1';
    });

    const faults = {
      'a wrong byte': 'echo 1112 >to/table; touch -r from/table to/table',
      'a wrong owner': 'chown 9 to/table',
      'a stray attribute': 'setfattr -n user.stray to/table',
      'a stray ACL': 'setfacl -m u:9:r to/table',
    };
    for (const [fault, script] of Object.entries(faults)) {
      it(`does not verify a copy in which each run leaves ${fault}`, async () => {
        wrapRsync(`$rsync "$@"; ${script}`);
        expect(await failureOf(transfer.pass())).to.match(/still differs from its source: rsync lists ".* table"/);
      });
    }

    it('does not verify a copy of which a file was passed over in silence', async () => {
      wrapRsync('$rsync --exclude=wal "$@"');
      expect(await failureOf(transfer.pass())).to.contain('rsync has compared 2 of 3 entries');
    });
  });

  it('gives up, while the pod still runs, on a path that is too long to be copied', async () => {
    sh(
      `cd from; name=$(printf 'x%.0s' {1..250}); for level in {1..18}; do mkdir $name; cd $name; done; echo deep >file`,
    );
    try {
      expect(await failureOf(transfer.pass())).to.contain('Not everything can be copied');
      const error = await transfer.pass().catch((thrown) => thrown);
      expect(error).to.be.instanceOf(FatalError);
      expect(error.message).to.match(/overflows max-path|File name too long/);
      expect(transfer.copy.progress.filled).to.equal(false);
    } finally {
      sh('rm -r from/x* to/x*');
    }
  });

  it('goes on under a pod that makes, cuts short and deletes files', async () => {
    const churn = `for round in {1..5000}; do mkdir -p d$((round % 7)); head -c 300K /dev/urandom | tee d$((round % 7))/f >cut
      ln -sf cut d$((round % 7))/l; : >cut; rm -rf d$(((round + 3) % 7)); done`;
    const pod = spawn('bash', ['-c', churn], { cwd: `${folder.path}/from`, stdio: ['ignore', 'pipe', 'ignore'] });
    try {
      for (let pass = 0; pass < 4; pass++) await transfer.pass();
    } finally {
      pod.kill();
      await once(pod, 'close');
    }
    await finish();
  });

  describe('to a target with little room', () => {
    const fill = (name: string, mebibytes: number) =>
      `mkdir -p from/${name}; head -c ${mebibytes}M /dev/urandom | split -a 3 -b 4K - from/${name}/`;
    beforeEach(() => sh('mount -t tmpfs -o size=12M small to'));
    afterEach(() => sh('umount to'));

    it('deletes what has gone before it sends what is new, and keeps the rest', async () => {
      sh(`${fill('kept', 1)}; ${fill('z/old', 9)}`);
      await transfer.pass();
      const kept = statSync(`${folder.path}/to/kept/aaa`).ino;
      // rsync looks only so far ahead, and so comes to the old folder after it has sent most of these.
      sh(`rm -r from/z/old; for part in {1..9}; do ${fill('a/$part', 1)}; done`);
      await finish();
      expect(statSync(`${folder.path}/to/kept/aaa`).ino).to.equal(kept);
    });

    it('takes a file that has grown by as much as a later one has shrunk', async () => {
      sh('touch from/a; head -c 8M /dev/urandom >from/z');
      await transfer.pass();
      sh(': >from/z; head -c 8M /dev/urandom >from/a');
      await finish();
    });

    it('calls a real lack of room that, and keeps what it has', async () => {
      sh(fill('kept', 1));
      await transfer.pass();
      sh(fill('more', 13));
      const error = await transfer.pass().catch((thrown) => thrown);
      expect(error).to.be.instanceOf(FatalError);
      expect(error.message).to.match(/^The target has no room .* No space left on device/);
      expect(readdirSync(`${folder.path}/to/kept`)).to.have.length(256);
    });
  });

  it('follows deletions, parted links, and a change that keeps size and time', async () => {
    sh('cd from; echo one >a; ln a b; echo gone >c; echo 1111 >d; touch -d 2020-01-01 d');
    await transfer.pass();
    sh('cd from; rm b c; echo two >b; echo 2222 >d; touch -d 2020-01-01 d');
    await finish();
  });

  it('catches a byte that is changed on the target, and a file that is added there', async () => {
    sh('echo 1111 >from/d; touch -d 2020-01-01 from/d');
    await transfer.pass();
    sh('echo 1112 >to/d; touch -d 2020-01-01 to/d; touch to/stray');
    await finish();
  });

  it('takes along, in its last pass, a folder with another device number, as a btrfs subvolume has', async () => {
    sh('mkdir from/inner; mount -t tmpfs inner from/inner; echo rows >from/inner/table');
    try {
      await transfer.pass();
      await finish();
    } finally {
      sh('umount from/inner');
    }
  });

  it('gives up on a file that its last pass cannot copy', async () => {
    sh('mkdir from/base; echo one >from/base/table');
    await transfer.pass();
    sh('echo two >from/base/table; mount --bind -o ro to/base to/base');
    transfer.state.version = 'fence:1';
    const error = await transfer
      .pass()
      .catch((thrown) => thrown)
      .finally(() => sh('umount to/base'));
    expect(error).to.be.instanceOf(FatalError);
    expect(error.message).to.contain('Read-only file system');
  });

  it('goes on after a broken link without sending all again', async () => {
    sh('for name in $(seq 16); do head -c 1M /dev/urandom >from/$name; done');
    const link = await startLink(transfer.address.port, (_, before) => before > 10 * Mi && link.cut());
    expect(await failureOf(transfer.pass({ through: { ...transfer.address, port: link.port } }))).not.to.equal(
      'no failure',
    );
    link.stop();
    await transfer.pass();
    await finish();
    expect(transfer.copy.progress.bytesSent).to.be.within(16 * Mi, 22 * Mi);
  });

  it('ends a pass when its copy is no longer allowed', async () => {
    sh('head -c 16M /dev/urandom >from/large');
    const pace = (bytes) => {
      if (bytes > 0) transfer.state.allowed = false;
      return new Promise((resolve) => setTimeout(resolve, 20));
    };
    expect(await failureOf(transfer.pass({ pace }))).to.contain('No copy of that name');
  });

  it("gives up on a source that sends more than the volume's size", async () => {
    sh('head -c 60M /dev/urandom >from/large');
    expect(await failureOf(transfer.pass())).to.contain("more than the volume's size");
  });

  it('makes no device node, and says so', async () => {
    sh('mknod from/null c 1 3');
    expect(await failureOf(transfer.pass())).to.match(/mknod .* failed/);
    expect(await transfer.pass().catch((thrown) => thrown)).to.be.instanceOf(FatalError);
    expect(readdirSync(`${folder.path}/to`)).to.eql([]);
  });

  it('writes nothing outside the volume, whatever path or option the source chooses', async () => {
    sh(`ln -s ${folder.path}/outside to/absolute; ln -s ../outside to/relative
      mkdir from/absolute from/relative; for name in file absolute/file relative/file; do echo sent >from/$name; done`);
    const attempts = [
      ['--keep-dirlinks', 'from/', 'target::volume/'],
      ['from/file', 'target::volume/absolute/file'],
      ['from/file', 'target::volume/relative/file'],
      ['from/file', 'target::volume/../outside/file'],
      ['from/file', `target::volume/${folder.path}/outside/file`],
      ['--backup', `--backup-dir=${folder.path}/outside`, '--ignore-times', 'from/file', 'target::volume/'],
      ['from/file', 'target::volume/'],
    ];
    await using top = await open(`${folder.path}/to`);
    for (const args of attempts) {
      const rsh = "--rsh=sh -c 'exec 5<&0; cat <&5 >&3 & exec cat <&3'";
      const sender = spawn('rsync', ['--archive', rsh, ...args], {
        cwd: folder.path,
        stdio: ['ignore', 'ignore', 'ignore', 'pipe'],
      });
      const channel = (sender.stdio[3] as Duplex).on('error', () => {});
      await Promise.all([
        receiveTree(top, channel, () => Promise.resolve()),
        once(sender, 'exit').then(() => channel.destroy()),
      ]);
      expect(sh('ls outside; cat outside/file'), args.join(' ')).to.equal('file\nuntouched\n');
    }
    expect(readFileSync(`${folder.path}/to/file`, 'utf8')).to.equal('sent\n');
  });
});
