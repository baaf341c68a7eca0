// Files that the items of a loop write, which may get the same path.
import type { ItemWriter, Placed } from '../../activities/contract.js';
import { type Context, placeOf } from './context.js';

/** Undefined outside a loop. */
export function writerOf({ step, items }: Context, isPathTrusted: boolean): ItemWriter | undefined {
  return items.length > 0 ? { stepId: step.id, items, keepsPath: isPathTrusted || undefined } : undefined;
}

export function noteSharedPath(context: Context, wanted: string, { path, overwrites }: Placed): void {
  const { run, step } = context;
  if (path !== wanted) run.reporter.notice(`${placeOf(context)} wrote ${path}, because another item has ${wanted}.`);
  if (!overwrites) return;
  const fix = "To keep a file for each, put the loop's item in the path.";
  run.reporter.notice(`${step.name} gave several items the same file, which holds only the last. ${fix}`);
}
