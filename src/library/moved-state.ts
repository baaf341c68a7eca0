// A file's state and persistent memory follow it when it is moved or renamed.
import { resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { StateOwners } from '../../infra/records/state-owners.js';
import { UsageError } from '../common/errors.js';
import { shellWord } from '../common/shell-word.js';
import { getKeptUnder, type RunSpec } from '../protocol/run.js';
import {
  describe,
  findEarlier,
  getKeptNames,
  refuseIfMovedAside,
  refuseIfMovedOver,
  toOwner,
} from './file-identity.js';
import { type LocateOptions, locateLoops } from './renamed-loops.js';
import type { Session } from './session.js';

type Located = Pick<RunSpec, 'file' | 'plan' | 'keptUnder' | 'movedFrom' | 'rehearsal'>;

/** Adds where the file's state and its loops' keys are kept. Throws a `UsageError` if that is in doubt. */
export async function locateState<T extends Located>(
  session: Session,
  spec: T,
  options: LocateOptions = {},
): Promise<T> {
  if (getKeptNames(spec.plan).length === 0 && !options.settled) return spec;
  const located = spec.keptUnder || spec.movedFrom ? spec : await locateFile(session, spec, options);
  return locateLoops((await session.connect({ isLazy: true })).backend.store, located, options);
}

/** Adds `keptUnder`, if that is not the file's path. */
async function locateFile<T extends Located>(session: Session, spec: T, options: LocateOptions): Promise<T> {
  const now = describe(spec, session.cwd);
  const owners = await openOwners(session);
  const choose = async (): Promise<string> => {
    const atPath = await owners.find(now.file);
    if (atPath && atPath.fileId !== now.fileId && !options.mayStartAfresh) {
      await refuseIfMovedOver(owners, now);
      await refuseIfMovedAside(owners, atPath);
    }
    const owner = atPath ?? (await findEarlier(owners, now, options));
    const keptUnder = owner?.keptUnder ?? (await owners.getFreeName(now.file));
    if (options.isReading || spec.rehearsal) return keptUnder;
    await owners.write(toOwner(now, keptUnder, owner));
    if (owner && owner.file !== now.file)
      options.onWarning?.(`${owner.file} is now ${now.file}, which goes on with its state and memory.`);
    return keptUnder;
  };
  const { keptUnder: known, loops: _, earlierFileIds: __, ...was } = (await owners.find(now.file)) ?? {};
  const isCurrent = known !== undefined && isDeepStrictEqual(was, now);
  const keptUnder = isCurrent ? known : await (options.isReading ? choose() : owners.exclusively(choose));
  return keptUnder === spec.file ? spec : { ...spec, keptUnder };
}

/** Gives `to` what the file at `from` has kept, whether or not that still exists. */
export async function moveState(session: Session, from: string, to: Located): Promise<void> {
  const file = resolve(session.cwd, from);
  const owners = await openOwners(session);
  await owners.exclusively(async () => {
    const getName = async (path: string): Promise<string> =>
      (await owners.find(path))?.keptUnder ?? owners.getFreeName(path);
    const [keptUnder, replaced] = await Promise.all([getName(file), getName(to.file)]);
    const isConfirming = file === to.file && (await owners.find(file)) !== undefined;
    if (!isConfirming && !(await owners.hasData(keptUnder)))
      throw new UsageError(`No state or memory is kept for ${file}. Give the path that the file had when it last ran.`);
    if (replaced !== keptUnder) {
      await refuseIfInUse(session, owners, replaced, to.file);
      await owners.remove(replaced);
    }
    await owners.write(toOwner(describe(to, session.cwd), keptUnder, await owners.read(keptUnder)));
  });
}

async function refuseIfInUse(session: Session, owners: StateOwners, keptUnder: string, file: string): Promise<void> {
  if (await owners.hasData(keptUnder)) {
    const fix = `Give the file a new name, or drop its state: perdure state reset ${shellWord(file)}`;
    throw new UsageError(`${file} has state or memory of its own, which would be lost. ${fix}`);
  }
  const { backend, client } = await session.connect();
  const found = (await client.allSchedules(backend)).find(({ stored }) => getKeptUnder(stored.spec) === keptUnder);
  if (!found) return;
  const fix = `Remove it first, and add it again afterwards: perdure schedule rm ${shellWord(found.schedule.id)}`;
  throw new UsageError(`${file} has a schedule, whose runs would not get the moved state. ${fix}`);
}

async function openOwners(session: Session): Promise<StateOwners> {
  return new StateOwners((await session.connect({ isLazy: true })).backend.store);
}
