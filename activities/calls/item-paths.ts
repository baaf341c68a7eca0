import { extname, normalize } from 'node:path';
import { hashOf } from '../../infra/journal.js';
import type { ItemWriter } from '../contract.js';
import type { CallScope } from '../run/call-scope.js';

/** Two rows with one name must not overwrite each other's results. The later gets its item number into the name. */
export async function claimPath(
  { run }: CallScope,
  wanted: string,
  { stepId, items }: ItemWriter,
  separator = '.',
): Promise<string> {
  const mark = items.map((index) => index + 1).join('-');
  const extension = extname(wanted);
  for (let path = wanted; ; path = path.slice(0, path.length - extension.length) + separator + mark + extension) {
    // The usual file systems of macOS and Windows ignore case.
    const key = run.key('outputs', hashOf(stepId, normalize(process.platform === 'linux' ? path : path.toLowerCase())));
    if ((await run.store.putIfAbsent(key, mark)) || (await run.store.get(key)) === mark) return path;
  }
}
