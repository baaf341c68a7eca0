import { prepareOutput, writeOutputFile } from '../files/output.js';
import type { WorkOf } from '../run/durable.js';
import { placeFor } from './item-paths.js';
import { resolveRows, resolveValue } from './lists.js';
import { scratchPath } from './rehearsal.js';

export const writeOutput: WorkOf<'writeOutput'> = async (scope, { content, writer, ...file }) => {
  const { workspace, protectedFiles, spec } = await scope.setting();
  const targetAt = (path: string): Parameters<typeof prepareOutput>[0] => ({
    ...{ workspace, protectedFiles, ...file, path },
    ...(spec.rehearsal && { path: scratchPath(spec.rehearsal.scratch, path), trusted: true, createDirectory: true }),
  });
  // A path that is refused must be refused for every item, and not only for the first to have it.
  if (writer) await prepareOutput(targetAt(file.path));
  const placed = await placeFor(scope, file.path, writer);
  const { path } = placed;
  if ('value' in content) await writeOutputFile(targetAt(path), { value: await resolveValue(scope, content.value) });
  else {
    const rows = (await resolveRows(scope, content.table)).map(({ item = null, result = null }) => ({ item, result }));
    await writeOutputFile(targetAt(path), { rows, columns: content.columns });
  }
  return placed;
};
