import { expect } from 'chai';
import { globSync, readFileSync, writeFileSync } from 'node:fs';
import { claimsOf, onlyOn } from '../lab/claims.ts';
import { cliOf } from '../lab/cli.ts';
import { movesOf, MOVING, ownDirectory, workloadsOf } from '../lab/moves.ts';
import { sideBySide } from '../lab/side-by-side.ts';
import { eventually, useLab } from '../lab/use-lab.ts';

describe('an older copy', () => {
  const lab = useLab({ controller: true, per: 'suite' });
  const { createClass, claim, provision, volumeOf, leaks, untilPoolReport } = claimsOf(lab);
  const { until, untilGone, untilPhase, untilReason } = claimsOf(lab);
  const { createMove, outcomeOf, untilMoveReason } = movesOf(lab, 90_000);
  const { createStatefulSet, runsOn } = workloadsOf(lab);
  const cli = cliOf(lab);
  const alongside = sideBySide();

  before(() => lab.addPool('default', ownDirectory()));

  const fileOf = async (name: string) => `${(await lab.api.get('PersistentVolume', name)).spec.local.path}/rows`;
  const rowsOn = (node: string) =>
    globSync(`${lab.node(node).directory}/pool/*/*/rows`).map((file) => readFileSync(file, 'utf8'));
  const recordOn = (node: string): Promise<string> =>
    eventually(async () => (await leaks()).find(({ spec }) => spec.nodeName === node).metadata.name);
  const endDelay = (record: string) =>
    lab.api.patch('LeakedVolume', record, { spec: { purgeAfter: '2020-01-01T00:00:00Z' } });
  const untilVerdict = (record: string, reason: string) => untilReason(record, reason, 'Superseded', 'LeakedVolume');
  const untilKeptForGood = (record: string) =>
    until('LeakedVolume', record, ({ spec }) =>
      expect([spec.deletionPolicy, spec.purgeAfter]).to.eql(['Retain', undefined]),
    );
  const alerting = async (node: string) =>
    (await lab.controller.metrics()).value('localvolume_unattended_leaks', { node });

  /** A claim with data on the node CLAIM-from, and an empty node CLAIM-to. Its class makes volumes on the first. */
  async function claimWithData(claim: string) {
    const [from, to] = [`${claim}-from`, `${claim}-to`];
    for (const node of [from, to]) {
      await lab.addNode(node, MOVING);
      await untilPoolReport(node, 'default', ({ health }) => expect(health).to.equal('Healthy'));
    }
    await createClass(claim, onlyOn(from));
    const { name } = (await provision(claim, claim)).metadata;
    await untilPhase(name, 'Ready');
    writeFileSync(await fileOf(name), 'before the move');
    await lab.api.patch('StorageClass', claim, { allowedTopologies: null });
    return { name, from, to };
  }

  async function movedClaim(claim: string) {
    const { name, from, to } = await claimWithData(claim);
    await createMove(claim, { volumeNames: [name], nodeName: to });
    expect(await outcomeOf(claim)).to.match(/^Succeeded/);
    await lab.api.patch('StorageClass', claim, onlyOn(from));
    await untilPhase(name, 'Ready');
    writeFileSync(await fileOf(name), 'after the move');
    return { name, from, to, record: await recordOn(from) };
  }

  alongside("is kept for good when the target's Node is removed, and is offered before an empty volume", async () => {
    const { from, to, record } = await movedClaim('removed');
    await lab.node(to).vanish();
    await untilKeptForGood(record);
    expect(await alerting(from)).to.equal(1);
    const offer = /as it was when it moved, \d+s ago.*--use-kept-source.*empty volume/s;
    // The plugin offers nothing until the dead agent's Lease has run out.
    await eventually(async () => expect((await cli.exiting(2, ['explain', 'pvc/removed'])).stdout).to.match(offer));
    const policy = async () => (await lab.api.get('LeakedVolume', record)).spec.deletionPolicy;
    expect((await cli.ok(['leaks', 'purge', '--node', from, '--yes'])).stdout).to.contain(`${record} was left`);
    expect(await policy()).to.equal('Retain');
    // This purge waits for as long as the lost volume exists, so abandoning that must call it off.
    await lab.api.patch('LeakedVolume', record, { spec: { deletionPolicy: 'Delete' } });
    await untilReason(record, 'TargetLost', 'DeletionApproved', 'LeakedVolume');
    const { stderr } = await eventually(() => cli.ok(['abandon', 'pvc/removed', '--yes']));
    expect(stderr).to.match(offer);
    expect(stderr, 'a machine may outlive its Node').to.match(/Make sure that \S+ is off/);
    expect(await policy()).to.equal('Retain');

    await provision('removed', 'removed');
    const { stdout } = await cli.run(['explain', 'pvc/removed']);
    await cli.paste(`${/kubectl localvolume leaks recover.*/.exec(stdout)![0]} --yes`);
    expect(readFileSync(await fileOf(record), 'utf8')).to.equal('before the move');
  });

  alongside(
    "outlasts its delay while the target's agent is silent, and takes the abandoned volume's place",
    async () => {
      const { to, record } = await movedClaim('silent');
      await Promise.all([lab.node(to).agent.kill(), lab.node(to).setReady(false)]);
      // The dead agent's Lease has yet to run out.
      await endDelay(record);
      await untilReason(record, 'NewerCopyUnproven', 'DeletionApproved', 'LeakedVolume');

      // The plugin reads the API server's clock to the second, so it may take the agent for alive a moment longer.
      const { uid } = (await claim('silent')).metadata;
      await eventually(() => cli.ok(['abandon', 'pvc/silent', '--use-kept-source', '--yes']));
      expect((await claim('silent')).metadata.uid).to.equal(uid);
      expect(readFileSync(await fileOf((await volumeOf('silent')).metadata.name), 'utf8')).to.equal('before the move');
    },
  );

  alongside('is purged once a silent agent is back, but not after its node was out of service', async () => {
    const [back, off] = await Promise.all([movedClaim('back'), movedClaim('off')]);
    await lab.node(back.to).agent.kill();
    await untilVerdict(back.record, 'NewerCopyUnproven');
    await endDelay(back.record);
    await lab.node(back.to).agent.start();
    await untilGone('LeakedVolume', back.record);
    expect([rowsOn(back.from), rowsOn(back.to)]).to.eql([[], ['after the move']]);

    const taints = [{ key: 'node.kubernetes.io/out-of-service', effect: 'NoExecute' }];
    await lab.api.patch('Node', off.to, { spec: { taints } });
    await untilKeptForGood(off.record);
    await lab.api.patch('Node', off.to, { spec: { taints: null } });
    await untilVerdict(off.record, 'NewerCopyReturned');
    expect([await alerting(off.from), rowsOn(off.from)]).to.eql([1, ['before the move']]);

    // The moved volume works, so a user's purge must neither wait nor advise deleting that.
    await lab.api.patch('Node', off.to, { spec: { taints } });
    await untilVerdict(off.record, 'NewerCopyLost');
    await cli.ok(['leaks', 'purge', off.record, '--yes']);
    await untilGone('LeakedVolume', off.record);
    expect([rowsOn(off.from), rowsOn(off.to)]).to.eql([[], ['after the move']]);
  });

  alongside('is purged on time when a user has deleted the moved volume', async () => {
    const { name, from, record } = await movedClaim('deleted');
    await lab.api.delete('PersistentVolumeClaim', 'deleted');
    await untilGone('LocalVolume', name);
    await endDelay(record);
    await untilGone('LeakedVolume', record);
    expect(rowsOn(from)).to.eql([]);
  });

  alongside("that a called-off move has made stays while the source's agent is silent", async () => {
    const { name, from, to } = await claimWithData('called-off');
    await createStatefulSet('db', ['called-off']);
    await runsOn('db-0', from);
    await createMove('called-off', { volumeNames: [name], nodeName: to, cutover: 'WhenUnused' });
    await untilMoveReason('called-off', 'WaitingUntilUnused');
    const { copyName } = (await lab.api.get('LocalVolume', name)).status.move;
    await lab.node(from).agent.kill();
    await lab.api.delete('LocalMove', 'called-off');
    await untilReason(copyName, 'NewerCopyUnproven', 'Ready', 'LocalReplica');
    expect((await cli.json(['status'], 2)).attention.map(({ subject }) => subject)).to.include(`lreplica/${copyName}`);
    expect((await cli.run(['explain', name])).stdout).to.contain(`describe localreplica ${copyName}`);

    await lab.node(from).unregister();
    await untilVerdict(await recordOn(to), 'NewerCopyLost');
    expect([await alerting(to), rowsOn(to)]).to.eql([1, ['before the move']]);
  });
});
