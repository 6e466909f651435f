// Both ends of a connection that has been upgraded to carry windows of a device. frames.ts has the bytes on the wire.
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { promisify } from 'node:util';
import { digestOf, isZero, transferChunks, type WindowBuffers } from './device.ts';
import * as frames from './frames.ts';
import type { Source } from './source.ts';
import { chunksOf, fullMask, maskOf, sliceOf, type Window } from './wire.ts';

/** Opens the device if the peer may still read it. It is open for one window only, so that it can be fenced. */
type OpenDevice = () => ReturnType<Source['data']>;

/** The source's end. It answers each question in turn, until the connection ends or one is refused. */
export async function sendWindows(channel: Duplex, openDevice: OpenDevice, buffers: WindowBuffers): Promise<void> {
  const write = promisify(channel.write.bind(channel)) as (part: Buffer) => Promise<void>;
  let unread = Buffer.alloc(0);
  for await (const piece of channel) {
    unread = Buffer.concat([unread, piece as Buffer]);
    for (; unread.length >= frames.QUESTION_BYTES; unread = unread.subarray(frames.QUESTION_BYTES)) {
      const question = frames.parseQuestion(unread);
      await buffers.use(async (buffer) => {
        const parts = await answerTo(question, openDevice, buffer).catch(async (error: unknown) => {
          await write(frames.formatRefusal((error as Error).message));
          throw error;
        });
        // TLS sets aside memory for all that it is given at once, and much of that costs a garbage collection.
        for (const part of parts) await write(part);
      });
    }
  }
}

async function answerTo(question: frames.Question, openDevice: OpenDevice, buffer: Buffer): Promise<Buffer[]> {
  const { handle, sizeBytes } = await openDevice();
  const window = { ...question, sizeBytes };
  try {
    if (window.mask & ~fullMask(window.index, sizeBytes)) throw new Error('That is beyond the end of the volume.');
    await transferChunks(handle, 'read', window, buffer);
  } finally {
    await handle.close();
  }
  const [sent, zero, digests] = [[] as number[], [] as number[], [] as Buffer[]];
  for (const [position, chunk] of chunksOf(window.mask).entries()) {
    const data = sliceOf(buffer, window, chunk);
    const digest = question.digests && digestOf(data);
    if (question.digests && digest?.equals(frames.digestAt(question.digests, position))) continue;
    if (!isZero(data)) {
      sent.push(chunk);
      if (digest) digests.push(digest);
    } else if (digest) zero.push(chunk);
  }
  const head = frames.formatAnswer({ sent: maskOf(sent), zero: maskOf(zero), digests: Buffer.concat(digests) });
  return [head, ...sent.map((chunk) => sliceOf(buffer, window, chunk))];
}

/** The target's end. It carries one question at a time. */
export class WindowLink {
  readonly #socket: Socket;
  #waiting?: { read: (piece: Buffer) => frames.Answer | undefined } & PromiseWithResolvers<frames.Answer>;

  constructor(socket: Socket, silenceMs: number) {
    this.#socket = socket.setTimeout(silenceMs);
    socket.on('data', (piece: Buffer) => this.#take(piece));
    socket.on('timeout', () => this.#fail(new Error(`The source was silent for ${silenceMs / 1000}s`)));
    socket.on('error', (error) => this.#fail(error));
    for (const event of ['end', 'close']) socket.on(event, () => this.#fail(new Error('The source has hung up')));
  }

  get isOpen(): boolean {
    return !this.#socket.destroyed;
  }

  close(): void {
    this.#socket.destroy();
  }

  /** Nothing is put into `buffer` once this has settled. */
  ask(window: Window & frames.Question, buffer: Buffer): Promise<frames.Answer> {
    this.#waiting = { read: frames.createAnswerReader(window, buffer), ...Promise.withResolvers() };
    this.#socket.write(frames.formatQuestion(window));
    return this.#waiting.promise;
  }

  #take(piece: Buffer): void {
    try {
      if (!this.#waiting) throw new Error('The source has sent data unasked');
      const answer = this.#waiting.read(piece);
      if (!answer) return;
      this.#waiting.resolve(answer);
      this.#waiting = undefined;
    } catch (error) {
      this.#fail(error);
    }
  }

  #fail(error: unknown): void {
    this.#waiting?.reject(error);
    this.#waiting = undefined;
    this.#socket.destroy();
  }
}
