import type { Failure } from '../api/job-task.ts';

/** Ends a Job with a cause that its LocalBackup or LocalRestore shows. */
export class JobError extends Error {
  readonly reason: Failure['reason'];
  /** The file that it is about, if any. */
  readonly path: string | undefined;

  constructor(reason: Failure['reason'], message: string, path?: string) {
    super(message);
    this.reason = reason;
    this.path = path;
  }
}

export const failsWith = (error: unknown, reason: Failure['reason']): error is JobError =>
  error instanceof JobError && error.reason === reason;
