// Each case runs the real kubectl and the plugin against one mock API server, and both must come as the same caller.
import { expect } from 'chai';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { basename, dirname, join } from 'node:path';
import type { Json } from '../lab/api.ts';
import { runWithPlugin } from '../lab/cli.ts';
import { kubeconfigOf, SERVER_NAME, servingOptions, startMockApi } from '../lab/mock-api.ts';
import { createAuthority } from '../lab/pki.ts';
import { repository, run, temporaryDirectory } from '../lab/process.ts';
import { requireRoot } from '../lab/root.ts';
import { eventually } from '../lab/wait.ts';
import { withSession } from '../../src/cli/shared/session.ts';

const CLIENTS = { kubectl: ['version'], plugin: ['localvolume', 'status'] };
const V1 = 'client.authentication.k8s.io/v1';
const bearer = (token) => ({ authorization: `Bearer ${token}` });
const distinct = (values) =>
  [...new Set<string>(values.map((each) => JSON.stringify(each)))].map((each) => JSON.parse(each));

describe('the plugin reaches a cluster as kubectl does', () => {
  let root, authority, tls, api, directory, refused;

  before(async () => {
    root = temporaryDirectory('connection');
    authority = await createAuthority(root.path);
    tls = await servingOptions(authority);
    api = await startMockApi(tls, ({ authorization }) => !refused || authorization !== refused);
  });
  beforeEach(() => {
    directory = mkdtempSync(join(root.path, 'case-'));
    refused = undefined;
    api.seen.length = 0;
  });
  after(() => {
    api.stop();
    root.remove();
  });

  function write(name, content) {
    const file = join(directory, name);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, typeof content === 'string' ? content : JSON.stringify(content), { mode: 0o700 });
    return file;
  }
  const configOf = (user, cluster = {}, name?) =>
    kubeconfigOf({ server: api.url, 'certificate-authority': authority.certFile, ...cluster }, user, name);
  const configFor = (user, cluster = {}) => write('config', configOf(user, cluster));

  async function bothComeAs(expected, KUBECONFIG, { flags = [], env = {}, server = api, afterEach }: Json = {}) {
    for (const [client, args] of Object.entries(CLIENTS)) {
      const { code, stderr } = await runWithPlugin('kubectl', [...args, ...flags], { env: { KUBECONFIG, ...env } });
      expect(code, `${client}: ${stderr}`).to.equal(0);
      expect(distinct(server.seen.splice(0)), client).to.deep.equal([expected]);
      afterEach?.(client, stderr);
    }
  }

  /** Returns what the plugin says. */
  async function bothFail(KUBECONFIG, message, flags: string[] = []) {
    const [kubectl, plugin] = await Promise.all(
      Object.values(CLIENTS).map((args) => runWithPlugin('kubectl', [...args, ...flags], { env: { KUBECONFIG } })),
    );
    expect([kubectl?.code, plugin?.code, api.seen], plugin?.stderr).to.deep.equal([1, 1, []]);
    expect(plugin?.stderr).to.match(message);
    return plugin?.stderr;
  }

  describe('with credentials in the kubeconfig', () => {
    it('reads a tokenFile beside it, which wins over the token', async () => {
      write('token', 'from-file\n');
      await bothComeAs(bearer('from-file'), configFor({ tokenFile: 'token' }));
      await bothComeAs(bearer('from-file'), configFor({ tokenFile: 'token', token: 'stale' }));
      await bothFail(configFor({ tokenFile: 'absent' }), /absent: no such file/);
    });

    it('shows a client certificate, or a password', async () => {
      const { certFile, keyFile } = await authority.client('jane', 'staff');
      const files = { 'client-certificate': `../${basename(certFile)}`, 'client-key': `../${basename(keyFile)}` };
      await bothComeAs({ certificate: 'jane' }, configFor(files));
      await bothComeAs(
        { authorization: `Basic ${btoa('jane:a:b')}` },
        configFor({ username: 'jane', password: 'a:b' }),
      );
    });

    it('impersonates as the kubeconfig and the flags say', async () => {
      const as = { as: 'zoë', 'as-uid': '7', 'as-groups': ['a', 'b'], 'as-user-extra': { 'x.io/team': ['c', 'd'] } };
      const caller = {
        ...bearer('t'),
        'impersonate-user': 'zoë',
        'impersonate-uid': '7',
        'impersonate-group': 'a|b',
        'impersonate-extra-x.io%2fteam': 'c|d',
      };
      await bothComeAs(caller, configFor({ token: 't', ...as }));
      const flags = ['--as', 'root', '--as-group', 'e', '--as-group', 'f'];
      await bothComeAs(
        { ...caller, 'impersonate-user': 'root', 'impersonate-group': 'e|f' },
        configFor({ token: 't', ...as }),
        { flags },
      );
      await bothFail(configFor({ token: 't', 'as-groups': ['a'] }), /without impersonating a user/);
    });

    it("takes kubectl's flags for the server and the user, and needs no kubeconfig then", async () => {
      const flags = ['--server', api.url, '--certificate-authority', authority.certFile, '--token', 'hush'];
      await bothComeAs(bearer('hush'), write('empty', ''), { flags });
      const { certFile, keyFile } = await authority.client('jane', 'staff');
      const certificate = ['--client-certificate', certFile, '--client-key', keyFile, '--as', 'a', '--as-uid', '7'];
      await bothComeAs({ certificate: 'jane', 'impersonate-user': 'a', 'impersonate-uid': '7' }, write('empty', ''), {
        flags: ['-s', api.url, '--insecure-skip-tls-verify=true', ...certificate],
      });
      await bothFail(configFor({ token: 't' }), /other\.test/, ['--tls-server-name', 'other.test']);
      const both = [configFor({ token: 't' }), write('other', configOf({ token: 'other' }, {}, 'other'))].join(':');
      await bothComeAs(bearer('other'), both, { flags: ['--user', 'other', '--cluster', 'other'] });
      await withSession({ kubeconfig: configFor({}), server: api.url, token: 'hush' }, (session) => {
        expect(session.kubectl(['get', 'pods']))
          .to.contain(`--server ${api.url}`)
          .and.not.contain('hush');
        return Promise.resolve();
      });
    });

    it('uses an OIDC token, and keeps the refresh token that a renewal gives', async () => {
      const jwt = (exp) => ['e30', Buffer.from(JSON.stringify({ exp })).toString('base64url'), 'c2ln'].join('.');
      const fresh = jwt(Math.floor(Date.now() / 1000) + 3600);
      const issuer = await startMockApi(tls, undefined, (url) => ({
        ...{ token_endpoint: `${url}/token`, access_token: 'a', token_type: 'Bearer' },
        ...{ id_token: fresh, refresh_token: 'second' },
      }));
      const provider = { 'idp-issuer-url': issuer.url, 'idp-certificate-authority': authority.certFile };
      const config = { ...provider, 'client-id': 'c', 'refresh-token': 'first', 'id-token': jwt(1) };
      const expired = () => configFor({ 'auth-provider': { name: 'oidc', config } });
      try {
        await bothComeAs(bearer(fresh), expired(), {
          afterEach: (client) => {
            expect(readFileSync(join(directory, 'config'), 'utf8'), client).to.contain('refresh-token: second');
            expired();
          },
        });
      } finally {
        issuer.stop();
      }
      await bothFail(expired(), /openid-configuration.*connection refused/);
      await bothFail(configFor({ 'auth-provider': { name: 'gcp' } }), /gcp auth plugin has been removed/);
    });
  });

  describe('with a server that', () => {
    it('has a path, as behind Rancher', () =>
      bothComeAs({ ...bearer('t'), prefix: '/k8s/c-1' }, configFor({ token: 't' }, { server: `${api.url}/k8s/c-1/` })));

    it('speaks plain HTTP, and gets no secret', async () => {
      const server = await startMockApi();
      const config = write('config', kubeconfigOf({ server: `127.0.0.1:${server.port}` }, { token: 't' }));
      await bothComeAs({}, config, { server }).finally(server.stop);
    });

    it('is trusted by the machine, by another name, or not at all', async () => {
      const unsigned = (more = {}) => configFor({ token: 't' }, { 'certificate-authority': undefined, ...more });
      await bothComeAs(bearer('t'), unsigned(), { env: { SSL_CERT_FILE: authority.certFile } });
      await bothComeAs(bearer('t'), unsigned({ 'insecure-skip-tls-verify': true }));
      await bothFail(unsigned(), /certificate/);
      await bothFail(configFor({ token: 't' }, { 'tls-server-name': 'other.test' }), /other\.test/);
    });
  });

  describe('with several files in KUBECONFIG', () => {
    it('passes over those that are missing or empty, and takes each entry whole from the first that has it', async () => {
      const { clusters, contexts } = configOf({});
      write('users/token', 'first');
      const files = [
        ...[join(directory, 'absent'), '', write('empty', ''), write('comment', '# nothing yet\n')],
        write(
          'bare',
          'apiVersion: v1\nkind: Config\nclusters: null\nusers: null\ncontexts: null\ncurrent-context: ""\n',
        ),
        write('current', 'current-context: mock\n'),
        write('users/config', { users: [{ name: 'mock', user: { tokenFile: 'token' } }] }),
        write('other', configOf({ token: 'other' }, {}, 'other')),
        write('rest', { clusters: [...clusters, { name: 'unfinished', cluster: {} }], contexts }),
        write('last', configOf({ token: 'last', as: 'nobody' }, { server: `${api.url}/last` })),
      ].join(':');
      await bothComeAs(bearer('first'), files);
      await bothComeAs(bearer('other'), files, { flags: ['--context', 'other'] });
    });

    it('names a broken file and the place in it, and quotes no secret', async () => {
      const good = configFor({ token: 't' });
      const broken = write('broken', 'users:\n- name: a\n  user: {token: hush\n');
      expect(await bothFail(`${good}:${broken}`, /kubeconfig: .*broken.*line \d/)).not.to.contain('hush');
      await bothFail(configFor({ token: 't', as: 'a', 'as-groups': 'b' }), /users\.user\.as-groups/);
    });
  });

  describe('with a credential plugin', () => {
    /** A plugin beside the kubeconfig that notes each start, runs `script`, and then prints `status`. */
    function execConfig(status, exec: Json = {}, { script = '', cluster = {}, user = {} } = {}) {
      const { apiVersion = V1 } = exec;
      const answer = JSON.stringify({ apiVersion, kind: 'ExecCredential', status }).replaceAll('\\', '\\\\');
      const note = `printf '%s\\n' "$KUBERNETES_EXEC_INFO" >>${directory}/starts`;
      write('bin/login', `#!/bin/sh\n${note}\n${script}\ncat <<END\n${answer}\nEND\n`);
      const defaults = { apiVersion, command: './bin/login', interactiveMode: 'IfAvailable' };
      return configFor({ exec: { ...defaults, ...exec }, ...user }, cluster);
    }
    function takeStarts() {
      const lines = readFileSync(join(directory, 'starts'), { encoding: 'utf8', flag: 'a+' }).split('\n');
      rmSync(join(directory, 'starts'));
      return lines.filter(Boolean).map((line) => JSON.parse(line));
    }

    it('starts it once, with its arguments and environment, and shows what it says', async () => {
      const apiVersion = `${V1}beta1`;
      const exec = { apiVersion, interactiveMode: undefined, args: ['a b'], env: [{ name: 'PROFILE', value: 'prod' }] };
      const config = execConfig({ token: '$1-$PROFILE' }, exec, { script: 'echo Open this link >&2' });
      const info = { kind: 'ExecCredential', apiVersion, spec: { interactive: false } };
      await bothComeAs(bearer('a b-prod'), config, {
        afterEach: (client, stderr) =>
          expect([takeStarts(), stderr.replace(/^warning: version difference.*\n/im, '')], client).to.deep.equal([
            [info],
            'Open this link\n',
          ]),
      });
    });

    it('tells it of the cluster if asked to', async () => {
      const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'prod' } }];
      const cluster = { 'tls-server-name': SERVER_NAME, extensions };
      const told = {
        ...{ server: api.url, 'tls-server-name': SERVER_NAME, config: { audience: 'prod' } },
        'certificate-authority-data': readFileSync(authority.certFile, 'base64'),
      };
      await bothComeAs(bearer('t'), execConfig({ token: 't' }, { provideClusterInfo: true }, { cluster }), {
        afterEach: (client) => expect(takeStarts()[0].spec.cluster, client).to.deep.equal(told),
      });
    });

    it('lets it ask on the terminal, unless the kubeconfig says Never', async () => {
      for (const [interactiveMode, token] of [
        ['IfAvailable', 'code-1234'],
        ['Never', 'code-'],
      ]) {
        const KUBECONFIG = execConfig(
          { token: 'code-$code' },
          { interactiveMode },
          { script: 'printf "MFA code: " >&2; read code' },
        );
        for (const args of Object.values(CLIENTS)) {
          const line = ['--quiet', '--return', '--command', `kubectl ${args.join(' ')}`, '/dev/null'];
          const { stdout } = await runWithPlugin('script', line, {
            input: '1234\n',
            env: { KUBECONFIG, SHELL: '/bin/sh' },
          });
          expect(stdout).to.contain('MFA code:');
          expect(distinct(api.seen.splice(0)), stdout).to.deep.equal([bearer(token)]);
          expect(takeStarts().map(({ spec }) => spec.interactive)).to.deep.equal([interactiveMode !== 'Never']);
        }
      }
    });

    it('takes a client certificate from it', async () => {
      const { certFile, keyFile } = await authority.client('teleport', 'staff');
      const [clientCertificateData, clientKeyData] = [certFile, keyFile].map((file) => readFileSync(file, 'utf8'));
      await bothComeAs({ certificate: 'teleport' }, execConfig({ clientCertificateData, clientKeyData }));
    });

    it('does not start it when the kubeconfig has a token', async () => {
      await bothComeAs(bearer('own'), execConfig({ token: 't' }, {}, { user: { token: 'own' } }));
      expect(takeStarts()).to.deep.equal([]);
    });

    it('says why it gave no credential', async () => {
      await bothFail(
        execConfig({}, { command: 'no-such-login', installHint: 'Install it.' }),
        /no-such-login not found.*Install it\./s,
      );
      await bothFail(execConfig({ token: 't' }, { interactiveMode: 'Always' }), /standard input is not a terminal/);
      await bothFail(execConfig({ token: 't' }, { apiVersion: `${V1}alpha1` }), /invalid apiVersion/);
      await bothFail(execConfig({}), /didn't return a token/);
      const failed = await bothFail(execConfig({}, {}, { script: 'echo Session expired >&2; exit 3' }), /exit code 3/);
      expect(failed?.match(/Session expired/g)).to.have.length(1);
      const garbled = await bothFail(execConfig({}, {}, { script: 'echo "{hush"; exit' }), /decoding stdout/);
      expect(garbled).not.to.contain('hush');
    });

    it('starts it again only once its token has expired or been refused', async () => {
      const tokens = async (expirationTimestamp, refuse?) => {
        const script = `count=$(grep -c . ${directory}/starts)`;
        const kubeconfig = execConfig(
          { token: '$count', expirationTimestamp },
          { interactiveMode: 'Never' },
          { script },
        );
        await withSession({ kubeconfig }, async ({ client }) => {
          refused = refuse;
          for (let round = 0; round < 2; round++) await client.getPath('/version').catch(String);
        });
        takeStarts();
        return api.seen
          .splice(0)
          .map(({ authorization }) => authorization.at(-1))
          .join('');
      };
      expect(await tokens('2999-01-01T00:00:00Z')).to.equal('111');
      expect(new Set(await tokens('2001-01-01T01:00:00+01:00')).size).to.equal(3);
      expect(await tokens(undefined, 'Bearer 1')).to.equal('112');
    });
  });

  describe('through a proxy of its own', () => {
    it('says what it lacks: kubectl, a cluster or the context', async () => {
      const plugin = [join(repository, 'dist/localvolume.js'), 'status'];
      const cases = [
        [{ KUBECONFIG: configFor({ token: 't' }), PATH: directory }, [], /kubectl is not on the PATH/],
        [{ KUBECONFIG: configFor({ token: 't' }) }, ['--context', 'typo'], /no context "typo"/],
        [{ KUBECONFIG: join(directory, 'typo') }, [], /no cluster is configured in .*typo/],
      ] as const;
      for (const [env, flags, message] of cases) {
        // Should the check ever fail, kubectl's default server is the mock too.
        const options = { env: { ...env, KUBERNETES_MASTER: api.url } };
        const { code, stderr } = await runWithPlugin(process.execPath, [...plugin, ...flags], options);
        expect([code, api.seen], stderr).to.deep.equal([1, []]);
        expect(stderr).to.match(message);
      }
    });

    it("follows the API server's clock, and reaches a pod whose name looks like a subresource", async () => {
      const date = 'Mon, 01 Jan 2001 00:00:00 GMT';
      const server = createServer(({ url }, response) => response.writeHead(200, { date }).end(JSON.stringify(url)));
      await once(server.listen(0, '127.0.0.1'), 'listening');
      const address = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
      await withSession({ kubeconfig: write('config', kubeconfigOf({ server: address })) }, async ({ client }) => {
        const path = '/api/v1/namespaces/pods/pods/executor';
        expect(await client.getPath(path)).to.equal(path);
        expect(client.now()).to.be.closeTo(Date.parse(date), 30_000);
      }).finally(() => server.close());
    });

    it('prints only its own error when it fails while other requests are under way', async () => {
      const held: ServerResponse[] = [];
      const server = createServer(({ url }, response) => {
        if (url === '/version') response.end('{}');
        else if (held.push(response) === 5) response.writeHead(400).end('{"message":"not for you"}');
      });
      await once(server.listen(0, '127.0.0.1'), 'listening');
      const address = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
      const env = { KUBECONFIG: write('config', kubeconfigOf({ server: address })) };
      const { stderr } = await runWithPlugin('kubectl', CLIENTS.plugin, { env }).finally(() => server.close());
      expect(stderr).to.match(/^error: GET \S+: not for you\n$/);
    });

    const endings = {
      'is killed': (pid) => process.kill(pid, 'SIGKILL'),
      'gets Ctrl-C': (pid) => process.kill(-pid, 'SIGINT'),
      'has finished': () => write('answer', ''),
      'has finished, and kubectl is a script': () => write('answer', ''),
    };
    for (const [ending, end] of Object.entries(endings)) {
      it(`leaves neither the proxy nor its socket when it ${ending}`, async () => {
        // The credential plugin holds the command up. It closes its standard error, so only kubectl keeps that open.
        const answer = JSON.stringify({ apiVersion: V1, kind: 'ExecCredential', status: { token: 't' } });
        const wait = `until [ -e ${directory}/answer ] || [ ! -d ${directory} ]; do sleep 0.1; done`;
        const command = write('login', `#!/bin/sh\necho waiting >&2\nexec 2>&-\n${wait}\necho '${answer}'\n`);
        const KUBECONFIG = configFor({ exec: { apiVersion: V1, command, interactiveMode: 'Never' } });
        const TMPDIR = temporaryDirectory('sockets').path;
        if (ending.includes('script')) write('kubectl', `#!/bin/sh\nPATH='${process.env.PATH}'\nkubectl "$@"\nexit\n`);
        const PATH = ending.includes('script') ? `${directory}:${process.env.PATH}` : process.env.PATH;
        const plugin = spawn(process.execPath, [join(repository, 'dist/localvolume.js'), 'leaks'], {
          env: { PATH, HOME: directory, KUBECONFIG, TMPDIR },
          stdio: ['ignore', 'ignore', 'pipe'],
          detached: true,
        });
        expect(String(await once(plugin.stderr, 'data'))).to.equal('waiting\n');
        expect(readdirSync(TMPDIR).map((name) => statSync(join(TMPDIR, name)).mode & 0o777)).to.deep.equal([0o700]);
        end(plugin.pid);
        await once(plugin, 'close');
        await eventually(() => expect(readdirSync(TMPDIR)).to.deep.equal([]));
      });
    }
  });

  describe('in namespaces of its own', () => {
    before(function () {
      requireRoot(this);
    });

    it("uses a pod's service account", async () => {
      const account = '/var/run/secrets/kubernetes.io/serviceaccount';
      const pod = `mount -t tmpfs none /var/run && mkdir -p ${account} && cp ${authority.certFile} ${account}/ca.crt && echo pod >${account}/token`;
      const env = { KUBECONFIG: '', KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: String(api.port) };
      for (const args of Object.values(CLIENTS)) {
        const { stderr } = await runWithPlugin(
          'unshare',
          ['--mount', 'sh', '-c', `${pod} && kubectl ${args.join(' ')}`],
          { env },
        );
        expect(distinct(api.seen.splice(0)), stderr).to.deep.equal([bearer('pod')]);
      }
      // With --as, kubectl by itself would turn to its default server, which is the mock here.
      const { stderr } = await runWithPlugin(
        'unshare',
        ['--mount', 'sh', '-c', `${pod} && kubectl localvolume status --as jane`],
        {
          env: { ...env, KUBERNETES_MASTER: `${api.url}/default` },
        },
      );
      expect(distinct(api.seen), stderr).to.deep.equal([{ ...bearer('pod'), 'impersonate-user': 'jane' }]);
    });

    it('goes through the same proxy, or past it', async () => {
      const [named, numbered] = [`${SERVER_NAME}:6443`, '192.0.2.7:6443'];
      const HTTPS_PROXY = 'http://TUNNEL';
      const except = (NO_PROXY, server = named) => ({ server: `https://${server}`, env: { HTTPS_PROXY, NO_PROXY } });
      const server = `https://${named}`;
      const cases: [Json, string][] = [
        [{ server, proxyURL: 'http://jane:p%40ss@TUNNEL', env: { NO_PROXY: '*' } }, `jane:p@ss@${named}`],
        [{ server, kind: 'https', proxyURL: 'https://TUNNEL' }, named],
        [{ server, kind: 'socks5', proxyURL: 'socks5://TUNNEL' }, named],
        [{ proxyURL: HTTPS_PROXY }, '127.0.0.1:PORT'],
        [{ server, proxyURL: 'ftp://TUNNEL' }, 'direct, fails'],
        [{ server: `https://${SERVER_NAME}`, env: { https_proxy: 'TUNNEL' } }, `${SERVER_NAME}:443`],
        [{ server, kind: 'socks5', env: { HTTPS_PROXY: 'socks5://TUNNEL' } }, named],
        [{ env: { HTTPS_PROXY } }, 'direct'],
        [{ server, env: { HTTP_PROXY: HTTPS_PROXY } }, 'direct, fails'],
        [except(`ster.test,.${SERVER_NAME},cluster.test:443,10.0.0.0/8,`), named],
        [except('other, Cluster.Test'), 'direct, fails'],
        [except('*.cluster.test:6443'), 'direct, fails'],
        [except('*'), 'direct, fails'],
        [except('192.0.2.0/24', numbered), 'direct, fails'],
        [except('192.0.3.0/24,192.0.2.70,192.0.2.7:443,fd00::/8', numbered), numbered],
        [except('fd00::/8', '[fd00::7]:6443'), 'direct, fails'],
        [except('', '[fd00::7]:6443'), '[fd00::7]:6443'],
      ];
      const program = `ip link set lo up && node ${join(repository, 'test/lab/proxy-routes.ts')}`;
      const input = JSON.stringify(cases.map(([each]) => each));
      const routes = JSON.parse(await run('unshare', ['--net', 'sh', '-c', program], { input, timeout: 110_000 }));
      expect(cases.map(([each], index) => [each, routes[index]])).to.deep.equal(
        cases.map(([each, route]) => [each, { kubectl: route, plugin: route }]),
      );
    });
  });
});
