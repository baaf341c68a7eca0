// Whether a tool call that another run of the family has finished can be reused.
import { resolve } from 'node:path';
import { LRUCache } from 'lru-cache';
import { hashValues } from '../../infra/records/hash.js';
import { usesWorkspace } from '../../src/catalog/builtins.js';
import type { ToolQuestion, ToolRequest, ToolTarget } from '../../src/protocol/activities.js';
import type { Dependencies, JournalEntry } from '../../src/protocol/journal.js';
import { hashFile } from '../files/hash.js';
import { loadedCode } from '../files/loaded-code.js';
import type { CallScope } from '../runtime/call-scope.js';
import type { RunEnvironment } from '../runtime/services.js';
import { findChangedFile } from './named-files.js';
import { getBuiltin, hasPassage, type ToolWrite } from './path-arguments.js';

/**
 * `reuse`: use its result. `keep`: use it, although someone has changed its file. `redo`: call again, which repeats no
 * side effect. `repeat`: call again and repeat a side effect, which a person has allowed.
 */
type Reuse = 'reuse' | 'keep' | 'redo' | 'repeat' | ToolQuestion;

/** By execution and tools file. A host picks up an edit too, so this is read again every second. */
const versions = new LRUCache<string, Promise<string>>({ max: 500, ttl: 1_000 });

/** A hash of a tools file and the modules of the project that it imports. */
export function getCodeVersion(
  scope: CallScope,
  { folder }: RunEnvironment,
  target: ToolTarget,
): Promise<string> | undefined {
  if (target.source !== 'code') return undefined;
  const id = `${scope.execution} ${target.file}`;
  const version = versions.get(id) ?? readVersion(resolve(folder, target.file));
  versions.set(id, version);
  return version;
}

async function readVersion(file: string): Promise<string> {
  // The list also has the code of a tools file in the other language.
  const isPython = (path: string): boolean => path.endsWith('.py');
  const modules = (await loadedCode([file])).files.filter((module) => isPython(module) === isPython(file));
  const hashes = await Promise.all(modules.map((module) => hashFile(module).catch(() => null)));
  return hashValues(hashes.sort());
}

/** An entry of 0.1 does not say what code made it. */
export function hasNewCode(earlier: Dependencies, code: string | undefined): boolean {
  return earlier.code !== undefined && earlier.code !== code;
}

/** The family's result for a call: one that today's code gave, if there is any. */
export async function findEarlierResult(
  scope: CallScope,
  key: string,
  code: string | undefined,
): Promise<JournalEntry<'tool'> | undefined> {
  let first: JournalEntry<'tool'> | undefined;
  for await (const entry of scope.journal.findInFamily<'tool'>(key)) {
    if (entry.code === code) return entry;
    first ??= entry;
  }
  return first;
}

/** False: whether the result stands depends on nothing but the tool's code, and reusing it touches no file. */
export function dependsOnFiles({ tool }: ToolRequest, { namedFiles, file }: JournalEntry<'tool'>): boolean {
  const builtin = getBuiltin(tool);
  if (namedFiles || file || tool.target.source === 'skill') return true;
  return builtin !== undefined && (Boolean(builtin.local) || usesWorkspace(builtin));
}

export async function decideReuse(
  scope: CallScope,
  runEnv: RunEnvironment,
  request: ToolRequest,
  earlier: JournalEntry<'tool'>,
  { code, write }: { code?: string; write?: ToolWrite },
): Promise<Reuse> {
  const { tool, retry, repeatsChanged } = request;
  const builtin = getBuiltin(tool);
  if (builtin?.local || tool.target.source === 'skill') return 'redo';
  const changedFile = await findChangedFile(scope, runEnv, earlier);
  const askOrDecide = (file: string | undefined): Reuse => {
    if (repeatsChanged === undefined) return { hasChanged: { file } };
    return repeatsChanged ? 'repeat' : 'reuse';
  };

  if (write && changedFile === undefined) {
    const { file, isEdit, placed } = write;
    // An edit that did not fit its file could now fit a passage that it was never meant for.
    if (earlier.status !== 'ok') return isEdit ? 'reuse' : 'redo';
    if ((earlier.file?.path ?? placed.wanted) !== file.path) return 'redo';
    const state = await (isEdit ? file.stateOfEdit(earlier.file) : file.stateOfWrite(earlier.file));
    if (state !== 'changed') return state === 'done' ? 'reuse' : 'redo';
    if (!isEdit) return 'keep';
    return (await hasPassage(file, request.arguments)) ? askOrDecide(file.path) : 'reuse';
  }
  const isNewCode = hasNewCode(earlier, code);
  if (!isNewCode && changedFile === undefined) return 'reuse';
  return retry || earlier.status === 'rejected' ? 'redo' : askOrDecide(isNewCode ? undefined : changedFile);
}
