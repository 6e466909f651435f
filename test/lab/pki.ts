import { generateKeyPairSync, randomInt } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { join } from 'node:path';
import { run } from './process.ts';

export interface KeyPair {
  certFile: string;
  keyFile: string;
}

export function writeKey(file: string) {
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  writeFileSync(file, privateKey.export({ type: 'sec1', format: 'pem' }), { mode: 0o600 });
  return file;
}

async function certificate(directory: string, subject: string, flags: string[]): Promise<KeyPair> {
  const serial = String(randomInt(2 ** 47));
  const keyFile = writeKey(join(directory, `${serial}.key`));
  const certFile = join(directory, `${serial}.crt`);
  const request = ['req', '-x509', '-config', '/dev/null', '-days', '30', '-set_serial', serial];
  await run('openssl', [...request, '-subj', subject, '-key', keyFile, '-out', certFile, ...flags]);
  return { certFile, keyFile };
}

/** A throw-away certificate authority whose files live in `directory`. */
export async function createAuthority(directory: string) {
  const ca = await certificate(directory, '/CN=lab', [
    ...['-addext', 'basicConstraints=critical,CA:TRUE'],
    ...['-addext', 'keyUsage=critical,keyCertSign,digitalSignature'],
  ]);
  const issue = (subject: string, extension: string) =>
    certificate(directory, subject, ['-CA', ca.certFile, '-CAkey', ca.keyFile, '-addext', extension]);
  return {
    certFile: ca.certFile,
    server: (names: string[]) =>
      issue('/CN=server', `subjectAltName=${names.map((name) => `${isIP(name) ? 'IP' : 'DNS'}:${name}`).join(',')}`),
    client: (user: string, group: string) => issue(`/O=${group}/CN=${user}`, 'extendedKeyUsage=clientAuth'),
  };
}

export type Authority = Awaited<ReturnType<typeof createAuthority>>;
