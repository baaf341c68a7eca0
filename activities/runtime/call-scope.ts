import { ApplicationFailure, type Info } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import { afterAwake, awakeMs, timeoutError } from '../../infra/os/awake.js';
import { RunStore } from '../../infra/records/run-store.js';
import type { Store } from '../../infra/store/store.js';
import { Failure } from '../../src/common/errors.js';
import type { Attempts, CallSite } from '../../src/protocol/activities.js';
import { WORKER_LOST, WORKER_STOPPED } from '../../src/protocol/calls/activity-options.js';
import type { Usage } from '../../src/protocol/conversation.js';
import type { JournalEntry, Stamp } from '../../src/protocol/journal.js';
import type { LiveEvent } from '../../src/protocol/live-event.js';
import { finishQuarantines } from '../files/unfinished.js';
import { CallJournal } from './call-journal.js';
import { retryingStore } from './retrying-store.js';
import type { RunEnvironment, Services, WorkspaceOverride } from './services.js';

type CallEvent<Event = LiveEvent> = Event extends { place: string } ? Omit<Event, 'run' | 'place' | 'stepId'> : never;

/** Holds only each run's latest execution: a resumed run reads `.env` afresh, and a long one holds its Plan only once. */
type EnvironmentCache = LRUCache<string, { execution: string; runEnv: Promise<RunEnvironment> }>;
const environments = new WeakMap<Services, EnvironmentCache>();

/** What one activity has to work with. */
export class CallScope {
  readonly run: RunStore;
  readonly journal: CallJournal;
  readonly execution: string;
  readonly place: string;
  /** What heartbeats carry. */
  attempts?: Attempts;
  /** A side effect is under way, which a worker that shuts down gives time to finish. */
  isInEffect = false;
  /** What this call has journalled. One that found its result there has nothing. */
  recorded?: JournalEntry;
  /** A serverless worker sets these three: the run's own workspace, the saving of its files, and its deadline. */
  workspaceOverride?: WorkspaceOverride;
  beforeRecord?: () => Promise<void>;
  isTooLate?: () => boolean;
  /** Abandons the call if it is late and its run has been stopped meanwhile. */
  checkRun?: () => Promise<void>;
  /** Abandons a model call as soon as its run is stopped, as any other call is. */
  watchRun?: () => void;
  readonly arrivedAt = Date.now();
  private startedAt = Date.now();
  private awakeAtStart = awakeMs();
  private readonly stopping = new AbortController();

  constructor(
    readonly services: Services,
    /** Unlike `run.store`, it waits out no outage. */
    readonly store: Store,
    readonly info: Info,
    readonly site: CallSite | undefined,
    /** The worker's own. */
    readonly client: Client,
  ) {
    const { workflowId = '', runId = '' } = info.workflowExecution ?? {};
    const retrying = retryingStore(store, this.signal, (message) => this.emit({ type: 'trouble', message }));
    this.run = new RunStore(retrying, workflowId);
    this.journal = new CallJournal(this);
    this.execution = runId;
    this.place = info.activityId;
  }

  /** Aborted when nobody wants the result any more. */
  get signal(): AbortSignal {
    return this.stopping.signal;
  }

  get workedMs(): number {
    return Math.round(awakeMs() - this.awakeAtStart);
  }

  abandon(): void {
    this.stopping.abort(new Error('The call was abandoned.'));
  }

  /**
   * Call it just before a side effect's "begun" record. It throws if the run was stopped while the call got ready, or if
   * the effect should be left to another worker.
   */
  async beginEffect(): Promise<void> {
    await this.checkRun?.();
    this.signal.throwIfAborted();
    if (this.isTooLate?.()) throw this.workerLost();
    this.isInEffect = true;
  }

  /** The failure that makes the workflow send the call to another worker, without using up an attempt. */
  workerLost(): ApplicationFailure {
    return ApplicationFailure.nonRetryable(WORKER_STOPPED, WORKER_LOST, this.attempts);
  }

  /** Restarts the clock, so that set-up does not count as working time. */
  beginWork(): void {
    this.startedAt = Date.now();
    this.awakeAtStart = awakeMs();
  }

  /** A signal that also aborts after `ms` awake, and `isOver` for whether that was the cause. Call `end` when the work is over. */
  limit(ms: number | undefined): { signal: AbortSignal; isOver(): boolean; end(): void } {
    const limited = new AbortController();
    const abandon = (): void => limited.abort(this.signal.reason);
    this.signal.throwIfAborted();
    const end = ms === undefined ? () => {} : afterAwake(ms, () => limited.abort(timeoutError()));
    this.signal.addEventListener('abort', abandon);
    return {
      signal: limited.signal,
      isOver: () => limited.signal.aborted && !this.signal.aborted,
      end,
    };
  }

  stamp(usage?: Usage): Stamp {
    const { place, startedAt, workedMs } = this;
    return { place, stepId: this.site?.stepId ?? '', startedAt, workedMs, usage };
  }

  emit(event: CallEvent): void {
    const { stepId = '', label } = this.site ?? {};
    this.services.emit({ run: this.run.id, stepId, place: this.place, ...(label && { label }), ...event });
  }

  async runEnv(): Promise<RunEnvironment> {
    const known: EnvironmentCache = environments.get(this.services) ?? new LRUCache({ max: 500 });
    environments.set(this.services, known);
    const latest = known.get(this.run.id);
    const runEnv = latest?.execution === this.execution ? latest.runEnv : this.loadRunEnvironment();
    known.set(this.run.id, { execution: this.execution, runEnv });
    runEnv.catch(() => known.delete(this.run.id));
    return this.workspaceOverride ? { ...(await runEnv), ...this.workspaceOverride } : runEnv;
  }

  private async loadRunEnvironment(): Promise<RunEnvironment> {
    const [spec, secrets = {}] = await Promise.all([this.run.read('spec'), this.run.read('secrets')]);
    await finishQuarantines((text) => this.services.emit({ run: '', type: 'print', text: `${text}\n` }));
    if (spec) return this.services.createRunEnvironment(spec, secrets);
    const fix = 'Give this worker the PERDURE_STORE and PERDURE_KEY that the run was started with.';
    throw new Failure('data', `The worker's store does not have the run ${this.run.id}. ${fix}`);
  }
}
