// Perdure cannot see what a command or a user's tool reads and writes. It watches the files that the arguments name.
import { existsSync } from 'node:fs';
import { rm, stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { isJsonObject, type Json, type JsonObject } from '../../src/common/json.js';
import type { ToolRequest } from '../../src/protocol/activities.js';
import type { Dependencies, NamedFile } from '../../src/protocol/journal.js';
import { isInside } from '../files/confine.js';
import { resolveReadable } from '../files/guard.js';
import { resolveReadPath } from '../files/output-paths.js';
import { TrackedFile } from '../files/tracked-file.js';
import type { CallScope } from '../runtime/call-scope.js';
import type { RunEnvironment } from '../runtime/services.js';

const MAX_FILES = 20;
/** A longer text is content, and neither a path nor a command. */
const MAX_TEXT_LENGTH = 20_000;
const MAX_PATH_LENGTH = 300;
const WORD = /[^\s"'`=:;,|&<>()[\]{}]+/g;
const EXTENSION = /[^.]\.[a-z][a-z0-9]{0,7}$/i;

function textsIn(value: Json): string[] {
  if (typeof value === 'string') return value.length <= MAX_TEXT_LENGTH ? [value] : [];
  return Array.isArray(value) || isJsonObject(value) ? Object.values(value).flatMap(textsIn) : [];
}

function pathsIn(args: Json, workspace: string): string[] {
  const words = textsIn(args).flatMap((text) => [text, ...(text.match(WORD) ?? [])]);
  const isPath = (word: string): boolean =>
    word.length <= MAX_PATH_LENGTH &&
    EXTENSION.test(word) &&
    !/[\n\0]/.test(word) &&
    isInside(workspace, resolve(workspace, word));
  return [...new Set(words.filter(isPath))].slice(0, MAX_FILES);
}

/** The hash is null also for a file that no tool may read. */
async function inspect(
  file: TrackedFile,
  runEnv: RunEnvironment,
): Promise<{ hash: string | null; modifiedAt?: number }> {
  try {
    if (!existsSync(file.location)) return { hash: null };
    await resolveReadable(file.path, runEnv);
    return { modifiedAt: (await stat(file.location)).mtimeMs, hash: await file.hash() };
  } catch {
    return { hash: null };
  }
}

/** Call it before the tool runs, and call the returned function afterwards. */
export async function watchNamedFiles(
  scope: CallScope,
  runEnv: RunEnvironment,
  args: Json,
): Promise<() => Promise<Dependencies['namedFiles']>> {
  const files = pathsIn(args, runEnv.workspace).map((path) => new TrackedFile(scope, runEnv, path));
  const earlier = await Promise.all(files.map((file) => inspect(file, runEnv)));
  const getChange = async (file: TrackedFile, index: number): Promise<NamedFile & { file: TrackedFile }> => {
    const { hash: before = null, modifiedAt } = earlier[index] ?? {};
    const later = await inspect(file, runEnv);
    const isRewritten = (before === later.hash && modifiedAt !== later.modifiedAt) || undefined;
    return { file, before, after: later.hash, isRewritten };
  };
  return async () => {
    const all = await Promise.all(files.map(getChange));
    const changes = all.filter(({ before, after }) => before !== null || after !== null);
    const changed = changes.filter(({ before, after }) => before !== after);
    await Promise.all(changed.map(({ file, ...change }) => file.record(change, { isOpaque: true })));
    return changes.length ? Object.fromEntries(changes.map(({ file, ...change }) => [file.path, change])) : undefined;
  };
}

/** The files that a call wrote, if there are any. */
export function getChangedFiles({ namedFiles = {} }: Dependencies): string[] | undefined {
  const changed = Object.entries(namedFiles).filter(
    ([, { before, after, isRewritten }]) => after !== null && (after !== before || isRewritten),
  );
  return changed.length ? changed.map(([path]) => path) : undefined;
}

/** A file that a relative's call read and that has changed, or that it changed and that lacks the change. */
export async function findChangedFile(
  scope: CallScope,
  runEnv: RunEnvironment,
  { namedFiles = {} }: Dependencies,
): Promise<string | undefined> {
  for (const [path, change] of Object.entries(namedFiles)) {
    const file = new TrackedFile(scope, runEnv, path);
    if (await file.awaitsRemoval(change)) continue;
    const state = await file.stateOfEdit(change);
    // A later edit to the call's own output is the user's, and is no reason to call again.
    const wasOnlyRead = change.before === change.after && !change.isRewritten;
    if (state === 'outstanding' || (state === 'changed' && wasOnlyRead)) return path;
  }
  return undefined;
}

/** For a relative's call that is reused: removes again the files that it removed, if this run has rewritten them. */
export async function repeatRemovals(
  scope: CallScope,
  runEnv: RunEnvironment,
  { namedFiles = {} }: Dependencies,
): Promise<void> {
  for (const [path, change] of Object.entries(namedFiles).filter(([, { after }]) => after === null)) {
    const file = new TrackedFile(scope, runEnv, path);
    if (await file.awaitsRemoval(change)) await rm(file.location, { force: true });
    if (!existsSync(file.location)) await file.record(change, { isOpaque: true });
  }
}

/**
 * The arguments, with the path that the item or the trial wrote to in place of each one that it asked for. In a command
 * that is any word. Elsewhere it is a whole value, since a longer text is content.
 */
export async function resolveNamedFiles(
  scope: CallScope,
  { workspace, spec }: RunEnvironment,
  { arguments: args, writer }: ToolRequest,
  isCommand: boolean,
): Promise<JsonObject> {
  if (!writer && spec.limit === undefined) return args;
  const paths = new Map<string, string>();
  for (const path of pathsIn(args, workspace)) {
    const placed = await resolveReadPath(scope, path, writer);
    if (placed !== path) paths.set(path, placed);
  }
  const placeText = (text: string): string => paths.get(text) ?? text;
  const place = (value: Json): Json => {
    if (typeof value === 'string') return isCommand ? value.replace(WORD, placeText) : placeText(value);
    if (Array.isArray(value)) return value.map(place);
    if (!isJsonObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, place(inner)]));
  };
  return paths.size ? (place(args) as JsonObject) : args;
}
