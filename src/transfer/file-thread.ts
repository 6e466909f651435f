import type { TaskArguments, TaskName, TaskResult } from '../storage/host/thread.ts';
import { FileThreads } from '../storage/host/threads.ts';

const threads = new FileThreads('normal');

/** Runs a task that may block for hours, as reading a large file does. */
export async function runInThread<Name extends TaskName>(name: Name, ...args: TaskArguments<Name>) {
  return (await threads.run({ name, args })) as TaskResult<Name>;
}
