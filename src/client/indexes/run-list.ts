import pLimit from 'p-limit';
import type { Backend } from '../../../infra/backend.js';
import { getEntryName, RunDirectory } from '../../../infra/records/run-directory.js';
import { READS_AT_ONCE, RunStore } from '../../../infra/records/run-store.js';
import { findExecution, getMemo, isOpen } from '../executions.js';
import {
  type AnyRun,
  type ListedRun,
  listAll,
  listExecutions,
  listUnstarted,
  type StoredRun,
  toListed,
  withStored,
} from '../listing.js';
import { getClosedStatus } from '../records.js';

/** Temporal's list lags behind, and its clock may differ from ours. */
const OVERLAP_MS = 60_000;
/** How often the store's directory is listed, to see which runs have been removed. */
const RELIST_AFTER_MS = 10_000;
/** Only a whole reading shows which runs Temporal has deleted. */
const REREAD_AFTER_MS = 10 * 60_000;

/**
 * Which runs there are. Memos are encrypted, so Temporal can neither filter by them nor count. They are read once, and
 * from then on only what has started or ended.
 */
export class RunList {
  private runs = new Map<string, ListedRun>();
  private unstarted = new Map<string, StoredRun>();
  /** Those that only the store had at the last whole reading. */
  private expired = new Map<string, StoredRun>();
  /** When the last reading began, or 0. */
  readAt = 0;
  private wholeAt = 0;
  private listedAt = 0;

  constructor(private readonly backend: Backend) {}

  all(): AnyRun[] {
    return withStored(this.runs.values(), [...this.expired.values(), ...this.unstarted.values()]);
  }

  get(id: string): AnyRun | undefined {
    return this.runs.get(id) ?? this.expired.get(id) ?? this.unstarted.get(id);
  }

  getOpen(): ListedRun[] {
    return [...this.runs.values()].filter(({ info }) => isOpen(info));
  }

  /** For a run that has turned out to be removed. */
  drop({ id, info }: AnyRun): void {
    for (const runs of info ? [this.runs] : [this.unstarted, this.expired]) runs.delete(id);
  }

  /** Reads one run again, as far as that succeeds. */
  async readOne(id: string): Promise<void> {
    const info = await findExecution(this.backend, id).catch(() => undefined);
    const memo = info && getMemo(info);
    if (info && memo) this.add(toListed(id, memo, info));
    if (this.unstarted.has(id)) await this.readUnstarted().catch(() => {});
  }

  /** Gives true if it read the whole list. */
  async read(): Promise<boolean> {
    const now = Date.now();
    const isWhole = now > this.wholeAt + REREAD_AFTER_MS;
    await this.readUnstarted();
    const listed = await (isWhole
      ? listAll(this.backend)
      : listExecutions(this.backend, new Date(this.readAt - OVERLAP_MS)));
    if (isWhole) {
      this.runs = new Map([...this.runs].filter(([, { info }]) => info.startTime.getTime() > now - OVERLAP_MS));
      this.expired = new Map();
      this.wholeAt = now;
    }
    for (const run of listed) {
      if (run.info) this.add(run);
      else if (!this.unstarted.has(run.id)) this.expired.set(run.id, run);
    }
    this.readAt = now;
    if (now > this.listedAt + RELIST_AFTER_MS) await this.dropRemoved();
    return isWhole;
  }

  /** Another process may remove runs at any time, as a schedule's `keep_runs` does. */
  private async dropRemoved(): Promise<void> {
    this.listedAt = Date.now();
    const over = [...this.runs.values(), ...this.expired.values()].filter(getClosedStatus);
    const names = new Set(await new RunDirectory(this.backend.store).listNames());
    const unlisted = over.filter(({ memo: { createdAt, seed } }) => {
      return createdAt && seed && !names.has(getEntryName({ createdAt, seed }));
    });
    await pLimit(READS_AT_ONCE).map(unlisted, async (listed) => {
      const runs: Map<string, AnyRun> = listed.info ? this.runs : this.expired;
      const spec = await new RunStore(this.backend.store, listed.id).read('spec');
      if (spec?.seed !== listed.memo.seed && runs.get(listed.id) === listed) runs.delete(listed.id);
    });
  }

  /** The list may show an older state than `readOne` has seen. */
  private add(listed: ListedRun): void {
    const known = this.runs.get(listed.id)?.info;
    const { info } = listed;
    const isNewer = !known || (known.runId === info.runId ? isOpen(known) : info.startTime >= known.startTime);
    if (isNewer) this.runs.set(listed.id, listed);
    // The id of a run that was removed may be in use again.
    if (info.startTime.getTime() > (this.expired.get(listed.id)?.memo.createdAt ?? Infinity))
      this.expired.delete(listed.id);
  }

  private async readUnstarted(): Promise<void> {
    this.unstarted = new Map((await listUnstarted(this.backend)).map((run) => [run.id, run]));
  }
}
