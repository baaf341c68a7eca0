import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Backend } from '../../../infra/backend.js';
import { READS_AT_ONCE } from '../../../infra/records/run-store.js';
import type { RunStatus, RunSummary } from '../../protocol/records/run-record.js';
import type { Approval, RunError } from '../../protocol/run.js';
import { type PendingGate, pendingGates } from '../approvals.js';
import { isOpen } from '../executions.js';
import { type AnyRun, newestFirst } from '../listing.js';
import { hasWorker } from '../queue-state.js';
import { getClosedStatus, summariseListed } from '../records.js';
import { RunList } from './run-list.js';
import { StartIndex } from './start-index.js';

interface PageQuery {
  status?: RunStatus;
  /** Part of an id, a name, a schedule's id or what the run was given, in any case. */
  search?: string;
  offset: number;
  limit: number;
}

interface RunPage {
  runs: (RunSummary & { stalled?: true; given?: string })[];
  total: number;
  /** Of the runs that match `search`. */
  counts: Record<RunStatus, number>;
}

/** A run that failed or has no worker. `execution` tells this time from the next. */
export interface FailedRun {
  id: string;
  name: string;
  schedule?: string;
  execution: string;
  since: string;
}

const GIVEN_SHOWN = 160;
/** A run's own worker begins to poll a moment after the run has begun. */
const STARTING_MS = 3_000;
const FRESH_MS = 1_000;
/** A refresh that takes longer is not waited for, once there is an earlier one to answer from. */
const STALE_AFTER_MS = 500;
/** Refreshing takes at most about a tenth of the time, however many runs are open. */
const REST_PER_WORK = 10;

/** Every run's name and status, for a process that is asked again and again. */
export class RunIndex {
  private readonly list: RunList;
  /** Of the runs that wait, for a person or an event. */
  private readonly pending = new Map<string, PendingGate[]>();
  /** Runs whose gates are read again before the next answer. A thousand decisions in a row then cost one reading. */
  private readonly touched = new Set<string>();
  private readingTouched: Promise<unknown> = Promise.resolve();
  /** The queues of open runs that have no worker. */
  private unserved = new Set<string>();
  /** By execution. Null: the run has been removed. */
  private readonly errors = new Map<string, RunError | undefined | null>();
  private readonly starts: StartIndex;
  private hasRead = false;
  private freshUntil = 0;
  private refreshing?: Promise<void>;

  /** Without `inBackground`, no reading goes on after the call that began it. */
  constructor(
    private readonly backend: Backend,
    private readonly inBackground = true,
  ) {
    this.list = new RunList(backend);
    this.starts = new StartIndex(backend);
  }

  /** Newest first. */
  async page({ status, search = '', offset, limit }: PageQuery): Promise<RunPage> {
    await this.refresh();
    const wanted = search.trim().toLowerCase();
    const counts = { running: 0, waiting: 0, completed: 0, failed: 0, cancelled: 0 };
    const matching: AnyRun[] = [];
    const all = this.list.all();
    const unread = wanted ? all.filter((listed) => this.starts.known(listed) === undefined) : [];
    await pLimit(READS_AT_ONCE).map(unread, (listed) => this.starts.read(listed));
    for (const listed of all) {
      const { id, memo } = listed;
      const texts = wanted && [id, memo.name, memo.schedule, memo.webhook, this.starts.known(listed)];
      if (texts && !texts.join('\n').toLowerCase().includes(wanted)) continue;
      const state = getClosedStatus(listed) ?? (this.pending.has(id) ? 'waiting' : 'running');
      counts[state]++;
      if (!status || state === status) matching.push(listed);
    }
    const shown = matching.sort(newestFirst).slice(offset, offset + limit);
    const summaries = await pLimit(READS_AT_ONCE).map(shown, async (listed) => {
      const [summary, given] = await Promise.all([summariseListed(this.backend, listed), this.starts.read(listed)]);
      const stalled = (summary?.status === 'running' && this.isStalled(listed)) || undefined;
      return summary && { ...summary, stalled, given: given.slice(0, GIVEN_SHOWN) || undefined };
    });
    const removed = shown.filter((_, index) => !summaries[index]);
    for (const listed of removed) this.list.drop(listed);
    if (removed.length) return this.page({ status, search, offset, limit });
    return { runs: summaries.filter((summary) => summary !== undefined), total: matching.length, counts };
  }

  /** Those of every run, oldest first. */
  async approvals(): Promise<(Approval & { run: string; name: string })[]> {
    await this.refresh();
    return this.getGates().filter(({ event }) => event === undefined);
  }

  /** As of the last `refresh`, like the next four. Oldest first. */
  getGates(): (PendingGate & { run: string; name: string })[] {
    return [...this.pending]
      .flatMap(([run, gates]) => gates.map((one) => ({ ...one, run, name: this.list.get(run)?.memo.name ?? run })))
      .sort((a, b) => a.askedAt.localeCompare(b.askedAt));
  }

  /** The runs that could go on, and have no worker. */
  getStalled(): FailedRun[] {
    return this.getUnreplaced((listed) => this.isStalled(listed));
  }

  getFailed(): FailedRun[] {
    return this.getUnreplaced((listed) => getClosedStatus(listed) === 'failed');
  }

  /** Oldest first. */
  getReruns(id: string): string[] {
    const reruns = this.list.all().filter(({ memo }) => memo.rerunOf === id);
    return reruns
      .sort(newestFirst)
      .map((run) => run.id)
      .reverse();
  }

  /** That of the schedule's latest run that completed or failed. */
  getLastStatus(schedule: string): RunStatus | undefined {
    const runs = this.list.all().filter(({ memo }) => memo.schedule === schedule);
    return runs
      .sort(newestFirst)
      .map(getClosedStatus)
      .find((status) => status && status !== 'cancelled');
  }

  /** Why a run failed. Null if it has been removed. */
  async getError(id: string): Promise<RunError | undefined | null> {
    const listed = this.list.get(id);
    if (!listed) return null;
    const execution = getExecutionName(listed);
    if (!this.errors.has(execution)) {
      const summary = await summariseListed(this.backend, listed);
      this.errors.set(execution, summary ? summary.error : null);
    }
    return this.errors.get(execution);
  }

  /** Newest first, without rehearsals and the runs that a rerun has taken over from. */
  private getUnreplaced(isWanted: (listed: AnyRun) => boolean): FailedRun[] {
    const all = this.list.all();
    const replaced = new Set(all.map(({ memo }) => memo.rerunOf));
    const wanted = all.filter((listed) => !listed.memo.rehearsal && !replaced.has(listed.id) && isWanted(listed));
    return wanted.sort(newestFirst).map((listed) => {
      const { id, memo, info } = listed;
      const since = new Date((info ? (info.closeTime ?? info.startTime) : (listed.end?.at ?? memo.createdAt)) ?? 0);
      return {
        id,
        name: memo.name,
        schedule: memo.schedule,
        execution: getExecutionName(listed),
        since: since.toISOString(),
      };
    });
  }

  /** Updates a run that this process has just changed. If that fails, the next refresh does it. */
  async touch(id: string): Promise<void> {
    await this.list.readOne(id);
    const info = this.list.get(id)?.info;
    this.touched.add(id);
    if (info && this.unserved.has(info.taskQueue)) await this.readQueues().catch(() => {});
  }

  async refresh(): Promise<void> {
    await Promise.all([this.readTouched(), this.readIfStale()]);
  }

  /** Brings the gates of the runs that were touched up to date. */
  readTouched(): Promise<unknown> {
    this.readingTouched = this.readingTouched.then(() => {
      const ids = [...this.touched];
      this.touched.clear();
      return pLimit(READS_AT_ONCE).map(ids, (id) => this.readGates(id).catch(() => {}));
    });
    return this.readingTouched;
  }

  private readIfStale(): Promise<void> {
    if (Date.now() >= this.freshUntil) {
      this.refreshing ??= this.read().finally(() => {
        this.refreshing = undefined;
      });
    }
    if (!this.refreshing || !this.hasRead || !this.inBackground) return this.refreshing ?? Promise.resolve();
    return Promise.race([this.refreshing, sleep(STALE_AFTER_MS, undefined, { ref: false })]);
  }

  private async read(): Promise<void> {
    const now = Date.now();
    const workBegan = (await this.list.read()) ? Date.now() : now;
    const open = this.list.getOpen().map(({ id }) => id);
    await pLimit(READS_AT_ONCE).map(new Set([...open, ...this.pending.keys()]), (id) => this.readGates(id));
    await this.readQueues();
    this.hasRead = true;
    this.freshUntil = Date.now() + Math.max(FRESH_MS, (Date.now() - workBegan) * REST_PER_WORK);
  }

  private isStalled(listed: AnyRun): boolean {
    const { id, memo, info } = listed;
    if (getClosedStatus(listed) || this.pending.has(id)) return false;
    const isNew = (info?.startTime.getTime() ?? memo.createdAt ?? 0) > this.list.readAt - STARTING_MS;
    return !isNew && (!info || this.unserved.has(info.taskQueue));
  }

  private async readQueues(): Promise<void> {
    const working = this.list.getOpen().filter(({ id }) => !this.pending.has(id));
    const queues = [...new Set(working.map(({ info }) => info.taskQueue))];
    const served = await pLimit(READS_AT_ONCE).map(queues, (queue) => hasWorker(this.backend, queue));
    this.unserved = new Set(queues.filter((_, index) => !served[index]));
  }

  private async readGates(id: string): Promise<void> {
    const info = this.list.get(id)?.info;
    const gates = info && isOpen(info) ? await pendingGates(this.backend, id) : [];
    if (gates.length) this.pending.set(id, gates);
    else this.pending.delete(id);
  }
}

function getExecutionName({ memo, info }: AnyRun): string {
  return info?.runId ?? memo.seed ?? '';
}
