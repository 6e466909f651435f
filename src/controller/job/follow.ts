// Starts a Job, and says how it stands.
import { fails, type Finding } from '../../api/conditions.ts';
import { formatDuration } from '../../api/duration.ts';
import { derivedName } from '../../api/identity.ts';
import { MOST_PAGES, parsePage, readOutcome, type Answer, type Page, type Task } from '../../api/job-task.ts';
import { isDeleting } from '../../api/owner.ts';
import { ignoreConflict, refusalOf } from '../../kube/errors.ts';
import { events, jobs, keyOf, type Job, type KubeObject, type Pod } from '../../kube/types.ts';
import type { Context } from '../context.ts';
import { draftJob, type JobPlan } from './draft.ts';

/** No watch tells why a pod does not start, or that it has had its time. */
export const JOB_POLL_MS = 5000;

export const BACKUPS_DISABLED = fails(
  'BackupsDisabled',
  'The operator may create no Jobs. Set backups.enabled in the chart.',
);

export interface JobRef<Action extends Task['action']> {
  owner: KubeObject;
  action: Action;
  /** Tells this Job from the owner's others. */
  id: string;
  /** Says what the Job is to do. Without this, a Job that is not there counts as failed. */
  plan?: () => JobPlan;
}

type Unfinished = { state: 'Starting' | 'Running' | 'Failed'; finding: Finding };
export type JobState<Action extends Task['action']> = Unfinished | { state: 'Done'; answer: Answer<Action> };

const failed = (finding: Finding): Unfinished => ({ state: 'Failed', finding });
const waiting = (state: 'Starting' | 'Running', message: string) => ({ state, finding: fails('JobRunning', message) });

export function jobName({ owner: { metadata }, action, id }: JobRef<Task['action']>, page = 0): string {
  return derivedName(`${action.toLowerCase()}-${metadata.name}`, metadata.uid, action, id, String(page));
}

export async function followJob<Action extends Task['action']>(
  context: Context,
  ref: JobRef<Action>,
): Promise<JobState<Action>> {
  const first = await followPage(context, ref, 0);
  if ('state' in first) return first;
  if (first.count > MOST_PAGES)
    return failed(
      fails('JobFailed', 'These claims have more labels and annotations than one restore takes. Name fewer.'),
    );
  const pages = [first];
  // One at a time, since each reads the repository anew.
  while (pages.length < first.count) {
    const page = await followPage(context, ref, pages.length);
    if ('state' in page) return page;
    pages.push(page);
  }
  if (pages.some(({ digest }) => digest !== first.digest)) {
    await deleteJobs(context, ref.owner.metadata);
    return waiting('Starting', 'The repository has changed while it was read, so it is read again.');
  }
  const outcome = readOutcome(ref.action, pages);
  if (!outcome) return failed(fails('JobFailed', `The answer of Job ${jobName(ref)} cannot be read.`));
  return 'answer' in outcome
    ? { state: 'Done', answer: outcome.answer }
    : failed(fails(outcome.failure.reason, outcome.failure.message));
}

export async function deleteJobs({ client, view }: Context, owner: { namespace?: string; uid: string }): Promise<void> {
  for (const job of view.job.jobsOf(owner).filter((each) => !isDeleting(each)))
    await client.delete(jobs, job, { anyVersion: true, propagationPolicy: 'Background' });
}

async function followPage(context: Context, ref: JobRef<Task['action']>, page: number): Promise<Page | Unfinished> {
  const { client, view, settings } = context;
  if (!settings.jobs) return failed(BACKUPS_DISABLED);
  const { metadata } = ref.owner;
  const name = { namespace: metadata.namespace, name: jobName(ref, page) };
  const pods = view.job.podsOf(metadata).filter((pod) => pod.metadata.ownerReferences?.[0]?.name === name.name);
  const job = view.job.jobs.get(keyOf(name)) ?? (await client.get(jobs, name));
  if (job) {
    const pod = pods.find((each) => each.metadata.ownerReferences?.[0]?.uid === job.metadata.uid);
    return endOf(job, pod) ?? startOf(context, job, pod, settings.jobs.patienceMs);
  }
  if (!ref.plan) return failed(fails('JobFailed', `Job ${name.name} was deleted.`));
  // The pod of a Job that was deleted may still be writing to the same volumes.
  if (pods.length > 0) return waiting('Starting', `Waiting for the earlier pod of Job ${name.name} to go.`);
  const draft = draftJob(settings.jobs, ref.owner, name.name, ref.plan(), page);
  const refusal = await client
    .create(jobs, draft)
    .catch(ignoreConflict)
    .then(() => undefined, refusalOf);
  return refusal ? failed(fails('JobRefused', refusal)) : waiting('Starting', `Job ${name.name} is starting.`);
}

/** Returns the Job's answer, or why it will give none. The container is asked, as a sidecar would keep the Job running. */
function endOf(job: Job, pod: Pod | undefined): Page | Unfinished | undefined {
  const lost = (cause: string) => failed(fails('JobFailed', `The pod of Job ${job.metadata.name} ${cause}`));
  if (!pod) return hasFinished(job) ? lost('has gone.') : undefined;
  const { phase, message } = pod.status ?? {};
  const ended = terminationOf(pod);
  const page = parsePage(ended?.message);
  if (page) return page;
  if (ended?.reason === 'OOMKilled') return lost('ran out of memory. Raise backups.resources in the chart.');
  if (message && phase === 'Failed') return lost(`has failed: ${message}`);
  if (ended) return lost([`ended with exit code ${ended.exitCode}.`, ended.reason, ended.message].join(' ').trim());
  if (phase === 'Failed') return lost('has failed.');
  return isDeleting(pod) ? lost('was deleted or evicted.') : undefined;
}

/** After a power cut the kubelet may not find the container again, and then gives its end only as its last state. */
function terminationOf({ status }: Pod) {
  const container = status?.containerStatuses?.find(({ name }) => name === 'restic');
  return container?.state?.terminated ?? container?.lastState?.terminated;
}

export const hasFinished = ({ status }: Job) =>
  status?.conditions?.some(({ type, status }) => status === 'True' && ['Complete', 'Failed'].includes(type)) ?? false;

async function startOf({ client }: Context, job: Job, pod: Pod | undefined, patienceMs: number): Promise<Unfinished> {
  const { name, namespace, creationTimestamp } = job.metadata;
  if (pod?.status?.phase === 'Running')
    return waiting('Running', `Job ${name} is at work. Its log says how far it is.`);
  const waitedMs = client.now() - Date.parse(creationTimestamp);
  const fieldSelector = `involvedObject.uid=${(pod ?? job).metadata.uid},type=Warning`;
  const warnings = waitedMs > JOB_POLL_MS ? await client.list(events, { namespace, fieldSelector }) : [];
  // The scheduler may have warned of a claim that was bound a moment later.
  const cause = warnings.findLast(({ reason }) => reason !== 'FailedScheduling' || !pod?.spec.nodeName)?.message ?? '';
  if (waitedMs < patienceMs) return waiting('Starting', `Job ${name} is starting. ${cause}`.trim());
  // After a power cut the kubelet may show a pod that was running as Pending, for good.
  const message =
    `Job ${name} did not start within ${formatDuration(patienceMs)}, or a restart of its node has stopped it. ${cause}`.trim();
  return failed(fails(pod ? 'JobNotStarted' : 'JobRefused', message));
}
