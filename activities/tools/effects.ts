// The records that keep a side effect from being made twice, by one run or by two of a family.
import { LRUCache } from 'lru-cache';
import { hashValues } from '../../infra/records/hash.js';
import { journalKey } from '../../infra/records/journal.js';
import type { Begun } from '../../infra/records/run-store.js';
import type { CallSite, ToolRequest } from '../../src/protocol/activities.js';
import type { JournalEntry } from '../../src/protocol/journal.js';
import type { CallScope } from '../runtime/call-scope.js';

/** By execution, for reruns of 0.1. */
const inheritedEffects = new LRUCache<string, Set<string>>({ max: 50 });

/** Two side effects count as the same if the tool is called from the same step and loop item, or with the same arguments. */
export function getEffects(tool: string, args: unknown, { step, lineage }: CallSite): string[] {
  return [hashValues(tool, step, lineage), hashValues(tool, args)];
}

/** The id of another run of the family that has made one of these side effects. */
export async function findMaker(scope: CallScope, effects: string[]): Promise<string | undefined> {
  const { rerun, seed } = (await scope.runEnv()).spec;
  if (rerun && !rerun.family) {
    const made = inheritedEffects.get(scope.execution) ?? new Set(await scope.run.read('earlier-effects'));
    inheritedEffects.set(scope.execution, made);
    if (effects.some((effect) => made.has(effect))) return rerun.of;
  }
  const { family, members } = await scope.journal.relatives();
  return (await family?.findMaker(effects, seed, members))?.id;
}

function getPlaceKey({ site, tool, round }: Pick<ToolRequest, 'site' | 'tool' | 'round'>): string {
  return journalKey(site, 'place', tool.name, round);
}

/** The call that an earlier pass made at this place, if it failed. What has led here since may differ. */
export async function findFailedEffect(
  { run, journal }: CallScope,
  request: ToolRequest,
): Promise<{ key: string; entry: JournalEntry<'tool'> } | undefined> {
  const { key } = (await run.store.get<Begun>(run.key('begun', getPlaceKey(request)))) ?? {};
  const entry = key === undefined ? undefined : await journal.findOwn<'tool'>(key);
  return key !== undefined && entry?.reused && entry.status === 'error' ? { key, entry } : undefined;
}

/**
 * Records that a call's side effect begins. Any answer but `begun` forbids it: the same call was `cut off` before, or
 * this would repeat what a `relative` did, or what the run did at this place under another key (`own`).
 */
export async function beginEffect(
  scope: CallScope,
  key: string,
  { site, tool, arguments: args, round, mayRepeat }: ToolRequest,
): Promise<'begun' | 'cut off' | 'relative' | 'own'> {
  const { run } = scope;
  const effects = getEffects(tool.name, args, site);
  const byKey = run.key('begun', key);
  if (await run.store.get(byKey)) return 'cut off';
  if (!mayRepeat && (await findMaker(scope, effects))) return 'relative';

  // A key changes with all that led to the call, and the place does not.
  let record = run.key('begun', getPlaceKey({ site, tool, round }));
  await scope.beginEffect();
  if (!(await run.store.putIfAbsent(record, { effects, key } satisfies Begun))) {
    if ((await run.store.get<Begun>(record))?.key === key) return 'cut off';
    if (!mayRepeat) return 'own';
    record = byKey;
    if (!(await run.store.putIfAbsent(record, { effects } satisfies Begun))) return 'cut off';
  }

  return (await claimEffects(scope, record, effects, mayRepeat)) ? 'begun' : 'relative';
}

/**
 * Call it once the "begun" `record` lists `effects`. Of relatives that do so at once, only one gets true, and the others'
 * records are removed.
 */
export async function claimEffects(
  scope: CallScope,
  record: string,
  effects: string[],
  mayRepeat = false,
): Promise<boolean> {
  const { run, journal } = scope;
  const { family, members } = await journal.relatives({ isFresh: true });
  if (!family) return true;
  const { seed } = (await scope.runEnv()).spec;
  const isAllowed = mayRepeat || !(await family.findMaker(effects, seed, members));
  if (isAllowed && (await family.claim(effects, { id: run.id, seed }, mayRepeat))) return true;
  await run.store.remove(record);
  return false;
}
