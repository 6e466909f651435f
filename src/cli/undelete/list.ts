// Lists the data that can be undeleted.
import { age } from '../../api/duration.ts';
import { isDeletedRecord } from '../../api/leaked-volume.ts';
import type { DeletedData } from '../../api/local-restore.ts';
import { describeBytes, toBytes } from '../../api/quantity.ts';
import {
  describeDeleted,
  describeRetention,
  describeStay,
  newestFirst,
  targetOfOrigin,
} from '../../binding/records.ts';
import { HAND_OVER_ADVICE } from '../../binding/restore/choose.ts';
import { isForbidden } from '../../kube/errors.ts';
import { isReachable } from '../leaks/records.ts';
import { readRecords } from '../leaks/select.ts';
import { askController } from '../restore/plan.ts';
import { discardIfUnstarted, requestFor } from '../restore/request.ts';
import type { ChangeFlags } from '../shared/command.ts';
import { readOperator } from '../shared/operator.ts';
import type { Session } from '../shared/session.ts';
import { count, table } from '../shared/text.ts';

const HEADINGS = ['NAMESPACE', 'NAME', 'SIZE', 'NODE', 'DELETED', 'DATA', 'RECORD'];
const REMARKS: Record<string, string> = { Moved: ' (before its move)', Replaced: ' (before a restore)' };

interface Row {
  /** What -o json shows. */
  data: Omit<DeletedData, 'kind'> & { kind: DeletedData['kind'] | 'volume'; namespace?: string };
  retention: string;
  isAway: boolean;
}

const hasRemark = ({ data }: Row) => data.reason in REMARKS;

export async function showDeleted(session: Session, flags: ChangeFlags & { allNamespaces?: boolean }): Promise<void> {
  try {
    print(session, await readAsAdministrator(session), session.scope, true);
  } catch (error) {
    if (!isForbidden(error) || flags.allNamespaces) throw error;
    print(session, await readAsTenant(session, flags.timeout), session.namespace, false);
  }
}

async function readAsAdministrator(session: Session): Promise<Row[]> {
  const [all, operator] = await Promise.all([readRecords(session), readOperator(session)]);
  const origins = new Map(all.map(({ leak, origin }) => [leak, origin]));
  const listed = [...origins.keys()].filter((record) => isDeletedRecord(record) || record.spec.replacedBy);
  return newestFirst(listed.filter((record) => session.covers(origins.get(record)?.namespace))).map((record) => {
    const { spec } = record;
    const origin = origins.get(record) ?? { kind: 'volume' as const, name: spec.formerOwner?.name ?? '' };
    const data = { ...origin, ...describeDeleted(record, isReachable(record, operator)) };
    return {
      data,
      retention: describeRetention(record, operator.now),
      isAway: !operator.liveAgents.has(spec.nodeName),
    };
  });
}

/** A namespace's own users may read no record, so the controller lists theirs in a LocalRestore that only plans. */
async function readAsTenant(session: Session, timeoutMs: number): Promise<Row[]> {
  const { client, namespace } = session;
  const restore = await askController(session, requestFor('undelete', namespace, { deleted: {} }), timeoutMs);
  await discardIfUnstarted(client, restore);
  return (restore.status?.deleted ?? []).map((data) => ({
    data: { ...data, namespace },
    retention: describeStay(data, client.now()),
    isAway: !data.reachable,
  }));
}

function print(session: Session, rows: Row[], namespace: string | undefined, mayPurge: boolean): void {
  const cells = ({ data, retention, isAway }: Row) => [
    data.namespace ?? '-',
    (data.kind === 'volume' ? `lvol/${data.name}` : targetOfOrigin({ kind: data.kind, name: data.name })) +
      (REMARKS[data.reason] ?? ''),
    describeBytes(toBytes(data.size)),
    data.nodeName + (isAway ? ' (away)' : ''),
    `${age(data.deleted, session.client.now())} ago`,
    retention,
    data.record,
  ];
  session.print({ deleted: rows.map(({ data }) => data) }, (style) => {
    const where = namespace ? ` in namespace ${namespace}` : '';
    if (rows.length === 0)
      return [
        `Nothing${where} can be undeleted. Only a pool with a deletionDelay keeps deleted data.`,
        ...(mayPurge ? [] : [HAND_OVER_ADVICE]),
      ];
    const advice = (purpose: string, ...args: string[]) => [
      purpose,
      style.command(session.kubectl(['localvolume', ...args])),
    ];
    const scope = ['-n', namespace ?? 'NAMESPACE'];
    const toUndelete = [
      advice('To bring one back:', 'undelete', 'NAME', ...scope),
      advice('To bring all back:', 'undelete', '--all', ...scope),
    ];
    return [
      ...table([HEADINGS, ...rows.map(cells)]),
      '',
      `${count(rows.length, 'record')}, ${describeBytes(rows.reduce((sum, { data }) => sum + toBytes(data.size), 0))}.`,
      ...table([
        ...(rows.some((row) => !hasRemark(row)) ? toUndelete : []),
        ...(rows.some(hasRemark)
          ? [advice('To go back to earlier data:', 'undelete', 'RECORD', '--replace', ...scope)]
          : []),
        ...(mayPurge ? [advice('To free the space now:', 'leaks', 'purge', 'RECORD')] : []),
      ]),
    ];
  });
}
