import { LRUCache } from 'lru-cache';
import { Family, type FamilyMember, getRelatives, type SharedFolder } from '../../infra/records/family.js';
import { FamilyJournal, getMemberFolder } from '../../infra/records/family-journal.js';
import { Journal } from '../../infra/records/journal.js';
import { asReused, getOwnFolder } from '../../infra/records/references.js';
import type { RunStore } from '../../infra/records/run-store.js';
import type { CallSite, Receipt } from '../../src/protocol/activities.js';
import type { Dependencies, EntryBody, EntryKind, JournalEntry, Stamp } from '../../src/protocol/journal.js';
import type { RunSpec } from '../../src/protocol/run.js';
import { loadReferences } from './known-references.js';

/** What the journal needs of a `CallScope`. */
interface JournalScope {
  readonly run: RunStore;
  readonly execution: string;
  readonly site: CallSite | undefined;
  recorded?: JournalEntry;
  beforeRecord?: () => Promise<void>;
  runEnv(): Promise<{ spec: RunSpec }>;
  stamp(): Stamp;
}

interface Relatives {
  familyId?: string;
  members: FamilyMember[];
}

/** By execution. A stale list may cost a repeated call, but never a repeated side effect, since those bypass the cache. */
const knownRelatives = new LRUCache<string, Relatives>({ max: 1_000, ttl: 1_000 });

/** The journal as one call uses it: its run's own entries, and those that it may reuse from its family. */
export class CallJournal extends Journal {
  constructor(private readonly scope: JournalScope) {
    super(scope.run);
  }

  /** Returns the run's own entry, or else adopts the first entry of its family that is `usable`. */
  async find<Kind extends EntryKind>(
    key: string,
    usable: (entry: JournalEntry<Kind>) => boolean | Promise<boolean> = () => true,
  ): Promise<JournalEntry<Kind> | undefined> {
    const own = await this.findOwn<Kind>(key);
    if (own) return own;
    for await (const entry of this.findInFamily<Kind>(key)) if (await usable(entry)) return this.adopt(key, entry);
    return undefined;
  }

  async findOwn<Kind extends EntryKind>(key: string): Promise<JournalEntry<Kind> | undefined> {
    const entry = (await this.read<Kind>(key)) ?? (await this.copyReferenced<Kind>(key));
    return entry && asOfPass(entry, this.scope.site?.pass);
  }

  /** The calls that follow may read its conversation on a worker that has not seen the reference. */
  private async copyReferenced<Kind extends EntryKind>(key: string): Promise<JournalEntry<Kind> | undefined> {
    const entry = await (await this.openFamily())?.readReferenced<Kind>(key);
    return entry && this.settle<Kind>(key, entry);
  }

  /** Yields nothing for a call that may not reuse. */
  async *findInFamily<Kind extends EntryKind>(
    key: string,
    mayReuse = this.scope.site?.reuse,
  ): AsyncGenerator<JournalEntry<Kind>> {
    const { run } = this.scope;
    if (!mayReuse) return;
    const { rerun } = (await this.scope.runEnv()).spec;
    const inherited = rerun && !rerun.family && (await run.store.get<JournalEntry<Kind>>(run.key('inherited', key)));
    if (inherited) yield inherited;
    for await (const { record } of (await this.openFamily())?.find<Kind>(key) ?? []) yield record;
  }

  /** The records that the run's relatives have under a name, the preferred one first. */
  async *readInFamily<T>(folder: SharedFolder, name: string): AsyncGenerator<T> {
    const { family, members } = await this.relatives();
    if (!family) return;
    for await (const { record } of family.readEach<T>(members, folder, name)) yield record;
  }

  /** Undefined for a run that has no relatives. */
  async openFamily(): Promise<FamilyJournal | undefined> {
    const { family, members } = await this.relatives();
    const [first] = members;
    if (!family || !first) return undefined;
    const { run, execution } = this.scope;
    const { seed } = (await this.scope.runEnv()).spec;
    const [own, nearest] = await Promise.all([
      loadReferences(seed, execution, getOwnFolder(run)),
      loadReferences(`${seed}/${first.seed}`, execution, getMemberFolder(family, first)),
    ]);
    return new FamilyJournal(family, members, { own, nearest });
  }

  async relatives({ isFresh = false } = {}): Promise<{ family?: Family; members: FamilyMember[] }> {
    const { run, execution } = this.scope;
    let known = isFresh ? undefined : knownRelatives.get(execution);
    if (!known) {
      const family = await Family.of(run);
      const members = family ? getRelatives((await this.scope.runEnv()).spec, await family.members()) : [];
      known = { familyId: family?.id, members };
      knownRelatives.set(execution, known);
    }
    const { familyId, members } = known;
    return { family: familyId === undefined ? undefined : new Family(run.store, familyId), members };
  }

  /** Copies a relative's entry into the run's journal. */
  async adopt<Kind extends EntryKind>(
    key: string,
    entry: JournalEntry<Kind>,
    now: Dependencies = {},
  ): Promise<JournalEntry<Kind>> {
    await this.scope.beforeRecord?.();
    const { place, stepId } = this.scope.stamp();
    return this.settle<Kind>(key, asReused({ ...entry, ...now }, { place, stepId, pass: this.scope.site?.pass }));
  }

  override async record<Body extends EntryBody>(
    key: string,
    body: Body,
    stamp: Stamp & Dependencies,
  ): Promise<JournalEntry<Body['kind']>> {
    await this.scope.beforeRecord?.();
    const entry = await super.record(key, body, { ...stamp, pass: this.scope.site?.pass });
    this.scope.recorded = entry;
    return entry;
  }
}

/** When a loop item or a `try` restarts, entries from its earlier passes count as reused, since they are already paid for. */
export function asOfPass<Entry extends Stamp>(entry: Entry, pass = 0): Entry {
  return (entry.pass ?? 0) < pass ? { ...entry, reused: true, usage: undefined } : entry;
}

export function toReceipt({ startedAt, workedMs, usage, reused }: Stamp): Receipt {
  return { startedAt, workedMs, usage, reused };
}
