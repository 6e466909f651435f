// Reads the repository's address and credentials from the Job's environment, which is the user's Secret.
import { JobError } from './error.ts';

export interface Repository {
  /** Its address, without any password. */
  name: string;
  env: NodeJS.ProcessEnv;
  /** The password as the Secret has it, if that ends in a line break. A repository may have been made with that. */
  untrimmedPassword: string | undefined;
  redact: (text: string) => string;
}

/** A path would lie in the Job's own pod, and go with it. sftp and rclone need programs that the image lacks. */
const STORES = ['s3', 'rest', 'b2', 'azure', 'gs', 'swift'];

const redact = (text: string) => text.replace(/(\/\/[^\s:/]*):\S*@/g, '$1:***@');

export function readRepository(secretName: string, given: NodeJS.ProcessEnv): Repository {
  // A value that was written with `echo`, or read from a file, ends in a line break.
  const trimmed = Object.entries(given).map(([key, value = '']) => [key, value.replace(/[\r\n]+$/, '')] as const);
  const env: NodeJS.ProcessEnv = {
    ...Object.fromEntries(trimmed),
    ...{ HOME: '/tmp', RESTIC_CACHE_DIR: '/tmp/cache', RESTIC_PROGRESS_FPS: '0.5', TZ: 'UTC' },
  };
  const address = env.RESTIC_REPOSITORY?.trim();
  if (!address)
    throw new JobError('InvalidSecret', `Secret ${secretName} does not exist, or has no key RESTIC_REPOSITORY.`);
  if (!env.RESTIC_PASSWORD && !env.RESTIC_PASSWORD_FILE)
    throw new JobError('InvalidSecret', `Secret ${secretName} has no key RESTIC_PASSWORD.`);
  const name = redact(address);
  if (!STORES.some((store) => address.startsWith(`${store}:`))) {
    const advice = /^["']/.test(address) ? 'Leave the quotes out.' : `It must begin with ${STORES.join(':, ')}:.`;
    throw new JobError('InvalidSecret', `RESTIC_REPOSITORY in Secret ${secretName} is ${name}. ${advice}`);
  }
  const untrimmedPassword = given.RESTIC_PASSWORD === env.RESTIC_PASSWORD ? undefined : given.RESTIC_PASSWORD;
  return { name, env: { ...env, RESTIC_REPOSITORY: address }, untrimmedPassword, redact };
}

/** `kubectl create secret --from-env-file` keeps the quotes around a value, which a shell would take off. */
export function quotesAdvice({ env }: Repository): string {
  return /^(["']).*\1$/s.test(env.RESTIC_PASSWORD ?? '')
    ? 'In the Secret, RESTIC_PASSWORD has quotes around it, which count as a part of it. Leave them out.'
    : '';
}
