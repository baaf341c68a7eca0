import type { Activities } from '../../activities/contract.js';
import { allSteps, type LoopStep, type OutputFile } from '../../src/plan/steps.js';
import { placeholdersIn } from '../../src/plan/template.js';
import { call } from '../core/call.js';
import { type Context, part, placeOf } from '../core/context.js';
import { isTrusted, textOf } from '../core/values.js';

type Content = Parameters<Activities['writeOutput']>[0]['content'];

export function writeOutput(context: Context, file: OutputFile, content: Content): Promise<void> {
  return part(context, 'output_file', async (inner) => {
    const { step, items, run } = inner;
    const path = await textOf(inner, file.path);
    const trusted = isTrusted(inner, file.path);
    const mayVary = !trusted || placeholdersIn(file.path).some(({ name }) => name === 'loop_index');
    const writer = items.length > 0 && mayVary ? { stepId: step.id, items } : undefined;
    const { createDirectory } = file;
    const written = await call(inner, 'writeOutput', { path, trusted, createDirectory, content, writer });
    if (written.path !== path) {
      run.reporter.notice(`${placeOf(inner)} wrote ${written.path}, because another item has ${path}.`);
    } else if (!mayVary && items.some((index) => index > 0)) {
      const fix = 'To keep a file for each, put the item or {{loop_index}} in its output_file.';
      run.reporter.notice(`${step.name} writes ${path} for every item, so it holds only the last to finish. ${fix}`);
    }
  });
}

/** Whether a loop's `output_file` is written for each item, and not once for all. */
export function isFilePerItem({ outputFile, steps, itemName }: LoopStep): boolean {
  const setInside = [...allSteps(steps)].flatMap((inner) => [...inner.outputNames, inner.outputVariable]);
  const perItem = [itemName, 'loop_index', ...setInside];
  return outputFile !== undefined && placeholdersIn(outputFile.path).some(({ name }) => perItem.includes(name));
}
