// A cursor that moves on would lose the items that failed under `only_new`, so the file's state keeps those.
import type { FileState } from '../../infra/records/file-state.js';
import { readPage } from '../../infra/records/lists.js';
import { count } from '../../src/common/format.js';
import { asText } from '../../src/common/json.js';
import { type LoopItem, PAGE_SIZE, type SeenItems } from '../../src/protocol/activities.js';
import type { FailedItem } from '../../src/protocol/records/state-record.js';
import type { CallScope } from '../runtime/call-scope.js';

/** Items that never succeed would otherwise gather until they fail the loop, in every run. */
const MAX_RUNS = 3;
const MAX_SHOWN = 200;

const getName = ({ stepId, key }: FailedItem): string => `${stepId}/${key}`;

/** The items that this run's loops have left unseen, each once. */
export async function readFailedItems(scope: CallScope, seen: SeenItems[], family: string): Promise<FailedItem[]> {
  const failed = new Map<string, FailedItem>();
  for (const { stepId, list, except, place = '' } of seen) {
    let held = { page: -1, items: [] as LoopItem[] };
    for (const index of except.toSorted((a, b) => a - b)) {
      const page = Math.floor(index / PAGE_SIZE);
      if (held.page !== page) held = { page, items: await readPage<LoopItem>(scope.run, list, page) };
      const { value = null, seenKey: key = '' } = held.items[index % PAGE_SIZE] ?? {};
      const item = { stepId, place, key, value, failedIn: [family] };
      failed.set(getName(item), item);
    }
  }
  return [...failed.values()];
}

/**
 * Call it under the state's lock, once the run's keys are seen. An item is added only if the run `hasMoved` a value,
 * since a source that is read in the same way again says itself whether the item is still wanted. Gives notices.
 */
export async function keepFailedItems(state: FileState, failed: FailedItem[], hasMoved: boolean): Promise<string[]> {
  const kept = new Map((await state.readFailed()).map((item) => [getName(item), item]));
  const failedNow = failed.flatMap((item) => {
    const earlier = kept.get(getName(item))?.failedIn;
    return earlier || hasMoved ? { ...item, failedIn: [...new Set([...(earlier ?? []), ...item.failedIn])] } : [];
  });
  for (const item of failedNow) kept.set(getName(item), item);
  if (kept.size === 0) return [];

  const notices: string[] = [];
  const all = [...kept.values()];
  kept.clear();
  for (const item of await state.withoutSeen(all)) kept.set(getName(item), item);
  for (const stepId of new Set(all.map((item) => item.stepId))) {
    const unseen = failedNow.filter((item) => item.stepId === stepId && kept.has(getName(item)));
    const givenUp = unseen.filter(({ failedIn }) => failedIn.length >= MAX_RUNS);
    for (const item of givenUp) {
      await state.giveUp(item);
      kept.delete(getName(item));
      const shown = asText(item.value).slice(0, MAX_SHOWN);
      notices.push(
        `${stepId}: an item has failed in ${MAX_RUNS} runs, and is tried again only if its source lists it: ${shown}`,
      );
    }
    const left = unseen.length - givenUp.length;
    if (left) notices.push(`${stepId}: the next run takes ${count(left, 'unfinished item')} again.`);
  }
  await state.writeFailed([...kept.values()]);
  return notices;
}
