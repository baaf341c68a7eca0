// What a workflow file keeps across its runs.
import pLimit from 'p-limit';
import { UsageError } from '../../src/common/errors.js';
import { type Json, type JsonObject, own, stringifyJson } from '../../src/common/json.js';
import type { LoopRound } from '../../src/protocol/activities.js';
import type { FailedItem } from '../../src/protocol/records/state-record.js';
import { getKeptUnder, type StatePlace } from '../../src/protocol/run.js';
import { keySegment, topPrefix } from '../../src/protocol/store-layout.js';
import { withStoreLock } from '../store/lock.js';
import type { Store } from '../store/store.js';
import { hashValues } from './hash.js';
import { READS_AT_ONCE } from './run-store.js';

/** These three are stored formats. `by` is a family's id, and is absent from what a person set. */
export type StoredValues = Record<string, { value: Json; by?: string }>;
/** Only a claim has a `round`. */
export type Sighting = [by: string, at: number, round?: LoopRound];
interface KeyClaim {
  sighting: Sighting;
  /** The seed of the run that made it, which alone may take it back. */
  run: string;
}

/** Seen keys are spread over so many records. A lookup reads one, of about 70 KB for each million keys. */
const BUCKETS = 1_024;
const MAX_VALUES_MB = 4;
/** Follows the name of a loop whose id another loop now has. */
const EARLIER = ' (earlier)';

export function hashSeenKey(key: string): string {
  return hashValues(key).slice(0, 20);
}

export function checkStateSize(values: JsonObject): void {
  if (Buffer.byteLength(stringifyJson(values)) <= MAX_VALUES_MB * 2 ** 20) return;
  throw new UsageError(
    `The state would be larger than its limit of ${MAX_VALUES_MB} MB. To remember many items, use a loop's only_new.`,
  );
}

export function withoutWriters(values: StoredValues): JsonObject {
  return Object.fromEntries(Object.entries(values).map(([name, { value }]) => [name, value]));
}

export class FileState {
  private readonly prefix: string;
  private readonly file: string;
  private readonly keptUnder: Map<string, string>;

  constructor(
    private readonly store: Store,
    place: StatePlace,
  ) {
    this.file = getKeptUnder(place);
    this.keptUnder = new Map(Object.entries(place.loopsKeptUnder ?? {}));
    this.prefix = topPrefix('state', hashValues(this.file));
  }

  /** For `writeValues`, `writeFailed`, `SeenKeys.add` and `reset`, which read before they write. */
  exclusively<T>(work: () => Promise<T>): Promise<T> {
    return withStoreLock(this.store, `the state of ${this.file}`, work);
  }

  async readValues(): Promise<StoredValues> {
    return (await this.store.get<StoredValues>(`${this.prefix}values`)) ?? {};
  }

  async writeValues(values: JsonObject, by?: string): Promise<void> {
    const changed = Object.entries(values).map(([name, value]) => [name, { value, by }]);
    if (changed.length === 0) return;
    await this.store.put(`${this.prefix}values`, { ...(await this.readValues()), ...Object.fromEntries(changed) });
  }

  async readFailed(): Promise<FailedItem[]> {
    const items = (await this.store.get<FailedItem[]>(`${this.prefix}failed`)) ?? [];
    return items.map((item) => this.fromStored(item));
  }

  writeFailed(items: FailedItem[]): Promise<void> {
    return this.store.put(
      `${this.prefix}failed`,
      items.map((item) => this.toStored(item)),
    );
  }

  /** Keeps a failed item for a person to look at. No run reads it. */
  giveUp(item: FailedItem): Promise<void> {
    const stored = this.toStored(item);
    return this.store.put(`${this.prefix}given-up/${hashValues(stored.stepId, item.key)}`, stored);
  }

  /** Without those that a source has listed again, and a run has then handled. */
  async readGivenUp(): Promise<FailedItem[]> {
    const records = await this.store.list(`${this.prefix}given-up/`);
    const stored = await pLimit(READS_AT_ONCE).map(records, (record) => this.store.get<FailedItem>(record));
    return this.withoutSeen(stored.flatMap((item) => (item ? [this.fromStored(item)] : [])));
  }

  /** The items whose keys their loops have not seen. Each loop's keys are looked up together. */
  async withoutSeen(items: FailedItem[]): Promise<FailedItem[]> {
    const seen = new Map<string, Map<string, Sighting>>();
    for (const id of new Set(items.map(({ stepId }) => stepId))) {
      const keys = items.filter(({ stepId }) => stepId === id).map(({ key }) => key);
      seen.set(id, await this.seenBy(id).find(keys));
    }
    return items.filter(({ stepId, key }) => !seen.get(stepId)?.has(key));
  }

  seenBy(stepId: string): SeenKeys {
    return new SeenKeys(this.store, `${this.prefix}loops/${keySegment(this.getKeptName(stepId))}/`);
  }

  /** The names under which there are keys. */
  async listLoops(): Promise<string[]> {
    const folder = `${this.prefix}loops/`;
    const segments = new Set(
      (await this.store.list(folder)).map((key) => key.slice(folder.length).split('/')[0] ?? ''),
    );
    return [...segments].map(decodeURIComponent);
  }

  /** By step. */
  async countSeen(): Promise<Record<string, number>> {
    const steps = (await this.listLoops()).map((name) => this.getStepId(name));
    return Object.fromEntries(await Promise.all(steps.map(async (id) => [id, await this.seenBy(id).count()])));
  }

  reset(): Promise<void> {
    return this.store.removeAll(this.prefix);
  }

  private getKeptName(stepId: string): string {
    const name = stepId.slice(0, -EARLIER.length);
    return this.keptUnder.get(stepId) ?? (stepId.endsWith(EARLIER) && this.keptUnder.has(name) ? name : stepId);
  }

  private getStepId(name: string): string {
    for (const [stepId, keptUnder] of this.keptUnder) if (keptUnder === name) return stepId;
    return this.keptUnder.has(name) ? name + EARLIER : name;
  }

  private toStored(item: FailedItem): FailedItem {
    return { ...item, stepId: this.getKeptName(item.stepId) };
  }

  private fromStored(item: FailedItem): FailedItem {
    return { ...item, stepId: this.getStepId(item.stepId) };
  }
}

/**
 * One loop's keys, each a `hashSeenKey`. A completed run adds its own to the buckets. Until then, an item that has a side
 * effect holds a claim, which needs no lock. A claim is removed only after its bucket is written, so claims are read first.
 */
class SeenKeys {
  constructor(
    private readonly store: Store,
    private readonly prefix: string,
  ) {}

  async find(keys: string[]): Promise<Map<string, Sighting>> {
    const found = new Map<string, Sighting>();
    await pLimit(READS_AT_ONCE).map(await this.claimedAmong(keys), async (key) => {
      const claim = await this.store.get<KeyClaim>(this.claimKey(key));
      if (claim) found.set(key, claim.sighting);
    });
    await this.inBuckets(keys, async (bucket, members) => {
      for (const key of members) {
        const sighting = own(bucket, key);
        if (sighting) found.set(key, sighting);
      }
    });
    return found;
  }

  async add(keys: string[], by: string): Promise<void> {
    const sighting: Sighting = [by, Date.now()];
    await this.inBuckets(keys, async (bucket, members, record) => {
      for (const key of members) bucket[key] ??= sighting;
      await this.store.put(record, bucket);
    });
    await pLimit(READS_AT_ONCE).map(await this.claimedAmong(keys), (key) => this.store.remove(this.claimKey(key)));
  }

  /** False if another family has the key. */
  async claim(key: string, by: string, run: string, round: LoopRound): Promise<boolean> {
    const isNew = await this.store.putIfAbsent(this.claimKey(key), {
      sighting: [by, Date.now(), round],
      run,
    } satisfies KeyClaim);
    const claim = isNew ? undefined : await this.store.get<KeyClaim>(this.claimKey(key));
    const seen = own(await this.readBucket(this.bucketKey(key)), key);
    if (seen && isNew) await this.store.remove(this.claimKey(key));
    const [holder] = seen ?? claim?.sighting ?? [];
    // With no holder, the claim that was in the way has just been taken back.
    return holder === undefined ? isNew || this.claim(key, by, run, round) : holder === by;
  }

  async release(key: string, run: string): Promise<void> {
    if ((await this.store.get<KeyClaim>(this.claimKey(key)))?.run === run) await this.store.remove(this.claimKey(key));
  }

  async count(): Promise<number> {
    const claims = await this.listClaims();
    const sizes = await pLimit(READS_AT_ONCE).map(await this.store.list(`${this.prefix}seen/`), async (record) => {
      const keys = Object.keys(await this.readBucket(record));
      for (const key of keys) claims.delete(key);
      return keys.length;
    });
    return sizes.reduce((sum, size) => sum + size, claims.size);
  }

  private async inBuckets(
    keys: string[],
    visit: (bucket: Record<string, Sighting>, members: string[], record: string) => Promise<void>,
  ): Promise<void> {
    const groups = new Map<string, string[]>();
    for (const key of keys) {
      const record = this.bucketKey(key);
      const group = groups.get(record) ?? [];
      groups.set(record, group);
      group.push(key);
    }
    await pLimit(READS_AT_ONCE).map(groups, async ([record, members]) =>
      visit(await this.readBucket(record), members, record),
    );
  }

  private async readBucket(record: string): Promise<Record<string, Sighting>> {
    return (await this.store.get<Record<string, Sighting>>(record)) ?? {};
  }

  private async listClaims(): Promise<Set<string>> {
    const folder = this.claimKey('');
    return new Set((await this.store.list(folder)).map((key) => key.slice(folder.length)));
  }

  private async claimedAmong(keys: string[]): Promise<string[]> {
    const claims = await this.listClaims();
    return keys.filter((key) => claims.has(key));
  }

  private bucketKey(key: string): string {
    return `${this.prefix}seen/${Number.parseInt(key.slice(0, 4), 16) % BUCKETS}`;
  }

  private claimKey(key: string): string {
    return `${this.prefix}claims/${key}`;
  }
}
