// How a scheduled run begins and ends, and how it avoids blocking its schedule's later runs.

import { ApplicationFailure, type Context } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import { Ledger } from '../../infra/records/ledger.js';
import { RunDirectory } from '../../infra/records/run-directory.js';
import { RunStore } from '../../infra/records/run-store.js';
import { ScheduleStore, type StoredSchedule } from '../../infra/records/schedule-store.js';
import { pruneRuns } from '../../infra/runs/prune.js';
import type { Store } from '../../infra/store/store.js';
import { backfillInOrder, dueTimes, isUnknownSchedule, newestDue, nextDue } from '../../infra/temporal/due-times.js';
import { takeActivityContext } from '../../infra/temporal/experimental.js';
import { Failure, getErrorMessage } from '../../src/common/errors.js';
import type { Activities } from '../../src/protocol/activities.js';
import { isUnauthenticated } from '../../src/protocol/authentication.js';
import { isNeedlessTime, isRepeatedTime } from '../../src/protocol/records/schedule-record.js';
import { emptyReport } from '../../src/protocol/report.js';
import { isUsedUp, type RunSpec } from '../../src/protocol/run.js';
import type { ActivityHandler } from '../runtime/activity-wrapper.js';
import type { CallScope } from '../runtime/call-scope.js';
import { pauseForCost } from './costs.js';

type Caller = Pick<Context, 'client' | 'info'>;

/** A run that begins within this of its time is not late, however short the interval. */
const ON_TIME_MS = 10_000;
/** A run's end waits for these, and the next run may wait for that. */
const MAX_PRUNED_AT_ONCE = 100;

/** Temporal retries this one, as there is no run yet for a failure to belong to. */
export function adoptRun(store: Store): Activities['adoptRun'] {
  return async (input) => {
    const activity = takeActivityContext();
    if (isUnauthenticated(input))
      throw ApplicationFailure.nonRetryable("The call was not encrypted with this worker's key.");
    const { workflowId = '' } = activity.info.workflowExecution ?? {};
    const run = new RunStore(store, workflowId);
    const schedule = new ScheduleStore(store, input.id);
    const stored = await schedule.read(input.birth);
    const enter = async (spec: RunSpec): Promise<RunSpec> => {
      if (stored?.rules.keepRuns && spec.schedule?.birth === stored.birth)
        await schedule.addRun({ id: run.id, createdAt: spec.createdAt });
      await new RunDirectory(store).add(spec, { id: run.id, queue: activity.info.taskQueue });
      return spec;
    };
    const known = await run.read('spec');
    // Two backfills may have asked for one time. The second finds every call in the journal.
    if (known) return (await run.read('cancelled')) ? cancelRun(activity) : enter(known);

    const obstacle = stored
      ? await findObstacle(activity, schedule, stored, input)
      : "its schedule is not in the worker's store. Either it was removed, or the worker has another PERDURE_STORE";
    if (stored && !obstacle) return enter(await schedule.handOver(stored, run, input.dueAt));
    await run.write('progress', { ...emptyReport(), notices: [`This run did not begin, because ${obstacle}.`] });
    return cancelRun(activity);
  };
}

/** Has a scheduled run, as it ends, remove the finished runs beyond its schedule's `keep_runs`. */
export function thenPruning(finish: ActivityHandler<'finish'>): ActivityHandler<'finish'> {
  return async (scope, input) => {
    const result = await finish(scope, input);
    const of = (await scope.runEnv()).spec.schedule;
    if (!of) return result;
    const { store, run, client } = scope;
    const options = { ending: run.id, limit: MAX_PRUNED_AT_ONCE };
    // The run's own work stands, and the next to end tries again.
    await pruneRuns({ store, client }, new ScheduleStore(store, of.id), of.birth, options).catch((error) =>
      scope.emit({ type: 'trouble', message: `Its schedule's old runs were not removed: ${getErrorMessage(error)}` }),
    );
    return result;
  };
}

/** Ends the run as cancelled, which a workflow cannot do to itself. */
async function cancelRun({ client, info }: Caller): Promise<never> {
  const { workflowId = '', runId } = info.workflowExecution ?? {};
  await client.workflow.getHandle(workflowId, runId).terminate('not needed');
  throw ApplicationFailure.nonRetryable('The run did not begin.');
}

async function findObstacle(
  caller: Caller,
  schedule: ScheduleStore,
  stored: StoredSchedule,
  { dueAt, startedAt }: { dueAt: number; startedAt: number },
): Promise<string | undefined> {
  const { maxCostUsd, catchupMs, overlap } = stored.rules;
  if (await schedule.has('withdrawn', dueAt)) return 'a person withdrew it';
  if (await schedule.wasPruned(dueAt)) return 'its time has had a run, which keep_runs has removed';
  if (maxCostUsd !== undefined && isUsedUp(maxCostUsd, await new Ledger(schedule, stored.birth).total())) {
    await pauseForCost(caller.client, schedule, maxCostUsd);
    return `its schedule has spent its max_cost of $${maxCostUsd}`;
  }
  if (isRepeatedTime(stored.rules, dueAt) && !(await schedule.has('asked', dueAt))) {
    return 'the clocks were put back, and its time had come once already';
  }
  if (isNeedlessTime(stored.rules.timezone, stored.afterSkips, dueAt) && !(await schedule.has('asked', dueAt))) {
    return 'it was to make up for a clock change, which did not take place';
  }
  // The others end the earlier run themselves, or were asked to keep the later ones waiting.
  if (overlap !== 'skip' && overlap !== 'allow_all') return undefined;
  const isWanted = (await schedule.has('asked', dueAt)) || (await schedule.has('made-up', dueAt));
  const since = isWanted ? startedAt : dueAt;
  const lateMs = Date.now() - since;
  if (lateMs < ON_TIME_MS) return undefined;
  // While this run waited for a worker, Temporal either skipped each later one on its account, or piled them up.
  const hasLater =
    overlap === 'skip'
      ? await backfillSkipped(caller, schedule, stored, since, Date.now())
      : await hasLaterRun(caller.client, schedule, dueAt);
  if (isWanted || !hasLater || lateMs <= (catchupMs ?? 0)) return undefined;
  await schedule.mark('missed', dueAt);
  return 'no worker took it up before a later one was due';
}

async function hasLaterRun(client: Client, { id }: ScheduleStore, dueAt: number): Promise<boolean> {
  const { info } = await client.schedule.getHandle(id).describe();
  return info.recentActions.some(({ scheduledAt }) => scheduledAt.getTime() >= dueAt + 1000);
}

/** Asks for the runs that were skipped because this one was not over, as far as it wants them. True if there were any. */
async function backfillSkipped(
  { client, info: { workflowExecution } }: Caller,
  schedule: ScheduleStore,
  { rules, gapMs }: StoredSchedule,
  since: number,
  now: number,
): Promise<boolean> {
  const { id } = schedule;
  const { state, info } = await client.schedule.getHandle(id).describe();
  const isBlocking = info.runningActions.some(({ workflow }) => workflow.workflowId === workflowExecution?.workflowId);
  if (state.paused || !isBlocking) return false;
  const after = Math.max(since, now - (rules.catchupMs ?? gapMs.most) - 1);
  const times = rules.catchupMs ? await dueTimes(client, id, after, now) : [await newestDue(client, id, after, now)];
  const wanted = times.filter((time) => time !== undefined);
  const fresh: number[] = [];
  for (const time of wanted) {
    if (!(await schedule.has('asked', time)) && !(await schedule.has('made-up', time))) fresh.push(time);
  }
  // A crash in between asks twice, which costs nothing. The other way round, it would lose the run.
  await backfillInOrder(client, id, fresh);
  for (const time of fresh) await schedule.mark('made-up', time);
  return (await dueTimes(client, id, since, now)).length > 0;
}

/** When a gate with no timeout of its own closes: as the next run is due, or at once if that time has passed. */
export async function defaultDeadline(
  scope: CallScope,
  of: NonNullable<RunSpec['schedule']>,
): Promise<number | undefined> {
  if (await scope.run.read('overdue')) return Date.now();
  if (!(await new ScheduleStore(scope.run.store, of.id).read(of.birth))) return undefined;
  return unlessRemoved(nextDue(scope.client, of.id, Date.now()));
}

/** For a gate that has closed at its `defaultDeadline`. The run was still going then, so the next one was skipped. */
export async function startSkippedRun(
  scope: CallScope,
  of: NonNullable<RunSpec['schedule']>,
  deadline: number,
): Promise<void> {
  const schedule = new ScheduleStore(scope.run.store, of.id);
  const stored = await schedule.read(of.birth);
  await scope.run.write('overdue', true);
  if (stored?.rules.overlap !== 'skip') return;
  await unlessRemoved(backfillSkipped(scope, schedule, stored, deadline - 1, Math.max(deadline, Date.now())));
}

async function unlessRemoved<T>(asking: Promise<T>): Promise<T | undefined> {
  try {
    return await asking;
  } catch (error) {
    if (isUnknownSchedule(error)) return undefined;
    if (error instanceof Failure) throw error;
    throw new Failure(
      'store',
      `Temporal did not answer about the run's schedule (${getErrorMessage(error)}). Resume the run.`,
    );
  }
}
