// The check of a workspace that follows a sandboxed command or a coding agent. It is noted in the home first, so that
// another process makes it if this one is killed.
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, rm, stat, utimes } from 'node:fs/promises';
import { join } from 'node:path';
import { getErrorMessage, UsageError } from '../../src/common/errors.js';
import { getHome, inHome } from '../config/settings.js';
import { replaceFile, unlessMissing } from './files.js';

export interface PendingCheck {
  workspace: string;
  cwd: string;
  protectedFiles: string[];
  /** The guarded paths that existed when the command began. */
  before: string[];
  startedAt: number;
}

const FOLDER = 'pending-checks';
/** A note's time says until when its command was running, to within this. */
const TOUCH_EVERY_MS = 10_000;

/** Gives the function to call once the check is made. */
export function recordCheck(check: PendingCheck): Promise<() => Promise<void>> {
  return inHome(process.env, async (home) => {
    const { processIdentity } = await import('./process.js');
    const file = join(home, FOLDER, `${randomUUID()}.json`);
    await mkdir(join(home, FOLDER), { recursive: true });
    await replaceFile(file, JSON.stringify({ ...check, holder: processIdentity() }));
    const touching = setInterval(() => utimes(file, new Date(), new Date()).catch(() => {}), TOUCH_EVERY_MS).unref();
    return () => {
      clearInterval(touching);
      return rm(file, { force: true });
    };
  });
}

/** Makes the checks that dead processes have left. Call it before a `.env` or a tools file is loaded. */
export async function finishChecks(
  quarantine: (check: PendingCheck, endedAt: number) => Promise<string[]>,
  onWarning = (message: string): void => process.emitWarning(message),
): Promise<void> {
  const folder = join(getHome(process.env), FOLDER);
  for (const name of existsSync(folder) ? await readdir(folder) : []) {
    const text = name.endsWith('.json') && (await unlessMissing(readFile(join(folder, name), 'utf8')));
    if (!text) continue;
    const { holder, ...check } = JSON.parse(text) as PendingCheck & { holder: string };
    // One of an earlier boot is unknown. If it lives after all, it still makes its own check.
    if ((await import('./process.js')).checkLiveness(holder) === 'alive') continue;
    const checking = stat(join(folder, name)).then(({ mtimeMs }) => quarantine(check, mtimeMs + TOUCH_EVERY_MS));
    const refused = await unlessMissing(checking).catch((error: unknown) => {
      const problem = `Cannot check ${check.workspace} after a command that was cut off (${getErrorMessage(error)}).`;
      throw new UsageError(
        `${problem} Remove any new .env, workflow or code there that is not yours, and then delete ${join(folder, name)}.`,
      );
    });
    await rm(join(folder, name), { force: true });
    if (!refused?.length) continue;
    const cause = 'A sandboxed command or a coding agent was cut off, and may have created files that a run would load';
    onWarning(`${cause}. These were renamed to NAME.refused-TIME: ${refused.join(', ')}.`);
  }
}
