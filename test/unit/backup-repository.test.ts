import { expect } from 'chai';
import { JobError } from '../../src/job/error.ts';
import { readRepository } from '../../src/job/repository.ts';
import { table } from './table.ts';

const ADDRESS = 's3:https://s3.example.com:9000/backups/db';
const base = { RESTIC_REPOSITORY: ADDRESS, RESTIC_PASSWORD: 'sesame' };
const read = (change: object) => readRepository('restic', { ...base, ...change });

describe("a repository's Secret", () => {
  for (const address of [
    ADDRESS,
    's3:s3.amazonaws.com/bucket',
    'rest:http://rest.example.com:8000/',
    'b2:bucket:db',
    'azure:container:/',
    'gs:bucket:/db',
    'swift:container:/db',
  ])
    it(`may name ${address}`, () => {
      const { name, env } = read({ RESTIC_REPOSITORY: address });
      expect([name, env.RESTIC_REPOSITORY]).to.eql([address, address]);
    });

  it('may have line breaks after its values, and spaces around its address', () => {
    const { env } = read({ RESTIC_REPOSITORY: ` ${ADDRESS} \n`, AWS_ACCESS_KEY_ID: 'id\r\n', KEY: 'two\nlines\n\n' });
    expect(env).to.include({ RESTIC_REPOSITORY: ADDRESS, AWS_ACCESS_KEY_ID: 'id', KEY: 'two\nlines' });
  });

  it('may name a file that has the password', () => {
    const file = { RESTIC_PASSWORD_FILE: '/secret/password' };
    expect(readRepository('restic', { RESTIC_REPOSITORY: ADDRESS, ...file }).env).to.include(file);
  });

  it("cannot shift a backup's time, or send the cache elsewhere", () => {
    const { env } = read({ TZ: 'Asia/Tokyo', RESTIC_CACHE_DIR: '/data/data', HOME: '/root' });
    expect(env).to.include({ TZ: 'UTC', RESTIC_CACHE_DIR: '/tmp/cache', HOME: '/tmp' });
  });

  describe('gives the spellings of its password to try', () =>
    table((given) => [read(given).env.RESTIC_PASSWORD, read(given).untrimmedPassword], {}, [
      ['one of a plain one', {}, ['sesame', undefined]],
      ['two of one that echo has written', { RESTIC_PASSWORD: 'sesame\n' }, ['sesame', 'sesame\n']],
      ['two of one from Windows', { RESTIC_PASSWORD: 'sesame\r\n' }, ['sesame', 'sesame\r\n']],
      ['one with its spaces and quotes', { RESTIC_PASSWORD: ' "a b" ' }, [' "a b" ', undefined]],
    ]));

  const noAddress = 'Secret restic does not exist, or has no key RESTIC_REPOSITORY.';
  const noPassword = 'Secret restic has no key RESTIC_PASSWORD.';
  const noStore = 'It must begin with s3:, rest:, b2:, azure:, gs:, swift:.';
  for (const [name, change, message] of [
    ['no keys', { RESTIC_REPOSITORY: undefined, RESTIC_PASSWORD: undefined }, noAddress],
    ['a blank address', { RESTIC_REPOSITORY: ' \n' }, noAddress],
    ['no password', { RESTIC_PASSWORD: undefined }, noPassword],
    ['a line break for a password', { RESTIC_PASSWORD: '\n' }, noPassword],
    ['a path, which would go with the pod', { RESTIC_REPOSITORY: '/tmp/backups' }, noStore],
    ['a local: path', { RESTIC_REPOSITORY: 'local:/tmp/backups' }, noStore],
    ['a bucket without its colon, which is a path', { RESTIC_REPOSITORY: 's3.amazonaws.com/bucket' }, noStore],
    ['a bare URL', { RESTIC_REPOSITORY: 'https://s3.example.com/bucket' }, noStore],
    ['sftp', { RESTIC_REPOSITORY: 'sftp:me@example.com:/backups' }, noStore],
    ['the double quotes of an env file', { RESTIC_REPOSITORY: `"${ADDRESS}"` }, 'Leave the quotes out.'],
    ['its single quotes', { RESTIC_REPOSITORY: `'${ADDRESS}'` }, 'Leave the quotes out.'],
  ] as const)
    it(`is refused with ${name}`, () =>
      expect(() => read(change))
        .to.throw(JobError, message)
        .with.property('reason', 'InvalidSecret'));

  for (const [user, password] of [
    ['me', 'hunter2'],
    ['me', 'p@ss:w/rd'],
    ['', 'hunter2'],
    ['me@example.com', 'hunter2'],
  ])
    it(`shows ${user}:${password} in its address to restic alone`, () => {
      const [address, shown] = [password, '***'].map((text) => `rest:https://${user}:${text}@example.com:8000/db`);
      const { name, env, redact } = read({ RESTIC_REPOSITORY: address });
      expect([env.RESTIC_REPOSITORY, name]).to.eql([address, shown]);
      expect(redact(`Fatal: ${address} or ${address} failed`)).to.equal(`Fatal: ${shown} or ${shown} failed`);
      expect(() => read({ RESTIC_REPOSITORY: `"${address}"` })).to.throw(`is "${shown}". Leave`);
    });
});
