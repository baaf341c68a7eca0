// The keys of an `only_new` loop follow it when its id changes: by a new name, or by a step put above an unnamed one.
import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { FileState } from '../../infra/records/file-state.js';
import { hashValues } from '../../infra/records/hash.js';
import { type KeptLoop, StateOwners } from '../../infra/records/state-owners.js';
import type { Store } from '../../infra/store/store.js';
import { UsageError } from '../common/errors.js';
import { shellWord } from '../common/shell-word.js';
import type { Plan } from '../plan/plan.js';
import { allSteps } from '../plan/step-traits.js';
import { getKeptUnder, type RunSpec, type StatePlace } from '../protocol/run.js';

type Located = StatePlace & Pick<RunSpec, 'plan' | 'rehearsal'>;
type Loop = Pick<KeptLoop, 'id' | 'content'>;

export interface LocateOptions {
  /** Nothing is written to the store. */
  isReading?: boolean;
  /** In doubt, the file or the loop is a new one. */
  mayStartAfresh?: boolean;
  /** A person's word on one loop: the id that it had, or none if it is new. Other doubts are left for later. */
  settled?: { id: string; was?: string };
  onWarning?(message: string): void;
}

/** Adds `loopsKeptUnder`. Throws a `UsageError` if a loop with no keys may be one that has left some behind. */
export async function locateLoops<T extends Located>(store: Store, spec: T, options: LocateOptions): Promise<T> {
  const loops = describeLoops(spec.plan);
  const { settled } = options;
  if (settled && !loops.some(({ id }) => id === settled.id))
    throw new UsageError(`${spec.file} has no step "${settled.id}" with only_new.`);
  if (loops.length === 0) return spec;
  const owners = new StateOwners(store);
  const isWriting = !options.isReading && !spec.rehearsal;
  const update = async (): Promise<KeptLoop[]> => {
    const owner = await owners.read(getKeptUnder(spec));
    const withKeys = await new FileState(store, spec).listLoops();
    const kept = assignKeys(spec.file, loops, owner?.loops ?? [], withKeys, options);
    if (owner && isWriting) await owners.write({ ...owner, loops: kept });
    return kept;
  };
  const known = (await owners.read(getKeptUnder(spec)))?.loops?.filter(({ isGone }) => !isGone) ?? [];
  const isCurrent = isDeepStrictEqual(
    known.map(({ id, content }) => ({ id, content })),
    loops,
  );
  const kept = isCurrent && !settled ? known : await (isWriting ? owners.exclusively(update) : update());
  const moved = kept.flatMap(({ id, keptUnder, isGone }) => (isGone || id === keptUnder ? [] : [[id, keptUnder]]));
  return moved.length > 0 ? { ...spec, loopsKeptUnder: Object.fromEntries(moved) } : spec;
}

export function describeLoops({ steps }: Plan): Loop[] {
  return [...allSteps(steps)].flatMap((loop) => {
    if (loop.kind !== 'loop' || !loop.onlyNew) return [];
    const inside = new Set<unknown>(allSteps([loop]));
    const unnamed = JSON.stringify(loop, (_, value) =>
      inside.has(value)
        ? { ...value, id: undefined, name: undefined, identity: undefined, outputNames: undefined }
        : value,
    );
    return { id: loop.id, content: hashValues(unnamed) };
  });
}

/** Gives the file's new `StateOwner.loops`. */
function assignKeys(
  file: string,
  loops: Loop[],
  recorded: KeptLoop[],
  withKeys: string[],
  { settled, mayStartAfresh, onWarning }: LocateOptions,
): KeptLoop[] {
  const unrecorded = withKeys.filter((name) => !recorded.some(({ keptUnder }) => keptUnder === name));
  const earlier: KeptLoop[] = [...recorded, ...unrecorded.map((id) => ({ id, keptUnder: id }))];
  const pairs = pairLoops(loops, earlier);
  const hasKeys = (old?: KeptLoop): boolean => old !== undefined && withKeys.includes(old.keptUnder);
  const getLeft = (): KeptLoop[] => earlier.filter((old) => ![...pairs.values()].includes(old));
  if (settled && hasKeys(pairs.get(settled.id)))
    throw new UsageError(
      `The step "${settled.id}" already has keys of its own. See: perdure state show ${shellWord(file)}`,
    );
  if (settled?.was !== undefined) {
    const old = getLeft().find((it) => it.id === settled.was && hasKeys(it));
    if (!old)
      throw new UsageError(
        `No step "${settled.was}" has left keys behind. Give the name that it had when it last ran.`,
      );
    pairs.set(settled.id, old);
  }

  const orphans = mayStartAfresh ? [] : getLeft().filter(hasKeys);
  const doubtful = orphans.length > 0 ? loops.filter(({ id }) => !pairs.has(id) && id !== settled?.id) : [];
  if (doubtful[0] && !settled) throw getDoubtError(file, doubtful[0], orphans);
  const kept = loops.flatMap((loop) => {
    if (doubtful.includes(loop)) return [];
    const old = pairs.get(loop.id);
    if (old && old.id !== loop.id && hasKeys(old))
      onWarning?.(`The step "${old.id}" is now "${loop.id}", which goes on with its only_new keys.`);
    const isFree = !earlier.some(({ keptUnder }) => keptUnder === loop.id);
    return { ...loop, keptUnder: old?.keptUnder ?? (isFree ? loop.id : `${loop.id}#${randomUUID()}`) };
  });
  return [...kept, ...getLeft().map((old) => (doubtful.length > 0 ? old : { ...old, isGone: true as const }))];
}

/** By id, what each loop was. Content counts before an id, which an unnamed step may have taken over from another. */
function pairLoops(loops: Loop[], earlier: KeptLoop[]): Map<string, KeptLoop> {
  const pairs = new Map<string, KeptLoop>();
  const getStem = ({ id }: Loop): string => id.replace(/[#_]\d+/g, '');
  const contested: KeptLoop[] = [];
  for (const isGone of [undefined, true]) {
    const getOpen = (): [Loop[], KeptLoop[]] => [
      loops.filter(({ id }) => !pairs.has(id)),
      earlier.filter((old) => old.isGone === isGone && ![...pairs.values(), ...contested].includes(old)),
    ];
    const pairBy = (getKey: (loop: Loop) => string | undefined, isSure = (_: Loop): boolean => true): void => {
      const [now, before] = getOpen();
      for (const loop of now.filter(isSure)) {
        const isSame = (other: Loop): boolean => getKey(other) === getKey(loop);
        const [old, another] = before.filter(isSame);
        if (old && !another && now.filter(isSame).length === 1) pairs.set(loop.id, old);
      }
    };
    pairBy(({ id, content }) => `${id} ${content}`);
    pairBy(({ content }) => content);
    // One loop has its content under another name, and one has its name: a copy and an edit, or a rename and a new step.
    for (const [id, old] of pairs) {
      if (getStem({ id }) === getStem(old) || pairs.has(old.id) || !loops.some((it) => it.id === old.id)) continue;
      contested.push(old);
      pairs.delete(id);
    }
    // A numbered id says which loop it is only while none of that name has come or gone.
    const [now, before] = getOpen();
    const without = (some: Loop[], others: Loop[]): Loop[] =>
      some.filter(({ id }) => !others.some((it) => it.id === id));
    const shifted = [...without(now, before), ...without(before, now)].map(getStem);
    pairBy(
      ({ id }) => id,
      (loop) => !shifted.includes(getStem(loop)),
    );
  }
  return pairs;
}

function getDoubtError(file: string, { id }: Loop, orphans: KeptLoop[]): UsageError {
  const [path, step] = [shellWord(file), shellWord(id)];
  return new UsageError(
    [
      `The step "${id}" may have been renamed or moved, and its only_new would repeat what it has done. To go on with the keys of its old name:`,
      ...orphans.slice(0, 5).map((old) => `  perdure state rename ${path} ${shellWord(old.id)} ${step}`),
      'If it is a new step:',
      `  perdure state add ${path} ${step}`,
    ].join('\n'),
  );
}
