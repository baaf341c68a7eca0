// Which workflow file each state and persistent memory belongs to now. A move changes one record and copies nothing,
// so runs and schedules from before it go on sharing them.
import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import { topKey, topPrefix } from '../../src/protocol/store-layout.js';
import { withStoreLock } from '../store/lock.js';
import type { Store } from '../store/store.js';
import { hashValues } from './hash.js';
import { READS_AT_ONCE } from './run-store.js';

/** A stored format. */
export interface StateOwner {
  /** See `RunSpec.keptUnder`. It never changes. */
  keptUnder: string;
  file: string;
  /** The names of its values, `only_new` loops and agents that persist. */
  keeps: string[];
  /** What the file system knows the file and its folder by, which a move on one disk keeps. */
  fileId?: string;
  folderId?: string;
  /** The files that were at its path before, newest first. One of them may have been moved away, and not replaced. */
  earlierFileIds?: string[];
  /** Facts that a moved file may still have, but that another file may have too. */
  hints: string[];
  loops?: KeptLoop[];
}

/** An `only_new` loop that the file has, or has had. */
export interface KeptLoop {
  id: string;
  /** See `RunSpec.loopsKeptUnder`. It never changes. */
  keptUnder: string;
  /** A hash of the loop, without the names of its steps. */
  content?: string;
  isGone?: true;
}

export class StateOwners {
  constructor(private readonly store: Store) {}

  /** For `write` and `remove`, and the reads that they depend on. */
  exclusively<T>(work: () => Promise<T>): Promise<T> {
    return withStoreLock(this.store, 'the owners of state', work);
  }

  read(keptUnder: string): Promise<StateOwner | undefined> {
    return this.store.get(getKey(keptUnder));
  }

  async list(): Promise<StateOwner[]> {
    const keys = await this.store.list(topKey('owners'));
    return (await pLimit(READS_AT_ONCE).map(keys, async (key) => (await this.store.get<StateOwner>(key)) ?? [])).flat();
  }

  async find(file: string): Promise<StateOwner | undefined> {
    const first = await this.read(file);
    return first?.file === file ? first : (await this.list()).find((owner) => owner.file === file);
  }

  /** For a file with no record: its path, unless a file that was once there has taken that away. */
  async getFreeName(file: string): Promise<string> {
    return (await this.read(file)) ? `${file}#${randomUUID()}` : file;
  }

  write(owner: StateOwner): Promise<void> {
    return this.store.put(getKey(owner.keptUnder), owner);
  }

  remove(keptUnder: string): Promise<void> {
    return this.store.remove(getKey(keptUnder));
  }

  async hasData(keptUnder: string): Promise<boolean> {
    for (const folder of ['state', 'memory'] as const)
      if ((await this.store.list(topPrefix(folder, hashValues(keptUnder)))).length > 0) return true;
    return false;
  }
}

function getKey(keptUnder: string): string {
  return topKey('owners', hashValues(keptUnder));
}
