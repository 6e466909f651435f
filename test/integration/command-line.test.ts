// What the built program answers before it reaches for a cluster.
import { expect } from 'chai';
import { spawnSync } from 'node:child_process';
import { runWithPlugin } from '../lab/cli.ts';

describe('the command line', () => {
  it('has examples in the help of every command', async () => {
    const leaks = ['purge', 'recover', 'acknowledge'].map((word) => `leaks ${word}`);
    for (const command of ['status', 'explain', 'doctor', 'leaks', ...leaks, 'rebind', 'abandon', 'import']) {
      const { code, stdout } = await runWithPlugin('kubectl', ['localvolume', ...command.split(' '), '--help']);
      expect(code, command).to.equal(0);
      expect(stdout).to.match(new RegExp(`Examples:.*localvolume ${command}`, 's'));
    }
  });

  describe('refuses bad input', () => {
    const commands = [
      ['controller --node-grace 5', /--node-grace.*not a duration such as 30s/],
      ['controller --max-missing-nodes lots', /--max-missing-nodes.*count such as 3/],
      ['controller --listen 8080', /--listen.*HOST:PORT/],
      ['controller --log-level loud', /--log-level.*error, warn, info, debug/],
      ['controller --grace 5m', /unknown option '--grace'/],
      ['controller --kubeconfig /nonexistent', /cannot read the kubeconfig.*\/nonexistent/],
      ['agent', /--node-name.*not specified/],
      ['agent --node-name a,b', /--node-name.*Kubernetes name/],
      ['agent --node-name a --max-volumes 0', /--max-volumes.*at least 1/],
      ['agent --node-name a --scan-interval 0s', /--scan-interval.*at least/],
    ] as const;
    for (const [command, message] of commands) {
      it(command, () => {
        const env = { KUBECONFIG: '/nonexistent' };
        const { status, stderr } = spawnSync(process.execPath, ['dist/localvolume.js', ...command.split(' ')], {
          encoding: 'utf8',
          env,
        });
        expect(stderr).to.match(message);
        expect([status, stderr.includes('    at ')]).to.deep.equal([1, false]);
      });
    }
  });
});
