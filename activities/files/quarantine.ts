// A sandbox's mounts and a coding agent's rules cover only files that exist, and a later run would load a new module,
// workflow or .env on the host. So these are renamed afterwards.
import { existsSync, lstatSync } from 'node:fs';
import { readdir, realpath, rename } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { unlessMissing } from '../../infra/os/files.js';
import { type PendingCheck, recordCheck } from '../../infra/os/pending-checks.js';
import { isInside } from './confine.js';
import { resolveWritable } from './guard.js';
import { loadedCode, PACKAGE_FOLDERS } from './loaded-code.js';
import { findWorkflows, isToolsFile, mayBeWorkflow } from './workflow-files.js';

/** A file system's clock may be coarse, or another machine's. */
const CLOCK_SLACK_MS = 60_000;
const MAX_LISTED = 20;

const getChangeTime = (path: string): number => lstatSync(path, { throwIfNoEntry: false })?.ctimeMs ?? 0;

/**
 * Gives `work` the paths that it must leave alone, and renames the new ones of their kind however it ends. `refused`
 * has their old names. `workspace` is a real path.
 */
export async function withQuarantine<T>(
  workspace: string,
  protectedFiles: string[],
  work: (loaded: string[]) => Promise<T>,
): Promise<{ result: T; refused: string[] }> {
  const place = { workspace, protectedFiles, cwd: process.cwd(), startedAt: Date.now() };
  const check = { ...place, before: await loadedPaths(place) };
  const forget = await recordCheck(check);
  let refused: string[] = [];
  const result = await work(check.before).finally(async () => {
    refused = await quarantineNew(check);
    await forget();
  });
  return { result, refused };
}

/** If a file is from after `endedAt`, a person may have made it, so this renames nothing and throws. */
export async function quarantineNew(check: PendingCheck, endedAt = Infinity): Promise<string[]> {
  const before = new Set(check.before);
  // An old file may have come to count, as when a person has meanwhile made the tools file import it.
  const hasChanged = (path: string): boolean =>
    path.length > check.workspace.length &&
    (getChangeTime(path) > check.startedAt - CLOCK_SLACK_MS || hasChanged(dirname(path)));
  const added = (await loadedPaths(check)).filter(
    (path) => !before.has(path) && !/\.refused-\d+$/.test(path) && hasChanged(path),
  );
  if (added.length === 0) return [];
  if (added.some((path) => getChangeTime(path) > endedAt + CLOCK_SLACK_MS))
    throw new Error(`these have appeared since it began, and may be yours: ${added.slice(0, MAX_LISTED).join(', ')}`);
  // A new workflow or tools file makes code of the user's files beside it, which stop counting once it is gone.
  const first = [mayBeWorkflow, isToolsFile].map((test) => added.filter(test)).find((paths) => paths.length) ?? added;
  // The deepest first, since one may be inside another.
  for (const path of first.sort().reverse()) await unlessMissing(rename(path, `${path}.refused-${Date.now()}`));
  return [...first, ...(await quarantineNew({ ...check, before: [...before, ...first] }))];
}

/** The paths that the file tools may not write, in the folders from which a run loads its code and its .env. */
async function loadedPaths({ workspace, cwd, ...own }: Omit<PendingCheck, 'before'>): Promise<string[]> {
  const protectedFiles = [...own.protectedFiles, ...(await findWorkflows(workspace))];
  const named = [workspace, cwd, ...protectedFiles.map((file) => dirname(file))];
  const code = await loadedCode(protectedFiles, workspace);
  const real = await Promise.all(named.map((folder) => realpath(folder).catch(() => workspace)));
  const folders = new Set([...real, ...code.files.map((file) => dirname(file))]);
  const sources = new Set(protectedFiles.map((file) => basename(file)));
  const isLoaded = (path: string): boolean =>
    sources.has(basename(path)) || /^tools\.|^\.env/i.test(basename(path)) || code.refusalReason(path) !== undefined;
  const found: string[] = [];
  for (const folder of [...folders].filter((path) => isInside(workspace, path))) {
    const paths = (await readdir(folder, { withFileTypes: true })).flatMap((entry) => {
      const path = join(folder, entry.name);
      const whole = entry.isDirectory() && !PACKAGE_FOLDERS.includes(entry.name) ? [] : [path];
      return [...whole, ...[join(path, '__init__.py')].filter((file) => existsSync(file))];
    });
    for (const path of paths.filter(isLoaded)) {
      await resolveWritable(path, { workspace, protectedFiles, code }).catch(() => found.push(path));
    }
  }
  return [...new Set(found)];
}
