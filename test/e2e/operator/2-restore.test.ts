import { expect } from 'chai';
import { stringify } from 'yaml';
import { runWithPlugin } from '../../lab/cli.ts';
import { condition } from '../../lab/objects.ts';
import { applyPostgres, sql } from '../support/postgres.ts';
import { site, until, untilGone, useSite } from '../support/use-site.ts';

const NAMESPACE = 'team';
const where = { namespace: NAMESPACE };
const CLAIMS = ['data-postgres-0', 'wal-postgres-0'];
const DIGEST = "select count(*), md5(string_agg(note, '' order by id)) from orders";

describe("PostgreSQL, whose namespace's editor has only kubectl apply,", () => {
  let KUBECONFIG: string;

  useSite(async () => {
    const fields = { provisioner: 'localvolume.io', volumeBindingMode: 'WaitForFirstConsumer' };
    await site.api.create('StorageClass', 'thin-ext4', { ...fields, parameters: { poolName: 'thin' } });
    await applyPostgres(NAMESPACE, 'thin-ext4');
    await site.api.create('RoleBinding', 'editor', {
      metadata: where,
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'edit' },
      subjects: [{ apiGroup: 'rbac.authorization.k8s.io', kind: 'User', name: 'editor' }],
    });
    KUBECONFIG = site.cluster.writeKubeconfig(await site.cluster.userCredentials('editor'));
  });

  async function apply(kind: string, name: string, spec: object) {
    const input = stringify({ apiVersion: 'localvolume.io/v1', kind, metadata: { name, ...where }, spec });
    const { code, stderr } = await runWithPlugin('kubectl', ['apply', '-f', '-'], { env: { KUBECONFIG }, input });
    expect(code, stderr).to.equal(0);
  }

  const untilReason = (kind: string, name: string, type: string, reason: string) =>
    until(async () => {
      const object = await site.api.get(kind, name, where);
      expect(condition(object, type)?.reason, condition(object, type)?.message).to.equal(reason);
      return object;
    });

  const identities = async () => {
    const claims = await site.api.list('PersistentVolumeClaim', where);
    return claims.map(({ metadata }) => [metadata.uid, metadata.ownerReferences?.[0].kind]);
  };

  it('gets a dropped table back from a group of snapshots, once, and can go back to the replaced data', async () => {
    // The StatefulSet then owns its claims, as a database's operator does.
    const spec = { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' } };
    await site.api.patch('StatefulSet', 'postgres', { spec }, where);
    await sql(NAMESPACE, 'create table orders as select id, md5(random()::text) note from generate_series(1, 1000) id');
    const digest = await sql(NAMESPACE, DIGEST);
    expect(digest).to.match(/^1000\|\w{32}$/);
    const before = await identities();
    expect(before.map(([, owner]) => owner)).to.eql(['StatefulSet', 'StatefulSet']);
    for (const claimName of CLAIMS)
      await apply('LocalSnapshot', claimName, { claimName, group: { name: 'nightly', size: 2 } });
    for (const name of CLAIMS) await untilReason('LocalSnapshot', name, 'Ready', 'Available');
    await sql(NAMESPACE, 'drop table orders; create table later ()');

    const back = { groupName: 'nightly', replace: true };
    await apply('LocalRestore', 'back', back);
    const { status } = await untilReason('LocalRestore', 'back', 'Complete', 'Restored');
    expect([await sql(NAMESPACE, DIGEST), await identities()]).to.eql([digest, before]);

    const recordNames = status.claims.map(({ replacedRecord }) => replacedRecord);
    await apply('LocalRestore', 'undo', { deleted: { recordNames }, replace: true });
    await untilReason('LocalRestore', 'undo', 'Complete', 'Restored');
    await site.cluster.kubectl(['delete', 'localrestore', 'back', '--namespace', NAMESPACE]);
    await apply('LocalRestore', 'back', back);
    await untilReason('LocalRestore', 'back', 'Complete', 'AlreadyRestored');
    const tables = await sql(NAMESPACE, "select tablename from pg_tables where schemaname = 'public'");
    expect([tables, await identities()]).to.eql(['later', before]);

    // Data that was being kept has turned its volumes Retain.
    await site.api.delete('Namespace', NAMESPACE);
    await untilGone('Namespace', NAMESPACE);
    await until(async () => {
      const volumes = await site.api.list('LocalVolume');
      for (const { metadata } of volumes) await site.api.delete('LocalVolume', metadata.name);
      const records = await site.api.list('LeakedVolume');
      for (const { metadata } of records)
        await site.api.patch('LeakedVolume', metadata.name, { spec: { deletionPolicy: 'Delete', purgeAfter: null } });
      expect([...volumes, ...records]).to.eql([]);
    });
  });
});
