// Runs some of a loop's items side by side. Each lane takes one item after another.
import { patched } from '@temporalio/workflow';
import { type LoopRow, PAGE_SIZE, type Value } from '../../../src/protocol/activities.js';
import type { Context } from '../../runtime/context.js';
import { Parked } from '../../runtime/failures.js';
import { MAX_WIDTH } from '../../runtime/width.js';
import { enterItem, runItem, withItem } from './item.js';
import { ItemReader } from './item-reader.js';
import { keepItem } from './kept.js';
import { getLaneCount } from './lane-count.js';
import { countExtraLanes, withRequestSlots } from './lookahead.js';
import type { Loop } from './progress.js';
import { findWidth, inWideningLanes, type Take } from './widening.js';

/** A loop of a fixed width reads a page so many rounds of its lanes before it is needed. */
const ROUNDS_AHEAD = 3;

/** Is given the row of an item that has finished. */
export type Keep = (index: number, row: LoopRow) => Promise<void>;

export function takeFrom({ context }: Loop, items: number[]): Take {
  const waiting = [...items].reverse();
  return () => {
    if (waiting.length) context.boundary.throwIfHalted();
    return waiting.pop();
  };
}

/** At most `count` lanes run. With `park`, an item that waits for a batch is given to that, and frees its lane. */
export function inLanes(
  loop: Loop,
  count: number,
  take: Take,
  keep: Keep,
  park?: (index: number) => void,
): Promise<unknown> {
  const { context: outer, step, source, total, progress, table } = loop;
  const width = park ? undefined : findWidth(outer, step, progress);
  const context: Context = park ? { ...outer, mayPark: true } : { ...outer, width: width ?? outer.width };
  const items = new ItemReader(context, source, progress.reused);
  const lanes = Math.min(getLaneCount(outer, step), count);
  const isLong = lanes > 1 && total > PAGE_SIZE && !park && !context.dry && !context.run.turns;
  const readsAhead = width !== undefined || (isLong && patched('read-pages-ahead'));
  const itemsAhead = width ? MAX_WIDTH : ROUNDS_AHEAD * lanes;
  const lane = async (next: Take, around = context): Promise<void> => {
    for (let index = next(); index !== undefined; index = next()) {
      // Otherwise all the lanes of a wide loop would stand still at each new page.
      if (readsAhead && index === progress.next - 1)
        items.readAhead(index, Math.min(progress.next + itemsAhead, total));
      const item = await items.get(index);
      const isRetried = progress.retry?.items.includes(index);
      const pass = isRetried ? Math.max(context.pass ?? 0, progress.retry?.pass ?? 0) : context.pass;
      let value: Value | null = null;
      try {
        // Null is what an earlier loop left for an item that it skipped. There is nothing to pay for.
        if (item.value !== null) {
          const inner = enterItem({ ...around, pass }, step, source, item, index);
          value = await (item.kept ? keepItem(inner, step, item.kept) : runItem(inner, step));
        }
      } catch (error) {
        table.fail(index, error);
        if (!(park && error instanceof Parked)) throw error;
        park(index);
        continue;
      }
      const row = table.finish(index, item.value, value);
      await keep(index, withItem(step, row, item.value));
    }
  };
  const runLanes = (): Promise<unknown> => {
    if (width) return inWideningLanes(context, width, count, take, lane);
    const extra = park ? 0 : countExtraLanes(context, step, lanes, count);
    const runAll = (around: Context): Promise<unknown> =>
      context.boundary.all(Array.from({ length: lanes + extra }, () => lane(take, around)));
    return extra ? withRequestSlots(context, lanes, runAll) : runAll(context);
  };
  if (!readsAhead) return runLanes();
  context.run.loopsReadingAhead++;
  return runLanes().finally(() => {
    context.run.loopsReadingAhead--;
    return items.close();
  });
}
