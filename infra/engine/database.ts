import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { cp, mkdir, readFile, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { awakeTimeout } from '../os/awake.js';
import { replaceFile, syncFolder, unlessMissing } from '../os/files.js';
import { freePort } from './ports.js';
import { databaseIn, engineEnv, killServer, startServer } from './server.js';
import { ENGINE_NAMESPACE, type EngineFiles, type EngineState, getAddress, writeState } from './state.js';
import { enableAutoVacuum } from './vacuum.js';

const RETENTION_HOURS = 100 * 365 * 24;
const VERSION_FILE = 'server-version';

async function runCli(files: EngineFiles, binary: string, args: string[]): Promise<string> {
  return (
    await promisify(execFile)(binary, args, { env: engineEnv(files), signal: awakeTimeout(60_000), windowsHide: true })
  ).stdout;
}

/** The server's version, not the CLI's, which some builds give as 0.0.0-DEV. */
async function serverVersion(files: EngineFiles, binary: string): Promise<string> {
  const version = /\bserver ([\w.-]+)/i.exec(await runCli(files, binary, ['--version']))?.[1];
  if (!version) throw new Error('that program is not the Temporal CLI');
  return version;
}

/**
 * A temporary server makes the database and lengthens its retention from the default of one day. A running server
 * applies a new retention only after some seconds, and a run that closed in those would be deleted the next day.
 */
async function createDatabase(files: EngineFiles, binary: string, version: string): Promise<void> {
  const draft = `${files.data}.partial`;
  await rm(draft, { recursive: true, force: true });
  await mkdir(draft);
  const server = await startServer(files, binary, draft, await freePort());
  try {
    const target = [`--address=${getAddress(server)}`, `--namespace=${ENGINE_NAMESPACE}`];
    await runCli(files, binary, ['operator', 'namespace', 'update', ...target, `--retention=${RETENTION_HOURS}h`]);
  } finally {
    await killServer(files, server);
  }
  await replaceFile(join(draft, VERSION_FILE), version);
  await rename(draft, files.data);
  await syncFolder(files.folder);
}

/** Makes the database if there is none, and backs it up if another version of the server was the last to open it. */
export async function prepareDatabase(files: EngineFiles, binary: string): Promise<void> {
  const version = await serverVersion(files, binary);
  // The server first tries its port by listening on it for a moment, which can pass for its start.
  const create = (): Promise<void> => createDatabase(files, binary, version);
  await (existsSync(files.data) ? backUpIfChanged(files, version) : create().catch(create));
  // With no room for the copy, the database works as it did, and the next start tries again.
  await enableAutoVacuum(databaseIn(files.data)).catch(() => {});
}

async function backUpIfChanged(files: EngineFiles, version: string): Promise<void> {
  const versionFile = join(files.data, VERSION_FILE);
  const previous = (await unlessMissing(readFile(versionFile, 'utf8')))?.trim() ?? 'unknown';
  if (previous === version) return;
  await cp(files.data, join(files.folder, `backup-${previous}-${Date.now()}`), { recursive: true });
  await replaceFile(versionFile, version);
}

/**
 * The server never closes its database, however it is stopped, and so leaves megabytes of write-ahead log. It does checkpoint
 * the log when it opens the database, so it is started once more for that alone.
 */
export async function shutDown(files: EngineFiles, server: EngineState): Promise<void> {
  writeState(files, { ...server, ready: false });
  await killServer(files, server);
  try {
    await prepareDatabase(files, server.binary);
    await killServer(files, await startServer(files, server.binary, files.data, server.port));
  } catch {
    // The log stays until the next start, and nothing is lost.
  }
}
