import { expect } from 'chai';
import { judgeNewerCopy, type NewerCopy } from '../../src/controller/deletion/judge-newer-copy.ts';

const whole: NewerCopy = {
  description: 'LocalVolume data',
  nodeName: 'b',
  node: 'Present',
  agent: 'Alive',
  storage: 'Whole',
  wish: 'Keep',
};

const rows: [string, Partial<NewerCopy> | 'Deleted' | 'Missing', string][] = [
  ['the newer one is whole', {}, 'True NewerCopyWhole'],
  ['its agent has not been heard since the older one fell due', { agent: 'Overdue' }, 'Unknown WaitingForAgent'],
  ['its agent is silent', { agent: 'Silent' }, 'Unknown NewerCopyUnproven'],
  ['its agent cannot vouch for it', { storage: 'Unknown' }, 'Unknown NewerCopyUnproven'],
  ['its storage is lost', { storage: 'Lost' }, 'False NewerCopyLost'],
  ['its Node is deleted', { node: 'Absent' }, 'False NewerCopyLost'],
  ['its Node is out of service', { node: 'OutOfService' }, 'False NewerCopyLost'],
  ['it was abandoned with its node', { wish: 'Abandon', agent: 'Silent' }, 'False NewerCopyLost'],
  ['it was abandoned, and its node is back', { wish: 'Abandon' }, 'True NewerCopyWhole'],
  ['a user is having it destroyed', { wish: 'Destroy', node: 'Absent' }, 'True NewerCopyDeleted'],
  ['a user has had it destroyed', 'Deleted', 'True NewerCopyDeleted'],
  ['it has gone without a trace', 'Missing', 'False NewerCopyLost'],
];

describe('whether an older copy may be destroyed', () => {
  for (const [title, facts, expected] of rows) {
    it(`${title}: ${expected}`, () => {
      const { status, reason } = judgeNewerCopy(typeof facts === 'string' ? facts : { ...whole, ...facts });
      expect(`${status} ${reason}`).to.equal(expected);
    });
  }
});
