import type * as nodeFs from 'node:fs';
import { Worker } from 'node:worker_threads';

export type Fs = typeof nodeFs;

/** It reaches its thread as source text, so it can use its arguments and the globals, and nothing else of its module. */
export type Task<Args extends unknown[], Result> = (fs: Fs, ...args: Args) => Result;

interface Reply {
  value?: unknown;
  failure?: { message: string; code?: string };
}

const IDLE_MS = 5000;
const THREAD_SOURCE = `
  const fs = process.getBuiltinModule('node:fs');
  const { parentPort } = process.getBuiltinModule('node:worker_threads');
  parentPort.on('message', ({ source, args }) => {
    try {
      parentPort.postMessage({ value: (0, eval)('(' + source + ')')(fs, ...args) });
    } catch ({ message, code }) {
      parentPort.postMessage({ failure: { message, code } });
    }
  });`;

const idle = new Map<Worker, NodeJS.Timeout>();

/** Runs blocking file calls on a thread of their own. Node's pool has four threads, and a dead disk keeps each for good. */
export async function runOnThread<Args extends unknown[], Result>(
  task: Task<Args, Result>,
  args: Args,
): Promise<Result> {
  const thread = takeThread();
  const { value, failure } = await new Promise<Reply>((resolve, reject) => {
    thread.once('error', reject).once('message', (reply: Reply) => {
      thread.off('error', reject);
      resolve(reply);
    });
    // The caller's deadline keeps the process alive for as long as the answer matters.
    thread.unref();
    thread.postMessage({ source: task.toString(), args });
  });
  const retire = () => {
    idle.delete(thread);
    void thread.terminate();
  };
  idle.set(thread, setTimeout(retire, IDLE_MS).unref());
  if (failure) throw Object.assign(new Error(failure.message), { code: failure.code });
  return value as Result;
}

function takeThread(): Worker {
  // The one used last, so that the spare ones retire.
  const thread = [...idle.keys()].at(-1);
  if (!thread) return new Worker(THREAD_SOURCE, { eval: true, execArgv: [] });
  clearTimeout(idle.get(thread));
  idle.delete(thread);
  return thread;
}
