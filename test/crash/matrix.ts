// Runs an operation once to learn its steps, then again with a crash before and after each of them.
import { expect } from 'chai';
import { LISTING } from '../lab/faults.ts';
import { expectAccountedFor, expectNothingUnnamed, tagOf } from '../lab/invariants.ts';
import type { Lab } from '../lab/lab.ts';
import type { LabNode } from '../lab/node.ts';
import type { ApiProxy, SeenRequest } from '../lab/proxy.ts';
import { eventually, Hopeless } from '../lab/wait.ts';

type Role = 'controller' | 'agent';

export interface Stage {
  lab: Lab;
  node: Pick<LabNode, 'volumes'> & { agent; faults };
  proxies: Record<Role, ApiProxy>;
  timeout: number;
  /** The roles that crash: both unless told. */
  roles?: string[];
}

export interface Operation {
  /** Gives the name of what the next run acts on, and the storage that the user thereby asks to destroy. */
  next(): Promise<{ name: string; doomed?: string | string[] }>;
  begin(name: string): Promise<unknown>;
  /** Throws until the operation has had all of its effect. */
  expectDone(name: string): Promise<unknown>;
  /** How many LVs it makes. */
  makes?: number;
}

interface Step {
  role: Role;
  /** A write such as `PATCH localvolumes/status`, or an LVM subcommand. */
  label: string;
  isCommand: boolean;
  /** How many steps with this label come before it. */
  earlier: number;
}

/** Heartbeats and Events are no steps: nothing waits for them or reads them back. */
function labelOf({ method, path, status = 0 }: SeenRequest) {
  const [, plural = '', ofStatus = ''] = /\/v1\/(?:namespaces\/[^/]+\/)?(\w+)(?:\/[^/]+)?(\/status)?$/.exec(path) ?? [];
  const isStep = method !== 'GET' && status < 300 && !['leases', 'events'].includes(plural);
  return isStep ? `${method} ${plural}${ofStatus}` : undefined;
}

async function stepsTaken({ node, proxies }: Stage): Promise<Step[]> {
  const number = (role: Role, isCommand: boolean, labels: string[]) =>
    labels.map((label, index) => {
      const earlier = labels.slice(0, index).filter((other) => other === label).length;
      return { role, label, isCommand, earlier };
    });
  const writes = (role: Role) =>
    number(
      role,
      false,
      proxies[role].requests.flatMap((seen) => labelOf(seen) ?? []),
    );
  const commands = (await node.faults.commands()).map((line: string) => line.split(' ')[0]);
  return [...writes('controller'), ...writes('agent'), ...number('agent', true, commands)];
}

const victimOf = ({ lab, node }: Stage, role: Role) => (role === 'agent' ? node.agent : lab.controller);

function arm(stage: Stage, { role, label, isCommand, earlier }: Step, when: 'before' | 'after') {
  if (isCommand) return stage.node.faults.inject(label, `kill-${when}`, { once: true, spare: earlier });
  const proxy = stage.proxies[role];
  proxy[`${when}Write`] = async (seen: SeenRequest) => {
    const done = proxy.requests.filter((other) => other !== seen && other.status && labelOf(other) === label);
    if (labelOf(seen) !== label || done.length < earlier) return;
    proxy.heal();
    await victimOf(stage, role).kill();
    return 'drop';
  };
}

/** Returns the steps that were taken, and whether the crash happened: timing can spare a run a step. */
async function run(stage: Stage, operation: Operation, crash?: { step: Step; when: 'before' | 'after' }) {
  const { lab, node, proxies, timeout } = stage;
  const { name, doomed = [] } = await operation.next();
  const isDoomed = (lv) => [doomed].flat().includes(tagOf(lv, 'id') ?? '');
  const kept = (await node.volumes()).filter((lv) => !isDoomed(lv)).map(({ uuid }) => uuid);
  for (const proxy of Object.values(proxies)) proxy.requests.length = 0;
  await node.faults.forgetCommands();
  if (crash) await arm(stage, crash.step, crash.when);

  let crashed = false;
  const restartIfDead = async () => {
    const victim = crash && victimOf(stage, crash.step.role);
    if (!victim || (await victim.running)) return;
    crashed = true;
    await expectNothingUnnamed(lab.api, [node]).catch((error) => Promise.reject(new Hopeless(error.message)));
    await victim.start();
  };
  const comeToRest = async () => {
    await restartIfDead();
    await operation.expectDone(name);
    await expectAccountedFor(lab.api, [node]);
  };
  await operation.begin(name);
  await eventually(comeToRest, { timeout });
  for (const proxy of Object.values(proxies)) proxy.heal();
  await node.faults.clear();
  await eventually(comeToRest, { timeout });

  const left = (await node.volumes()).map(({ uuid }) => uuid);
  expect(left, 'the data that nobody asked to delete').to.include.members(kept);
  expect(left).to.have.length(kept.length + (operation.makes ?? 0));
  return { crashed, steps: await stepsTaken(stage) };
}

/** These commands change nothing, so a crash after one leaves what a crash before it does. */
const READS = [LISTING, 'lvs', 'vgs', 'pvs', 'lvmconfig', 'version'];

const titleOf = ({ role, label }: Step) => `${role} ${label}`;

/** With SLICE set, there is one crash for each essential title: after the first step that has it. */
function crashesAt(steps: Step[], essential: string[]) {
  const moments = ({ label }: Step) => (READS.includes(label) ? (['before'] as const) : (['before', 'after'] as const));
  const all = steps.flatMap((step) => moments(step).map((when) => ({ step, when })));
  if (!process.env.SLICE) return all;
  return all.filter(({ step, when }) => when === 'after' && step.earlier === 0 && essential.includes(titleOf(step)));
}

/** Fails unless every step with an `essential` title met each crash that was meant for it. */
export async function crashAtEveryStep(stage: Stage, operation: Operation, essential: string[]) {
  const { steps } = await run(stage, operation);
  const crashes = crashesAt(steps, essential).filter(({ step }) => stage.roles?.includes(step.role) ?? true);
  const spared: string[] = [];
  for (const { step, when } of crashes) {
    const { crashed } = await run(stage, operation, { step, when }).catch((error) => {
      throw new Error(`with a crash ${when} ${titleOf(step)} no. ${step.earlier + 1}: ${error.message}`, {
        cause: error,
      });
    });
    if (!crashed) spared.push(titleOf(step));
  }
  console.log(`      ${crashes.length - spared.length} crashes in an operation of ${steps.length} steps`);
  expect(crashes.map(({ step }) => titleOf(step))).to.include.members(essential);
  expect(spared.filter((title) => essential.includes(title))).to.deep.equal([]);
}
