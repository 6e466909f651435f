import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { createInterface } from 'node:readline';

/** A client of the QEMU guest agent: JSON lines over a virtio serial port, so a guest needs no network. */
export class GuestAgent {
  readonly #socket: Socket;
  readonly #waiting = new Map();
  #lastId = 0;

  static async connect(path: string) {
    const socket = connect(path);
    await once(socket, 'connect');
    return new GuestAgent(socket);
  }

  private constructor(socket: Socket) {
    this.#socket = socket;
    const lines = createInterface({ input: socket });
    lines.on('line', (line) => {
      const answer = JSON.parse(line);
      this.#waiting.get(answer.id)?.(answer);
    });
    // An error is followed by 'close', which tells those who wait.
    lines.on('error', () => undefined);
    socket.on('error', () => undefined);
    socket.on('close', () => this.#waiting.forEach((settle) => settle({ error: { desc: 'the guest is off' } })));
  }

  async call(command: string, args = {}, timeoutMs = 120_000) {
    if (this.#socket.destroyed) throw new Error(`${command}: the guest is off`);
    const id = ++this.#lastId;
    const { promise, resolve } = Promise.withResolvers<{ return?; error? }>();
    const deadline = setTimeout(resolve, timeoutMs, { error: { desc: `no answer within ${timeoutMs / 1000}s` } });
    this.#waiting.set(id, resolve);
    this.#socket.write(`${JSON.stringify({ execute: command, arguments: args, id })}\n`);
    const answer = await promise;
    clearTimeout(deadline);
    this.#waiting.delete(id);
    if (answer.error) throw new Error(`${command}: ${answer.error.desc}`);
    return answer.return;
  }
}
