// How a workflow file is recognised after a move, a rename or an edit.
import { existsSync, lstatSync, readdirSync } from 'node:fs';
import { hostname } from 'node:os';
import { basename, dirname, join, relative } from 'node:path';
import type { StateOwner, StateOwners } from '../../infra/records/state-owners.js';
import { UsageError, unlessThrows } from '../common/errors.js';
import { shellWord } from '../common/shell-word.js';
import type { Plan } from '../plan/plan.js';
import type { RunSpec } from '../protocol/run.js';
import { describeLoops, type LocateOptions } from './renamed-loops.js';

type Description = Omit<StateOwner, 'keptUnder' | 'loops' | 'earlierFileIds'>;

const MAX_EARLIER_FILES = 20;

export function toOwner(now: Description, keptUnder: string, was: StateOwner | undefined): StateOwner {
  const ids = [...new Set([was?.fileId, ...(was?.earlierFileIds ?? [])])];
  const earlierFileIds = ids.flatMap((id) => (id && id !== now.fileId ? id : [])).slice(0, MAX_EARLIER_FILES);
  return { ...now, keptUnder, loops: was?.loops, earlierFileIds };
}

/** A new file at a known path is usually an edit. It may also be another workflow that has left state of its own. */
export async function refuseIfMovedOver(owners: StateOwners, now: Description): Promise<void> {
  const moved = (await owners.list()).find((it) => it.fileId && it.fileId === now.fileId && isGone(it));
  if (!moved || !(await owners.hasData(moved.keptUnder))) return;
  const path = shellWord(now.file);
  throw new UsageError(
    [
      `${moved.file} has taken the place of ${now.file}. To go on with the state and memory that it had:`,
      `  perdure state reset ${path} && perdure state move ${shellWord(moved.file)} ${path}`,
      'To go on with those of the file that it replaced:',
      `  perdure state move ${path} ${path}`,
    ].join('\n'),
  );
}

/** Nor is it an edit if the file that was there now lies beside it, as a workflow of another name. */
export async function refuseIfMovedAside(owners: StateOwners, { file, fileId, keptUnder }: StateOwner): Promise<void> {
  const names = (fileId && unlessThrows(() => readdirSync(dirname(file)))) || [];
  const workflows = names.filter((name) => /\.ya?ml$/i.test(name)).map((name) => join(dirname(file), name));
  const moved = workflows.find((path) => getFileId(path) === fileId);
  if (!moved || !(await owners.hasData(keptUnder))) return;
  const path = shellWord(file);
  throw new UsageError(
    [
      `${file} is a new file, and the one that had its name is now ${moved}. To let that keep the state and memory:`,
      `  perdure state move ${path} ${shellWord(moved)}`,
      'To give them to the new file:',
      `  perdure state move ${path} ${path}`,
    ].join('\n'),
  );
}

/** A workflow that was given as text has no file, and is gone only with its folder. */
function isGone({ file }: StateOwner): boolean {
  return !existsSync(/^\(.*\)$/s.test(basename(file)) ? dirname(file) : file);
}

/** Only the file system's word counts as proof. A new copy of a template must not get another's keys and memories. */
export async function findEarlier(
  owners: StateOwners,
  now: Description,
  options: LocateOptions,
): Promise<StateOwner | undefined> {
  const isSame = ({ file, fileId, folderId }: StateOwner): boolean =>
    (fileId !== undefined && fileId === now.fileId) ||
    (folderId !== undefined && folderId === now.folderId && basename(file) === basename(now.file));
  const wasAtItsPath = ({ earlierFileIds = [] }: StateOwner): boolean => earlierFileIds.some((id) => id === now.fileId);
  // Where the folder has gone too, the name alone would match every scratch copy of a project.
  const hasLeftFolder = ({ file }: StateOwner): boolean =>
    basename(file) === basename(now.file) && existsSync(dirname(file));
  const isAlike = (owner: StateOwner): boolean =>
    owner.keeps.some((name) => now.keeps.includes(name)) &&
    (owner.hints.some((hint) => now.hints.includes(hint)) || hasLeftFolder(owner));
  const isCandidate = (owner: StateOwner): boolean =>
    isSame(owner) || wasAtItsPath(owner) || (isAlike(owner) && isGone(owner));
  const found: StateOwner[] = [];
  for (const owner of await owners.list())
    if (isCandidate(owner) && (await owners.hasData(owner.keptUnder))) found.push(owner);
  const [moved, ...others] = found.filter((owner) => isSame(owner) && isGone(owner));
  if (moved && others.length === 0) return moved;
  // Two paths that lead to one file, through a linked folder, each have their own.
  const doubtful = found.filter(({ file }) => now.fileId === undefined || getFileId(file) !== now.fileId);
  if (doubtful.length === 0 || options.mayStartAfresh) return undefined;
  const path = shellWord(now.file);
  throw new UsageError(
    [
      `${now.file} may have been moved or renamed, and starting afresh would repeat what it has done. To go on with the state and memory of its old path:`,
      ...doubtful.slice(0, 5).map(({ file }) => `  perdure state move ${shellWord(file)} ${path}`),
      'If it is a new workflow:',
      `  perdure state reset ${path}`,
    ].join('\n'),
  );
}

export function describe({ file, plan }: Pick<RunSpec, 'file' | 'plan'>, cwd: string): Description {
  const stats = unlessThrows(() => lstatSync(file, { bigint: true }));
  const [fileId, folderId] = [getFileId(file), getFileId(join(dirname(file), '/'))];
  const hints = [
    `in ${dirname(file)}`,
    `in ${getFileId(join(cwd, '/')) ?? cwd}`,
    // A move to another disk keeps these. On another machine that shares the store, every path would seem gone.
    `${hostname()} named ${join(basename(cwd), relative(cwd, file))}`,
    ...(stats ? [`${hostname()} written ${stats.mtimeNs} ${stats.size}`] : []),
  ];
  return { file, keeps: getKeptNames(plan), hints, ...(fileId && { fileId }), ...(folderId && { folderId }) };
}

/** An inode's number is used again, so it proves nothing without a time of birth. */
function getFileId(path: string): string | undefined {
  const stats = unlessThrows(() => lstatSync(path, { bigint: true }));
  return stats?.birthtimeNs ? `${stats.ino}-${stats.birthtimeNs}` : undefined;
}

export function getKeptNames(plan: Plan): string[] {
  const { state = {}, agents } = plan;
  return [
    ...Object.keys(state).map((name) => `value ${name}`),
    ...describeLoops(plan).flatMap(({ id, content }) => [`loop ${id}`, `loop ${content}`]),
    ...Object.values(agents).flatMap(({ id, memory }) => (memory?.persist ? `agent ${id}` : [])),
  ];
}
