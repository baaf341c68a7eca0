import { randomBytes, randomUUID } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openBackend } from '../../../infra/backend.js';
import { ensureBinary } from '../../../infra/engine/binary.js';
import { engineStatus, startEngine, stopEngine } from '../../../infra/engine/index.js';
import { isProvablyDead, isRunning } from '../../../infra/os/process.js';
import { eventually, filesUnder, inAnotherProcess } from '../../support/processes.js';
import { scratch } from '../../support/scratch.js';

const YEAR_SECONDS = 365 * 24 * 3600;

function newEnv(more = {}) {
  const { PATH, PERDURE_TEMPORAL_BIN } = process.env;
  return { PATH, PERDURE_TEMPORAL_BIN, PERDURE_HOME: join(scratch(), 'my home'), ...more };
}

async function open(env, onProgress?) {
  const backend = await openBackend({ env, onProgress });
  onTestFinished(backend.close);
  return backend;
}

const stateFile = (env) => join(env.PERDURE_HOME, 'engine/state.json');
const stateOf = (env) => JSON.parse(readFileSync(stateFile(env), 'utf8'));

function script(folder: string, name: string, body: string) {
  writeFileSync(join(folder, name), `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  return join(folder, name);
}

test('two first commands share an engine, which keeps runs through a kill, a stop and an upgrade', async () => {
  const env = newEnv();
  expect(await engineStatus(env)).toMatchObject({ running: false });
  expect([await stopEngine(env), existsSync(env.PERDURE_HOME)]).toEqual([false, false]);

  const [first, second] = await Promise.all([open(env), open(env)]);
  const before = await engineStatus(env);
  expect(before).toMatchObject({ running: true, users: 2, address: first.connectionOptions.address });
  expect(second).toMatchObject({ embedded: true, connectionOptions: { address: before.address } });
  const { config } = await first.client.workflowService.describeNamespace({ namespace: first.namespace });
  expect(Number(config?.workflowExecutionRetentionTtl?.seconds)).toBeGreaterThan(10 * YEAR_SECONDS);

  const run = await first.client.workflow.start('flow', { workflowId: 'r', taskQueue: 'q', memo: { m: 'SECRET' } });
  const outcome = run.result().catch((error) => error.message);
  await run.describe();
  process.kill(before.pid, 'SIGKILL');
  await run.terminate('over');
  expect(await outcome).toMatch(/over/);
  const after = await engineStatus(env);
  expect(after).toMatchObject({ running: true, address: before.address });
  expect(after.pid).not.toBe(before.pid);

  const input = { payloads: [{ data: randomBytes(400_000) }] };
  const workflowExecution = { workflowId: 'large' };
  const { workflowService: service } = first.client;
  const large = { namespace: first.namespace, ...workflowExecution, workflowExecution, requestId: randomUUID() };
  await service.startWorkflowExecution({ ...large, workflowType: { name: 'flow' }, taskQueue: { name: 'q' }, input });
  await service.terminateWorkflowExecution(large);
  await service.deleteWorkflowExecution(large);
  await eventually(() => expect(first.client.workflow.getHandle('large').describe()).rejects.toThrow('not found'));

  await Promise.all([first.close(), second.close()]);
  expect(await stopEngine(env)).toBe(true);
  expect(await engineStatus(env)).toMatchObject({ running: false, users: 0 });
  const data = join(env.PERDURE_HOME, 'engine/data');
  // SQLite's header counts the pages that are free and still in the file.
  expect(readFileSync(join(data, 'temporal.db')).readUInt32BE(36)).toBe(0);
  expect(statSync(join(data, 'temporal.db-wal')).size).toBeLessThan(500_000);
  for (const file of filesUnder(env.PERDURE_HOME)) expect(readFileSync(file).includes('SECRET')).toBe(false);

  const backups = () => readdirSync(join(data, '..')).filter((name) => name.startsWith('backup-'));
  expect(backups()).toEqual([]);
  writeFileSync(join(data, 'server-version'), '1.0.0');
  const upgraded = await open(env);
  expect((await upgraded.client.workflow.getHandle('r').describe()).memo).toEqual({ m: 'SECRET' });
  expect(backups()).toEqual([expect.stringContaining('1.0.0')]);
  expect(readdirSync(join(data, '..', backups()[0]))).toEqual(
    expect.arrayContaining(['temporal.db', 'temporal.db-wal']),
  );
});

test('the engine outlives a killed command, and then stops for being idle', { tags: ['long'] }, async () => {
  const env = newEnv({ PERDURE_ENGINE_IDLE_SECONDS: '3', PERDURE_TEMPORAL_BIN: await ensureBinary(process.env) });
  const command = inAnotherProcess(
    `console.log(await (await (await load('infra/engine/lease.ts')).leaseEngine(process.env)).address)`,
    { ...env, OPENAI_API_KEY: 'sk-SECRET' },
  );
  const address = await command.nextLine();
  const { pid, keeper } = stateOf(env);
  if (process.platform === 'linux') expect(readFileSync(`/proc/${pid}/environ`, 'utf8')).not.toContain('SECRET');
  await command.kill();
  expect(await engineStatus(env)).toMatchObject({ running: true, address, users: 0 });
  await eventually(async () => expect(isProvablyDead(keeper)).toBe(true));
  expect(await engineStatus(env)).toMatchObject({ running: false });
});

test('a server that lost its keeper gets another, which ends it when the home is deleted', async () => {
  const env = newEnv();
  const { pid } = await startEngine(env);
  const { keeper } = stateOf(env);
  process.kill(Number.parseInt(keeper, 10), 'SIGKILL');
  await eventually(async () => expect(isProvablyDead(keeper)).toBe(true));
  await open(env);
  expect(await engineStatus(env)).toMatchObject({ pid });

  const state = stateOf(env);
  writeFileSync(stateFile(env), JSON.stringify({ ...state, pid: process.pid }));
  expect(await engineStatus(env)).toMatchObject({ running: false });
  expect(await stopEngine(env)).toBe(false);
  rmSync(env.PERDURE_HOME, { recursive: true });
  await eventually(() => expect(isRunning(pid, 'start-dev')).toBe(false));
  await eventually(async () => expect(isProvablyDead(state.keeper)).toBe(true));
  expect(existsSync(env.PERDURE_HOME)).toBe(false);
});

test.each([
  ['is missing', undefined, /PERDURE_TEMPORAL_BIN is .* not a program/],
  ['is something else', 'echo hello', /not the Temporal CLI/],
  ['fails', '[ "$1" = --version ] && echo "Server 1.31.0" && exit; echo "disk on fire"; exit 1', /disk on fire/],
])('says so when the program %s', async (_, body, message) => {
  const env = newEnv({ PERDURE_TEMPORAL_BIN: body ? script(scratch(), 'temporal', body) : join(scratch(), 'none') });
  await expect(open(env)).rejects.toMatchObject({ name: 'UsageError', message: expect.stringMatching(message) });
  expect(await engineStatus(env)).toMatchObject({ running: false, users: 0 });
});

test('makes its database at a second try, if the server did not answer the first', { tags: ['long'] }, async () => {
  const folder = scratch();
  const body = `[ "$1" = operator ] && /bin/mkdir "${folder}/refused" && exit 1\nexec "${await ensureBinary(process.env)}" "$@"`;
  const env = newEnv({ PERDURE_TEMPORAL_BIN: script(folder, 'temporal', body) });
  await startEngine(env);
  expect([existsSync(join(folder, 'refused')), await stopEngine(env)]).toEqual([true, true]);
});

test('installs once, and not at all after a failure or with a program on PATH', async () => {
  const [bin, home] = [scratch(), scratch()];
  symlinkSync('/bin/mkdir', join(bin, 'mkdir'));
  symlinkSync('/bin/cp', join(bin, 'cp'));
  const body = `
    const { ensureBinary } = await load('infra/engine/binary.ts');
    const ensure = () => ensureBinary(process.env).catch((error) => error.name + ': ' + error.message);
    console.log('loaded');
    process.stdin.on('data', async () => console.log(JSON.stringify(await Promise.all([ensure(), ensure()]))));`;
  const command = inAnotherProcess(body, { PATH: bin, HOME: home });
  await command.nextLine();
  async function ensureTwice() {
    command.child.stdin.write('go');
    return JSON.parse(await command.nextLine());
  }

  script(bin, 'micromamba', 'echo "no network" >&2; exit 1');
  expect((await ensureTwice())[0]).toMatch(/^UsageError: Cannot install .*no network.*PERDURE_TEMPORAL_BIN/);
  expect(filesUnder(home)).toEqual([]);

  const onPath = script(bin, 'temporal', '');
  expect(await ensureTwice()).toEqual([onPath, onPath]);
  rmSync(onPath);

  script(bin, 'micromamba', `echo "$@" >> "${bin}/calls"; mkdir -p "$5/bin"; cp "$0" "$5/bin/temporal"`);
  const installed = await ensureTwice();
  expect([installed[0]]).toEqual(filesUnder(home));
  expect(readFileSync(join(bin, 'calls'), 'utf8')).toMatch(/^create .* temporalio-cli=[\d.]+\n$/);
  script(bin, 'temporal', '');
  expect(await ensureTwice()).toEqual(installed);
});
