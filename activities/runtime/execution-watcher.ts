// Temporal reports a cancellation or a termination to a call only in a heartbeat's response. Heartbeats are billed and
// each call has its own, so the worker polls the execution instead: once for all of that execution's calls.
import type { Client } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import { GRPC_NOT_FOUND } from '../../infra/temporal/connection.js';

/** A call that ends sooner is never polled for. With the 1.5 s that a tool is given to stop, it is under 2 s. */
export const POLL_MS = 250;
/** A worker that watches many executions polls each less often, and so makes at most 100 requests a second. */
const MS_PER_EXECUTION = 10;
const DEADLINE_MS = 2_000;

/** Temporal's numbers for the statuses completed, failed, cancelled, terminated and timed out. */
const CLOSED = [2, 3, 4, 5, 7];
const ACTIVITY_SCHEDULED = 1;

export interface WatchedExecution {
  /** The worker's own. */
  client: Client;
  workflowId: string;
  runId: string;
}

export interface ExecutionState {
  /** False also for an execution that has continued as new. */
  isClosed: boolean;
  isCancelRequested: boolean;
  /** The workflow has yet to act on its latest events, or it has scheduled this activity and no worker has taken it. */
  mayDeliver(activityId: string): boolean;
}

interface Subscriber {
  since: number;
  onState(state: ExecutionState): void;
}

interface Requests {
  latest: Promise<ExecutionState | undefined>;
  latestAt: number;
  /** Shared by all who need a later answer than `latest`. */
  next?: Promise<ExecutionState | undefined>;
}

export class ExecutionWatcher {
  private readonly requests = new LRUCache<string, Requests>({ max: 500 });
  private readonly watched = new Map<string, { subscribers: Set<Subscriber>; timer?: NodeJS.Timeout }>();

  /** As it was at most `maxAgeMs` ago. Undefined if Temporal does not answer. */
  getState(execution: WatchedExecution, maxAgeMs = 0): Promise<ExecutionState | undefined> {
    const requests = this.requests.get(execution.runId) ?? { latest: Promise.resolve(undefined), latestAt: 0 };
    this.requests.set(execution.runId, requests);
    if (Date.now() - requests.latestAt < maxAgeMs) return requests.latest;
    requests.next ??= requests.latest.then(() => {
      Object.assign(requests, { latest: describe(execution), latestAt: Date.now(), next: undefined });
      return requests.latest;
    });
    return requests.next;
  }

  /** Polls the execution until the returned function is called. */
  watch(execution: WatchedExecution, onState: Subscriber['onState']): () => void {
    const { runId } = execution;
    const subscriber = { since: performance.now(), onState };
    const entry = this.watched.get(runId) ?? { subscribers: new Set() };
    const { subscribers } = entry;
    const poll = async (): Promise<void> => {
      const [oldest = subscriber] = subscribers;
      const earlyMs = oldest.since + POLL_MS - performance.now();
      const state = earlyMs > 0 ? undefined : await this.getState(execution);
      if (state) for (const each of subscribers) each.onState(state);
      if (subscribers.size === 0) return;
      const pauseMs = earlyMs > 0 ? earlyMs : Math.max(POLL_MS, this.watched.size * MS_PER_EXECUTION);
      entry.timer = setTimeout(poll, pauseMs).unref();
    };
    entry.timer ??= setTimeout(poll, POLL_MS).unref();
    subscribers.add(subscriber);
    this.watched.set(runId, entry);
    return () => {
      if (!subscribers.delete(subscriber) || subscribers.size > 0) return;
      clearTimeout(entry.timer);
      this.watched.delete(runId);
    };
  }
}

async function describe({ client, workflowId, runId }: WatchedExecution): Promise<ExecutionState | undefined> {
  const request = { namespace: client.options.namespace, execution: { workflowId, runId } };
  try {
    const { workflowExecutionInfo, workflowExtendedInfo, pendingWorkflowTask, pendingActivities } =
      await client.withDeadline(Date.now() + DEADLINE_MS, () =>
        client.workflowService.describeWorkflowExecution(request),
      );
    const scheduled = pendingActivities.filter(({ state }) => state === ACTIVITY_SCHEDULED);
    const ids = new Set(scheduled.map(({ activityId }) => activityId));
    const isDeciding = Boolean(pendingWorkflowTask);
    return {
      isClosed: CLOSED.includes(workflowExecutionInfo?.status ?? 0),
      isCancelRequested: Boolean(workflowExtendedInfo?.cancelRequested),
      mayDeliver: (activityId) => isDeciding || ids.has(activityId),
    };
  } catch (error) {
    const { code, message } = error as Error & { code?: number };
    // A server that is starting may not know the namespace yet.
    const isDeleted = code === GRPC_NOT_FOUND && !/namespace/i.test(message);
    return isDeleted ? { isClosed: true, isCancelRequested: false, mayDeliver: () => false } : undefined;
  }
}
