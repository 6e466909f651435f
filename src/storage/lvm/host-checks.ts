import { access } from 'node:fs/promises';
import type { HostCheck } from '../backend.ts';
import type { Host } from '../host.ts';
import type { LvmPool } from './capacity.ts';
import { LvmCommands } from './command.ts';

interface Tool {
  versionArguments: string[];
  package: string;
}

const TOOLS = {
  lvm: { versionArguments: ['version'], package: 'lvm2' },
  'mkfs.ext4': { versionArguments: ['-V'], package: 'e2fsprogs' },
  'mkfs.xfs': { versionArguments: ['-V'], package: 'xfsprogs' },
  wipefs: { versionArguments: ['--version'], package: 'util-linux' },
  blkdiscard: { versionArguments: ['--version'], package: 'util-linux' },
  blkid: { versionArguments: ['--version'], package: 'util-linux' },
  thin_check: { versionArguments: ['-V'], package: 'thin-provisioning-tools' },
} satisfies Record<string, Tool>;
type ToolName = keyof typeof TOOLS;

const UDEV_RULES = ['/usr/lib', '/lib', '/etc'].flatMap((prefix) =>
  ['69-lvm.rules', '69-dm-lvm.rules', '69-lvm-metad.rules', '69-dm-lvm-metad.rules'].map(
    (file) => `${prefix}/udev/rules.d/${file}`,
  ),
);

/** Returns the version of each storage tool that the host has. */
export async function toolVersions(host: Host): Promise<Record<string, string>> {
  const names = Object.keys(TOOLS) as ToolName[];
  const versions = await Promise.all(names.map(async (name) => [name, await versionOf(host, name)] as const));
  return Object.fromEntries(versions.flatMap(([name, version]) => (version ? [[name, version]] : [])));
}

/**
 * Lists the tools and kernel targets that the pool lacks, and what would keep its group inactive
 * after a boot.
 */
export async function failedChecks(host: Host, pool: LvmPool): Promise<HostCheck[]> {
  const failures = await missingTools(host, pool);
  if (host.options.metadataOnly || failures.some(({ name }) => name === 'lvm')) return failures;
  return [...failures, ...(await missingTargets(host, pool)), ...(await autoactivationFaults(host, pool))];
}

async function versionOf(host: Host, name: ToolName): Promise<string | undefined> {
  const output = await unlessFailed(host.run([name, ...TOOLS[name].versionArguments]));
  return output && /\d+\.\d+(\.\d+)?/.exec(output.stdout + output.stderr)?.[0];
}

async function missingTools(host: Host, { lvm }: LvmPool): Promise<HostCheck[]> {
  const needed: ToolName[] = ['lvm'];
  if (!host.options.metadataOnly) needed.push('mkfs.ext4', 'mkfs.xfs', 'wipefs', 'blkdiscard');
  if (lvm.thin) needed.push('thin_check');
  if (lvm.devices) needed.push('blkid');
  const versions = await Promise.all(needed.map((name) => versionOf(host, name)));
  return needed
    .filter((_, index) => !versions[index])
    .map((name) => ({
      name,
      message: `${name} does not run on the host; install ${TOOLS[name].package}`,
    }));
}

/** LVM loads a module when it first needs it, so one that could be loaded is enough. */
async function missingTargets(host: Host, { lvm }: LvmPool): Promise<HostCheck[]> {
  const targets = (await unlessFailed(host.run(['dmsetup', 'targets'])))?.stdout ?? '';
  const needed = [{ target: 'linear', module: 'dm-mod' }];
  if (lvm.thin) needed.push({ target: 'thin-pool', module: 'dm-thin-pool' });
  const failures: HostCheck[] = [];
  for (const { target, module } of needed) {
    if (targets.split(/\s+/).includes(target) || (await unlessFailed(host.run(['modprobe', '--dry-run', module]))))
      continue;
    failures.push({
      name: module,
      message: `the kernel lacks device-mapper's ${target} target; install ${module}`,
    });
  }
  return failures;
}

async function autoactivationFaults(host: Host, { lvm: { volumeGroup } }: LvmPool): Promise<HostCheck[]> {
  const commands = new LvmCommands(host);
  const [config, group, ...rules] = await Promise.all([
    unlessFailed(commands.run(['lvmconfig', 'activation/auto_activation_volume_list'])),
    unlessFailed(
      commands.run(['vgs', '--readonly', '--noheadings', '--binary', '-o', 'vg_autoactivation', volumeGroup]),
    ),
    ...UDEV_RULES.map((path) => unlessFailed(access(host.file(path)).then(() => true))),
  ]);
  const list = config?.stdout ?? '';
  const causes = [
    list.includes('=') && !list.includes(`"${volumeGroup}"`) && "lvm.conf's auto_activation_volume_list leaves it out",
    group?.stdout.trim() === '0' && `run vgchange --setautoactivation y ${volumeGroup}`,
    !rules.includes(true) && "LVM's udev rules are not installed",
  ].filter(Boolean);
  if (causes.length === 0) return [];
  const message = `after a reboot, ${volumeGroup} stays inactive until the agent starts: ${causes.join('; ')}`;
  return [{ name: 'autoactivation', message }];
}

function unlessFailed<T>(attempt: Promise<T>): Promise<T | undefined> {
  return attempt.catch(() => undefined);
}
