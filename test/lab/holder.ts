import { spawn } from 'node:child_process';
import { once } from 'node:events';

/** Runs a script in a mount namespace of its own, as a container has. The shell then stays, and runs `lastly` at `stop`. */
export async function holdInNamespace(script: string, variables: Record<string, string>, lastly = '') {
  const shell = spawn(
    'unshare',
    ['--mount', 'bash', '--norc', '-ec', `${script}\necho ready; read -r || true\n${lastly}`],
    {
      env: { PATH: process.env.PATH, ...variables },
      stdio: ['pipe', 'pipe', 'inherit'],
    },
  );
  const ended = once(shell, 'close');
  await Promise.race([once(shell.stdout, 'data'), ended.then(() => Promise.reject(new Error(`failed: ${script}`)))]);
  return {
    pid: shell.pid,
    async stop() {
      shell.stdin.end();
      await ended;
    },
  };
}
