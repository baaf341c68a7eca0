import type { Activities } from '../../activities/contract.js';
import { allSteps, type LoopStep, type OutputFile } from '../../src/plan/steps.js';
import { placeholdersIn } from '../../src/plan/template.js';
import { call } from '../core/call.js';
import { type Context, part } from '../core/context.js';
import { noteSharedPath, writerOf } from '../core/item-files.js';
import { isTrusted, textOf } from '../core/values.js';

type Content = Parameters<Activities['writeOutput']>[0]['content'];

export function writeOutput(context: Context, file: OutputFile, content: Content): Promise<void> {
  return part(context, 'output_file', async (inner) => {
    const path = await textOf(inner, file.path);
    const trusted = isTrusted(inner, file.path);
    const writer = writerOf(inner, trusted);
    const { createDirectory } = file;
    const written = await call(inner, 'writeOutput', { path, trusted, createDirectory, content, writer });
    noteSharedPath(inner, path, written);
  });
}

/** Whether a loop's `output_file` is written for each item, and not once for all. */
export function isFilePerItem({ outputFile, steps, itemName }: LoopStep): boolean {
  const setInside = [...allSteps(steps)].flatMap((inner) => [...inner.outputNames, inner.outputVariable]);
  const perItem = [itemName, 'loop_index', ...setInside];
  return outputFile !== undefined && placeholdersIn(outputFile.path).some(({ name }) => perItem.includes(name));
}
