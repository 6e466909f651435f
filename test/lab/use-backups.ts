import { patiently, startBackups, tenantsOfBackups, type Parts } from './backups.ts';
import { useLab } from './use-lab.ts';

export function useBackupLab() {
  const lab = useLab({ per: 'suite' });
  const parts = {} as Parts;
  before(async () => Object.assign(parts, await startBackups(lab)));
  afterEach(function () {
    if (this.currentTest?.state === 'failed')
      for (const [name, job] of parts.runner.processes) console.log(`----- ${name} -----\n${job.log().slice(-600)}`);
  });
  after(() => parts.stop?.());
  return { lab, parts, tenant: tenantsOfBackups(lab, parts), patiently };
}
