import { expect } from 'chai';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { Peer } from '../../src/transfer/peer.ts';
import { WINDOW_BYTES } from '../../src/transfer/wire.ts';
import { Scratch } from '../lab/filesystem.ts';
import { requireRoot } from '../lab/root.ts';
import { COPY, startTransfer } from '../lab/transfer.ts';
import { eventually } from '../lab/wait.ts';

const Mi = 2 ** 20;

for (const fsType of ['ext4', 'xfs'])
  describe(`the last pass over a directory on ${fsType}`, () => {
    const { PATH } = process.env;
    let scratch: Scratch, transfer;
    const sh = (script: string) => execFileSync('bash', ['-euc', script], { cwd: scratch.path, encoding: 'utf8' });
    const start = async (settlingMs?: number) => {
      transfer?.stop();
      transfer = await startTransfer(`${scratch.path}/a/from`, `${scratch.path}/b/to`, 40 * Mi, settlingMs);
    };
    /** Puts a script ahead of one of the image's programs. */
    const wrap = (name: string, script: string) =>
      writeFileSync(
        `${scratch.path}/bin/${name}`,
        `#!/bin/bash\n${script}\nexec ${sh(`PATH=${PATH} command -v ${name}`).trim()} "$@"`,
        { mode: 0o755 },
      );
    /** Makes passes until both ends know every file. */
    const catchUp = () => eventually(async () => expect((await transfer.pass()).changedBytes).to.be.below(Mi / 2));
    /** Returns how much the last pass has read or sent, and whether rsync has read everything. */
    async function finish(check = 'diff -r a/from b/to') {
      wrap('rsync', `[[ $* != *--checksum* ]] || touch ${scratch.path}/read-all`);
      transfer.state.version = 'fence:1';
      const { verified, changedBytes } = await transfer.pass();
      expect([verified, sh(check)]).to.eql([true, '']);
      return { changedBytes, readAll: sh('rm read-all 2>/dev/null && echo yes || true') !== '' };
    }

    before(async function () {
      requireRoot(this);
      scratch = await Scratch.create();
      // Each end flushes its own filesystem.
      for (const name of ['a', 'b']) await scratch.filesystem(name, fsType, 320 * Mi);
      process.env.PATH = `${scratch.path}/bin:${PATH}`;
    });
    beforeEach(async () => {
      sh('rm -rf bin a/from b/to; mkdir bin a/from b/to');
      await start();
    });
    after(async () => {
      process.env.PATH = PATH;
      transfer?.stop();
      await scratch?.remove();
    });

    it('reads only the files that have changed, whatever their names', async () => {
      sh(`cd a/from; for name in 'two  spaces ' $'line\\nbreak' $'\\xff' -dash plain; do head -c 3M /dev/urandom >./"$name"; done
        touch empty; echo small >small; ln small twin; echo new >log`);
      await catchUp();
      sh('head -c 1M /dev/urandom >>a/from/log');
      const { changedBytes, readAll } = await finish();
      expect([Math.round(changedBytes / Mi), readAll]).to.eql([1, false]);
    });

    it('takes what was stored through a mapping after the file was last read', async () => {
      sh('head -c 1M /dev/urandom >a/from/table');
      const pod = spawn('xfs_io', [`${scratch.path}/a/from/table`], { stdio: ['pipe', 'ignore', 'inherit'] });
      const store = async (byte: number) => {
        pod.stdin.write(`mwrite -S ${byte} 0 4096\n`);
        await eventually(() =>
          expect(readFileSync(`${scratch.path}/a/from/table`).subarray(4094, 4096)).to.eql(Buffer.of(byte, byte)),
        );
      };
      try {
        pod.stdin.write('mmap -rw 0 4096\n');
        await store(1);
        await catchUp();
        await store(2);
      } finally {
        pod.stdin.end();
        await once(pod, 'close');
      }
      expect(await finish()).to.include({ readAll: false });
    });

    it('tells apart two folders that have changed places, and whose files agree in size and time', async () => {
      sh(`cd a/from; mkdir one two; for name in one two; do head -c 1M /dev/urandom >$name/table; done
        touch -d 2020-01-01 */table`);
      await catchUp();
      sh('cd a/from; mv one spare; mv two one; mv spare two');
      expect(await finish()).to.include({ readAll: false });
    });

    it('finds a byte that was changed on either end under the same size and time', async () => {
      sh('cd a/from; head -c 3M /dev/zero | tee here >there; touch -d 2020-01-01 here there');
      await catchUp();
      sh(`for file in a/from/here b/to/there; do
        printf x | dd of=$file bs=1 seek=2500000 conv=notrunc status=none; touch -d 2020-01-01 $file; done`);
      await finish();
    });

    it('remembers nothing of a file to which a write may still be under way', async () => {
      await start(3_600_000);
      sh('head -c 4M /dev/urandom >a/from/table');
      await catchUp();
      await catchUp();
      expect(await finish()).to.eql({ changedBytes: 4 * Mi, readAll: false });
    });

    it('has rsync compare everything if a manifest cannot be made', async () => {
      sh('echo 1111 >a/from/table; touch -d 2020-01-01 a/from/table');
      wrap('join', 'exit 1');
      await catchUp();
      sh('echo 2222 >a/from/table; touch -d 2020-01-01 a/from/table');
      expect(await finish()).to.include({ readAll: true });
    });

    it('touches no file of the target for a manifest that does not arrive', async () => {
      sh('echo rows >a/from/table');
      await catchUp();
      wrap('find', `[[ $* != *newerct* || $(readlink /proc/self/fd/3) != */from ]] || exit 2`);
      wrap('xargs', `touch ${scratch.path}/bin/backdated`);
      expect(await finish()).to.include({ readAll: true });
      expect(sh('ls bin')).not.to.contain('backdated');
    });

    it('reads no hole, and follows a sparse file that is written to, punched and cut', async () => {
      const write = (at: string) =>
        `dd if=/dev/urandom of="$file" bs=100K count=1 seek=${at} oflag=seek_bytes conv=notrunc status=none`;
      const inSource = (script: string) => sh(`cd a/from; file='vm [1]/disk\\*.img'; ${script}`);
      inSource(`mkdir 'vm [1]'; truncate -s 1T empty "$file"; ${['5', '7G', '300G', '1000G'].map(write).join(';')}
        chown 7:8 "$file"; setfattr -n user.note -v kept "$file"`);
      await catchUp();
      expect(transfer.copy.progress.bytesSent).to.be.within(0.4 * Mi, Mi);
      inSource(`${write('2G')}; fallocate --punch-hole --offset 7G --length 1M "$file"; truncate -s 900G "$file"`);
      const describeEnd = (end: string) => `<(cd ${end}; stat -c '%n %s %u %y' empty vm*/*; getfattr -d vm*/*
        for at in 0 2048 7168 307200; do dd if="$(echo vm*/*)" bs=1M skip=$at count=1 status=none | md5sum; done)`;
      expect(await finish(`diff ${describeEnd('a/from')} ${describeEnd('b/to')}`)).to.include({ readAll: false });
      expect(statSync(`${scratch.path}/b/to/vm [1]/disk\\*.img`).blocks * 512).to.be.below(2 * Mi);
    });

    it('gives the target no file from outside the tree', async () => {
      sh('echo secret >a/outside; echo rows >a/from/table; ln -s ../outside a/from/link; ln -s .. a/from/up');
      const read = async (path: string) => {
        const peer = new Peer(transfer.identity, transfer.address, COPY, new AbortController().signal);
        const source = { version: 'live', file: Buffer.from(path).toString('base64url'), size: '5' };
        const buffer = Buffer.alloc(WINDOW_BYTES);
        const window = peer.window(source, { index: 0, mask: 1, sizeBytes: 5 }, buffer).finally(() => peer.close());
        return window.then(
          () => buffer.toString('utf8', 0, 5),
          () => 'refused',
        );
      };
      expect(await read('table')).to.equal('rows\n');
      for (const path of ['../outside', 'link', 'up/outside', `${scratch.path}/a/outside`])
        expect(await read(path), path).to.equal('refused');
    });
  });
