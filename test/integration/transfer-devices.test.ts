import { expect } from 'chai';
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import {
  closeSync,
  fsyncSync,
  openSync,
  readFileSync,
  statSync,
  truncateSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { connect } from 'node:tls';
import { ChunkSet } from '../../src/transfer/chunk-set.ts';
import { formatAnswer } from '../../src/transfer/frames.ts';
import { createIdentity } from '../../src/transfer/identity.ts';
import { Peer } from '../../src/transfer/peer.ts';
import { CHUNK_BYTES, WINDOW_BYTES } from '../../src/transfer/wire.ts';
import type { Json } from '../lab/api.ts';
import { temporaryDirectory } from '../lab/process.ts';
import { requireRoot } from '../lab/root.ts';
import { COPY, startLink, startTransfer } from '../lab/transfer.ts';
import { eventually } from '../lab/wait.ts';

const Mi = 2 ** 20;
/** Not a whole number of chunks, so that the last one is short. */
const SIZE = 40 * Mi + 4096;

const failureOf = (work: Promise<unknown>) => work.then(() => 'no failure', String);

function poke(file: string, position: number, bytes: Buffer) {
  const descriptor = openSync(file, 'r+');
  writeSync(descriptor, bytes, 0, bytes.length, position);
  fsyncSync(descriptor);
  closeSync(descriptor);
}

describe('copying a device between two agents', () => {
  let folder, from, to, transfer, cleanUp: (() => unknown)[];
  const expectEqual = (target = to) =>
    expect(readFileSync(target).equals(readFileSync(from)), 'the copy equals its source').to.equal(true);
  async function finish() {
    transfer.state.version = 'fence:1';
    expect(await transfer.pass()).to.include({ verified: true });
  }

  function attach(file: string, sectorBytes = 512) {
    const args = ['--find', '--show', `--sector-size=${sectorBytes}`, file];
    const device = execFileSync('losetup', args, { encoding: 'utf8' }).trim();
    cleanUp.push(() => execFileSync('losetup', ['--detach', device]));
    return device;
  }
  /** Makes the target a block device, since the kernel counts the writes only to such a one. */
  async function copyToDevice() {
    const device = attach(to);
    transfer = await startTransfer(from, device, SIZE);
    cleanUp.push(transfer.stop);
    return device;
  }

  beforeEach(async () => {
    folder = temporaryDirectory('transfer');
    [from, to] = ['from', 'to'].map((name) => join(folder.path, name));
    for (const file of [from, to]) {
      writeFileSync(file, '');
      truncateSync(file, SIZE);
    }
    poke(from, 3 * Mi, randomBytes(4 * Mi));
    poke(from, SIZE - 100, randomBytes(100));
    transfer = await startTransfer(from, to, SIZE);
    cleanUp = [transfer.stop];
  });
  afterEach(() => {
    for (const step of cleanUp.reverse()) step();
    folder.remove();
  });

  it('sends under 15% of a volume that is 90% empty, and leaves the rest unallocated', async () => {
    const link = await startLink(transfer.address.port);
    cleanUp.push(link.stop);
    const through = { ...transfer.address, port: link.port };
    expect(await transfer.pass({ through })).to.include({ verified: false });
    transfer.state.version = 'fence:1';
    expect(await transfer.pass({ through })).to.include({ verified: true });
    expectEqual();
    expect(link.bytes).to.be.within(4 * Mi, 0.15 * SIZE);
    expect(statSync(to).blocks * 512).to.be.below(5 * Mi);
  });

  it('follows what is written and zeroed between passes, and overwrites what the target held before', async () => {
    poke(to, 20 * Mi, randomBytes(Mi));
    await transfer.pass();
    poke(from, 30 * Mi + 1, Buffer.from('new'));
    poke(from, 3 * Mi, Buffer.alloc(Mi));
    expect(await transfer.pass()).to.include({ verified: false, changedBytes: CHUNK_BYTES });
    expectEqual();
  });

  it('resumes a first pass in a new process, from where it was', async () => {
    poke(from, 0, randomBytes(SIZE));
    let sent = 0;
    const pace = (bytes) => ((sent += bytes) > 20 * Mi ? Promise.reject(new Error('power cut')) : Promise.resolve());
    expect(await failureOf(transfer.pass({ pace }))).to.contain('power cut');
    transfer.copy = transfer.newCopy({ ...transfer.copy.progress, bytesSent: 0 });
    await transfer.pass();
    expect(transfer.copy.progress.bytesSent).to.be.within(10 * Mi, 30 * Mi);
    await finish();
    expectEqual();
  });

  it('does not fetch again what it had written when it was stopped in a wait for its rate', async () => {
    poke(from, 0, randomBytes(SIZE));
    const pace = () => Promise.reject(new Error('power cut'));
    expect(await failureOf(transfer.pass({ pace }))).to.contain('power cut');
    expect(transfer.copy.progress.offset).to.equal(transfer.copy.progress.bytesSent).and.be.above(0);
  });

  it('catches a byte that is changed on the way, and gets it right the next time', async () => {
    const flip = (piece, before) => before <= Mi && before + piece.length > Mi && (piece[Mi - before] ^= 1);
    const link = await startLink(transfer.address.port, flip);
    cleanUp.push(link.stop);
    expect(await failureOf(transfer.pass({ through: { ...transfer.address, port: link.port } }))).to.match(
      /bad record mac|aborted/,
    );
    await transfer.pass();
    await finish();
    expectEqual();
  });

  it('catches a byte that is changed on the target', async () => {
    await transfer.pass();
    poke(to, 4 * Mi, Buffer.from('stray'));
    await finish();
    expectEqual();
  });

  it('catches such a byte although only what the source has changed is compared', async function () {
    requireRoot(this);
    const device = await copyToDevice();
    transfer.state.version = 'base-1';
    await transfer.pass();
    await transfer.pass();
    transfer.state.changes = new ChunkSet(SIZE);
    expect(await transfer.pass(), 'a pass over a base that the source has kept').to.include({ changedBytes: 0 });
    transfer.state.version = 'base-2';
    expect(await transfer.pass()).to.include({ verified: true });
    expect(transfer.copy.progress.bytesTotal, 'what that pass went through').to.equal(0);

    poke(device, 4 * Mi, Buffer.from('stray'));
    transfer.state.version = 'fence:1';
    expect(await failureOf(transfer.pass())).to.contain('Something else has written to the copy');
    await finish();
    expectEqual(device);
  });

  it('makes up for what a pass over the changes has left undone, without comparing all', async function () {
    requireRoot(this);
    const device = await copyToDevice();
    transfer.state.version = 'base-1';
    await transfer.pass();
    await transfer.pass();
    const change = (version, since, positions) => {
      const changes = new ChunkSet(SIZE);
      for (const position of positions) poke(from, position, randomBytes(9));
      for (const position of positions) changes.add(position, 9);
      transfer.state.version = version;
      transfer.source.changes = (_, asked) => Promise.resolve(asked === since ? changes : undefined);
    };
    const inEachWindow = Array.from({ length: 20 }, (_, index) => index * WINDOW_BYTES);
    change('base-2', 'base-1', inEachWindow);
    expect(await failureOf(transfer.pass({ pace: () => Promise.reject(new Error('fenced')) }))).to.contain('fenced');
    change('fence:1', 'base-2', [Mi]);
    expect(await transfer.pass()).to.include({ verified: true });
    expectEqual(device);
    expect(transfer.copy.progress.bytesTotal, 'what that pass went through').to.equal(21 * CHUNK_BYTES);
  });

  it('follows a written source into a target whose kernel counts each write twice, and still sees a stray one', async function () {
    requireRoot(this);
    const device = await copyToDevice();
    const wrap = (handle) => {
      const write = handle.write.bind(handle);
      const flushed = (...args) => write(...args).finally(() => handle.datasync());
      return Object.assign(handle, { write: (...args) => flushed(...args).then(() => flushed(...args)) });
    };
    await transfer.pass({ wrap });
    poke(from, 0, Buffer.from('written'));
    expect(await transfer.pass({ wrap })).to.include({ changedBytes: CHUNK_BYTES });
    poke(from, 0, Buffer.from('written again'));
    transfer.state.version = 'base-1';
    expect(await transfer.pass({ wrap })).to.include({ verified: true });

    poke(device, 4 * Mi, Buffer.from('stray'));
    Object.assign(transfer.state, { version: 'fence:1', changes: new ChunkSet(SIZE) });
    expect(await failureOf(transfer.pass({ wrap }))).to.contain('Something else has written to the copy');
    expect(await transfer.pass({ wrap })).to.include({ verified: true });
    expectEqual(device);
  });

  it('gives up on a target that does not keep what is written', async () => {
    await transfer.pass();
    poke(from, 0, Buffer.from('new'));
    transfer.state.version = 'fence:1';
    const wrap = (handle) => Object.assign(handle, { write: (part) => Promise.resolve({ bytesWritten: part.length }) });
    expect(await failureOf(transfer.pass({ wrap }))).to.contain('reads back with another checksum');
  });

  describe('gives no byte', () => {
    const readWindow = (peer: Peer) =>
      peer.window({ version: 'live' }, { index: 2, mask: 1, sizeBytes: SIZE }, Buffer.alloc(WINDOW_BYTES));
    const askAs = (identity, copy = COPY, address = transfer.address) => {
      const peer = new Peer(identity, address, copy, new AbortController().signal);
      return failureOf(readWindow(peer)).finally(() => peer.close());
    };
    async function rawAnswer(options: Json) {
      const socket = connect({ host: '127.0.0.1', port: transfer.address.port, rejectUnauthorized: false, ...options });
      let answer = '';
      socket.on('error', () => {}).on('data', (piece) => (answer += piece));
      socket.write(`POST /v1/open?copy=${COPY} HTTP/1.1\r\nhost: a\r\nconnection: close\r\n\r\n`);
      await new Promise((resolve) => socket.on('close', resolve));
      return answer;
    }

    it('to a peer with no key, or with an older TLS', async () => {
      expect(await rawAnswer(transfer.identity.tls)).to.match(/^HTTP\/1.1 200/);
      expect(await rawAnswer({})).to.equal('');
      expect(await rawAnswer({ ...transfer.identity.tls, minVersion: 'TLSv1.2', maxVersion: 'TLSv1.2' })).to.equal('');
    });

    it('to another key, for another copy, or once the copy is over', async () => {
      const refused = /No copy of that name is under way for your key/;
      expect(await askAs(transfer.identity)).to.equal('no failure');
      expect(await askAs(await createIdentity())).to.match(refused);
      expect(await askAs(transfer.identity, 'another')).to.match(refused);
      const connected = new Peer(transfer.identity, transfer.address, COPY, new AbortController().signal);
      await readWindow(connected);
      transfer.state.allowed = false;
      expect(await failureOf(readWindow(connected))).to.match(refused);
      expect(await askAs(transfer.identity)).to.match(refused);
    });

    it('to a server with another key than the source has published', async () => {
      const { publicKey } = await createIdentity();
      expect(await askAs(transfer.identity, COPY, { ...transfer.address, publicKey })).to.contain(
        "does not hold the source's key",
      );
    });
  });

  it('keeps no place for a connection that it has refused, whether or not the peer hangs up', async function () {
    this.timeout(60_000);
    const options = { ...transfer.identity.tls, host: '127.0.0.1', port: transfer.address.port };
    async function refused() {
      const socket = connect({ ...options, rejectUnauthorized: false, allowHalfOpen: true }).on('error', () => {});
      cleanUp.push(() => socket.destroy());
      socket.write(
        'POST /v1/windows?copy=over&version=live HTTP/1.1\r\nconnection: upgrade\r\nupgrade: windows\r\n\r\n',
      );
      socket.write(Buffer.alloc(200_000));
      expect(String(await once(socket, 'data'))).to.match(/^HTTP\/1.1 403/);
      return socket;
    }
    for (let count = 0; count < 260; count++) (await refused()).end();
    // Writing is the only way in which a peer that keeps its half open can learn that it was cut off.
    const lingering = await refused();
    await eventually(() => expect(lingering.write('.') || !lingering.destroyed).to.equal(false));
    await transfer.pass();
    expectEqual();
  });

  it('refuses a target with larger sectors than the source has, and takes one with smaller', async function () {
    requireRoot(this);
    const [small, large] = [attach(from, 512), attach(to, 4096)];
    const [up, down] = [await startTransfer(small, large, SIZE), await startTransfer(large, small, SIZE)];
    cleanUp.push(up.stop, down.stop);
    expect(await failureOf(up.pass())).to.contain("sectors have 4096 bytes and the source's 512");
    expect(await failureOf(down.pass())).to.equal('no failure');
  });

  describe('writes nothing', () => {
    async function passFrom(answer: Buffer, sizeBytes = SIZE) {
      const server = createServer(transfer.serverIdentity.tls, (_, response) => {
        response.end(JSON.stringify({ id: 'live', kind: 'Device', sizeBytes, stable: false }));
      }).on('upgrade', (_, socket) => {
        socket.write('HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: windows\r\n\r\n');
        socket.on('error', () => {}).once('data', () => socket.end(answer));
      });
      await once(server.listen(0, '127.0.0.1'), 'listening');
      cleanUp.push(() => server.close().closeAllConnections());
      const failure = await failureOf(
        transfer.pass({ through: { ...transfer.address, port: (server.address() as Json).port } }),
      );
      expect([statSync(to).size, statSync(to).blocks], 'the size and blocks of the target').to.eql([SIZE, 0]);
      return failure;
    }
    const head = (sent) => formatAnswer({ sent, zero: 0, digests: Buffer.alloc(0) });

    it('of a source that is larger than the target', async () => {
      expect(await passFrom(Buffer.alloc(0), SIZE + 512)).to.contain('and the target only');
    });

    it('of an answer that is longer than it says', async () => {
      expect(await passFrom(Buffer.concat([head(1), randomBytes(WINDOW_BYTES)]))).to.contain('more than it announced');
    });

    it('of chunks beyond the end', async () => {
      expect(await passFrom(Buffer.concat([head(3), randomBytes(2 * CHUNK_BYTES)]), 4096)).to.contain('not asked for');
    });
  });
});
