import { once } from 'node:events';
import { ApplicationFailure, type Context } from '@temporalio/activity';
import { awakeTimeout } from '../../infra/os/awake.js';
import { isOutOfFiles, OutOfFiles, withinOpenFiles } from '../../infra/os/open-files.js';
import type { Store } from '../../infra/store/store.js';
import { getCancellationCause, takeActivityContext } from '../../infra/temporal/experimental.js';
import { bugMessage, Failure, type FailureKind, UsageError } from '../../src/common/errors.js';
import type {
  ActivityInput,
  ActivityName,
  ActivityResult,
  CallSite,
  FailureDetails,
  ReportedFailure,
} from '../../src/protocol/activities.js';
import { isUnauthenticated } from '../../src/protocol/authentication.js';
import {
  getHeartbeatInterval,
  HEARTBEAT_INTERVAL_MS,
  HEARTBEAT_TIMEOUT_MS,
} from '../../src/protocol/calls/activity-options.js';
import { CallScope } from './call-scope.js';
import { ExecutionWatcher } from './execution-watcher.js';
import { InFlightCall } from './in-flight-call.js';
import { type CallInterceptor, intercept } from './interceptor.js';
import { nextTurn } from './next-turn.js';
import type { Services } from './services.js';

type Work<Input, Result> = (scope: CallScope, input: Input) => Promise<Result>;
export type ActivityHandler<Name extends ActivityName> = Work<ActivityInput<Name>, ActivityResult<Name>>;

const EFFECT_GRACE_MS = 10_000;
const MAX_MESSAGE_LENGTH = 4_000;

/**
 * Turns handlers into activities, adding heartbeats, cancellation and failure conversion. A worker that was busy or
 * suspended, or whose engine restarted, may be sent a call that it is still making. It then waits for the first one.
 */
export function createActivityWrapper(
  services: Services,
  store: Store,
  /** Outermost first. */
  interceptors: CallInterceptor[],
): <Input, Result>(work: Work<Input, Result>) => (input: Input) => Promise<Result> {
  const flights = new Map<string, InFlightCall>();
  const watcher = new ExecutionWatcher();
  const deadline = interceptors.find(({ onCutOff }) => onCutOff);

  function perform<Result>(scope: CallScope, input: object, work: () => Promise<Result>): Promise<Result> {
    return withinOpenFiles('call', async () => {
      await nextTurn();
      scope.signal.throwIfAborted();
      scope.beginWork();
      return intercept(interceptors, scope, input, work);
    }).catch((error: unknown) => {
      throw isOutOfFiles(error) ? new OutOfFiles() : error;
    });
  }

  return <Input, Result>(work: Work<Input, Result>) =>
    async (input: Input): Promise<Result> => {
      const activity = takeActivityContext();
      if (isUnauthenticated(input)) {
        throw toFailure(new Failure('auth', "The call was not sealed with this worker's PERDURE_KEY."), 0);
      }
      const { site } = input as { site?: CallSite };
      const { workflowId, runId } = activity.info.workflowExecution ?? {};
      // A step's call may be sent again by the execution that the run has continued as.
      const id = `${site ? workflowId : runId}/${activity.info.activityId}`;
      let flight = flights.get(id);
      if (!flight || flight.scope.signal.aborted) {
        const scope = new CallScope(services, store, activity.info, site, activity.client);
        flight = new InFlightCall(scope, activity, watcher, () =>
          perform(scope, input as object, () => work(scope, input)),
        );
        const forget = (): unknown => flights.get(id)?.scope === scope && flights.delete(id);
        flight.result.then(forget, forget);
        flights.set(id, flight);
      }
      return (await waitFor(flight, activity, deadline)) as Result;
    };
}

async function waitFor(flight: InFlightCall, activity: Context, deadline?: CallInterceptor): Promise<unknown> {
  const { scope, result } = flight;
  const heartbeats = startHeartbeats(flight, activity);
  flight.join(activity);
  try {
    return await Promise.race([result, activity.cancelled]);
  } catch (error) {
    // The call has stopped because its run did. The history should have that as a cancellation, and not as a crash.
    if (scope.signal.aborted) await atMost(HEARTBEAT_TIMEOUT_MS, activity.cancelled);
    if (activity.cancellationSignal.aborted) return await onCancelled(flight, activity, deadline);
    if (scope.signal.aborted) throw scope.workerLost();
    if (!(error instanceof ApplicationFailure)) throw toFailure(error, scope.workedMs, await loadRedactor(scope));
    // The next attempt reads its count from here.
    if (!error.nonRetryable) activity.heartbeat(scope.attempts);
    throw error;
  } finally {
    flight.leave();
    clearInterval(heartbeats);
  }
}

/** A cancellation comes in a heartbeat's answer. Between rare ones the worker asks, and then sends one to collect it. */
function startHeartbeats(flight: InFlightCall, activity: Context): NodeJS.Timeout {
  const { scope } = flight;
  const intervalMs = getHeartbeatInterval(activity.info.heartbeatTimeoutMs);
  let sentAt = performance.now();
  return setInterval(() => {
    const isDue = performance.now() - sentAt > intervalMs - HEARTBEAT_INTERVAL_MS / 2;
    if (isDue || intervalMs === HEARTBEAT_INTERVAL_MS || scope.signal.aborted) {
      sentAt = performance.now();
      activity.heartbeat(scope.attempts);
    } else void flight.check(HEARTBEAT_INTERVAL_MS);
  }, HEARTBEAT_INTERVAL_MS);
}

async function onCancelled(flight: InFlightCall, activity: Context, deadline?: CallInterceptor): Promise<unknown> {
  const cancellation: unknown = activity.cancellationSignal.reason;
  const { scope, result } = flight;
  const { workerShutdown, cancelRequested } = getCancellationCause(activity);
  if (!workerShutdown && !cancelRequested) {
    flight.orphan();
    throw cancellation;
  }
  // A worker with a deadline has already given its calls all the time there is.
  if (workerShutdown && scope.isInEffect && !deadline) await atMost(EFFECT_GRACE_MS, result);
  scope.abandon();
  await Promise.allSettled([result]);
  if (cancelRequested) throw cancellation;
  // Whatever was finished is in the journal, where the next worker finds it.
  const failure = scope.recorded ? undefined : await deadline?.onCutOff?.(scope);
  throw failure ? toFailure(failure, scope.workedMs) : scope.workerLost();
}

/** Waits for `work` to settle. */
function atMost(ms: number, work: Promise<unknown>): Promise<unknown> {
  return Promise.race([Promise.allSettled([work]), once(awakeTimeout(ms), 'abort')]);
}

async function loadRedactor(scope: CallScope): Promise<((text: string) => string) | undefined> {
  return (await scope.runEnv().catch(() => undefined))?.redact;
}

/** For a call that is one of several in its activity. */
export async function describeFailure(scope: CallScope, error: unknown): Promise<ReportedFailure> {
  const { type, message, details } = toFailure(error, scope.workedMs, await loadRedactor(scope));
  return { kind: type as FailureKind, message, details: details?.[0] as FailureDetails };
}

function toFailure(error: unknown, workedMs: number, redact = (text: string): string => text): ApplicationFailure {
  const isKnown = error instanceof Failure || error instanceof UsageError;
  const message = isKnown ? error.message : bugMessage(error);
  const kind = error instanceof Failure ? error.kind : isKnown ? 'data' : 'internal';
  const { retry = 'never', retryAfterMs, usage, isJobOver } = isKnown ? (error as Partial<FailureDetails>) : {};
  const details: FailureDetails = { retry, retryAfterMs, usage, isJobOver, workedMs };
  return ApplicationFailure.nonRetryable(redact(message.slice(0, MAX_MESSAGE_LENGTH)), kind, details);
}
