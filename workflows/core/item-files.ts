// Files that the items of a loop write, which may get the same path.
import type { ItemWriter } from '../../activities/contract.js';
import { placeholdersIn, type Template } from '../../src/plan/template.js';
import { type Context, placeOf } from './context.js';
import { isTrusted } from './values.js';

/** Undefined for a path that the author has fixed. Later steps may count on that one, so it is never changed. */
export function writerOf(context: Context, path: Template): ItemWriter | undefined {
  const { step, items } = context;
  const mayVary = !isTrusted(context, path) || placeholdersIn(path).some(({ name }) => name === 'loop_index');
  return items.length > 0 && mayVary ? { stepId: step.id, items } : undefined;
}

export function noteSharedPath(context: Context, wanted: string, written: string, writer?: ItemWriter): void {
  const { run, step, items } = context;
  if (written !== wanted) {
    run.reporter.notice(`${placeOf(context)} wrote ${written}, because another item has ${wanted}.`);
  } else if (!writer && items.some((index) => index > 0)) {
    const fix = 'To keep a file for each, put the item or {{loop_index}} in the path.';
    run.reporter.notice(`${step.name} writes ${wanted} for every item, so it holds only the last to finish. ${fix}`);
  }
}
