import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { openStorage } from '../../../infra/backend.js';
import { eventually } from '../../support/operating.js';
import { answering, payTool, steps } from '../../support/payments.js';
import { hang, httpError, project } from '../../support/project.js';

const ASK = '{name: ask, action: Go}';
const PAY_ALL = '{loop: {over: [a, b, c]}, steps: [{name: pay, tool: pay, arguments: {id: "{{item}}"}}]}';

/** A run that failed before it paid anything. */
async function failedBeforePaying(tools = payTool()) {
  const t = await project();
  t.write('tools.mjs', tools);
  t.script((_, number) => (number === 1 ? httpError(400) : 'ok'));
  expect(await t.run(steps(ASK, PAY_ALL))).toMatchObject({ status: 'failed' });
  return { t, perdure: await t.library() };
}

describe('a run and its reruns', () => {
  test('share what any of them has finished, even once it is removed, until the last goes', {
    tags: ['long'],
  }, async () => {
    const { t, perdure } = await failedBeforePaying();
    const first = await perdure.rerun(t.id);
    await perdure.remove(first.id);
    const second = await perdure.rerun(t.id);
    expect([second.status, (await perdure.resume(t.id)).status]).toEqual(['completed', 'completed']);
    expect([t.lines('paid.txt'), t.calls.length]).toEqual([['a', 'b', 'c'], 2]);

    await Promise.all([t.id, second.id].map((id) => perdure.remove(id)));
    expect(await (await openStorage(t.env)).store.list('')).toEqual(['key-check']);
  });

  test('make each side effect once when they work at the same time', async () => {
    const { t, perdure } = await failedBeforePaying();
    const runs = await Promise.all([perdure.rerun(t.id), perdure.rerun(t.id), perdure.rerun(t.id)]);
    // One that met a call in flight has asked, and takes that call's result however the question is answered.
    for (const { id } of runs) {
      expect(await perdure.resume(id, answering(true))).toMatchObject({ status: 'completed' });
    }
    expect(t.lines('paid.txt')).toEqual(['a', 'b', 'c']);
  });

  test("ask before the first run makes, with other arguments, a rerun's side effect", async () => {
    const t = await project();
    t.write('tools.mjs', payTool({ result: "id === 'old' && log('paid.txt', null.x)" }));
    await t.run(steps('{name: pay, tool: pay, arguments: {id: old}}'));
    const perdure = await t.library();
    t.write('flow.yaml', steps('{name: pay, tool: pay, arguments: {id: new}}'));
    const rerun = await perdure.rerun(t.id, answering(true));
    const { approvals } = await perdure.resume(t.id);
    expect(approvals).toMatchObject([{ description: `The run ${rerun.id} already called pay. Call it again?` }]);
    expect(t.lines('paid.txt')).toEqual(['old', 'new']);
  });

  test('take the answer of the run that was named, where several have one', async () => {
    const t = await project();
    await t.run(steps(ASK));
    const perdure = await t.library();
    const forced = await perdure.rerun(t.id, { from: 'ask' });
    const outputs = [await perdure.rerun(t.id), await perdure.rerun(forced.id)].map(({ output }) => output);
    expect(outputs).toEqual(['answer 1', 'answer 2']);
  });
});

test('a run that is being worked on is not rerun', async () => {
  const t = await project();
  t.script(hang);
  t.launch(steps(ASK));
  await t.model.until((calls) => calls.length);
  expect((await t.cli(['rerun', t.id], { code: 2 })).stderr).toContain('A worker is working on');
});

test('a run is not removed while a rerun of it is starting', async () => {
  const t = await project();
  const hold = `import { existsSync } from 'node:fs';
while (existsSync(new URL('hold', import.meta.url))) await new Promise((done) => setTimeout(done, 20, log('loading', '.')));`;
  t.write('tools.mjs', payTool({ more: hold }));
  await t.run(steps(ASK, PAY_ALL));
  const perdure = await t.library();
  t.write('hold', '');
  const rerun = perdure.rerun(t.id);
  await eventually(() => existsSync(t.path('loading'))).toBe(true);
  await expect(perdure.remove(t.id)).rejects.toThrow(/A rerun of .* is starting/);
  rmSync(t.path('hold'));
  expect(await rerun).toMatchObject({ status: 'completed' });
  await perdure.remove(t.id);
  expect([t.lines('paid.txt'), t.calls.length]).toEqual([['a', 'b', 'c'], 1]);
});

test('after a change of the tools file, a repeatable tool runs again with its key, and another is asked about once', {
  tags: ['long'],
}, async () => {
  const t = await project();
  const rate = `import { value } from './rate.mjs';
export const rate = { idempotent: true, execute: (_, { idempotencyKey }) => (log('keys.txt', idempotencyKey), value) };`;
  t.write('tools.mjs', payTool({ more: rate }));
  t.write('rate.mjs', "export const value = 'old';");
  await t.run(steps(PAY_ALL.replace(']}, steps', '], parallel: true}, steps'), '{tool: rate}'));
  const perdure = await t.library();

  t.write('rate.mjs', "export const value = 'new';");
  const denying = answering(false);
  const kept = await perdure.rerun(t.id, denying);
  expect(denying.asked).toEqual([expect.stringContaining('The tools file has changed since pay was called')]);
  expect([kept.output, t.lines('paid.txt').length, new Set(t.lines('keys.txt')).size]).toEqual(['new', 3, 1]);
  expect(await perdure.rerun(t.id)).toMatchObject({ status: 'completed', output: 'new' });

  t.write('rate.mjs', "export const value = 'newer';");
  const approving = answering(true);
  await perdure.rerun(t.id, approving);
  expect([approving.asked.length, t.lines('paid.txt').length]).toEqual([1, 6]);
});

test("a step's callback has each result once, unless it failed or a person wants it again", async () => {
  const t = await project();
  const save = (refused) => `export function save({ output }) {
  if (output === '${refused}') throw new Error('refused');
  log('saved.txt', output);
}`;
  t.write('tools.mjs', payTool({ more: save('b') }));
  t.script((call) => call.user.match(/Say (\w)/)[1]);
  await t.run(steps('{loop: {over: [a, b]}, steps: [{action: "Say {{item}}", callback: save}]}'));
  const perdure = await t.library();

  t.write('tools.mjs', payTool({ more: save('none') }));
  const denying = answering(false);
  await perdure.rerun(t.id, denying);
  expect(denying.asked).toEqual([expect.stringContaining('The tools file has changed since save was called')]);
  expect(t.lines('saved.txt')).toEqual(['a', 'b']);
  await perdure.rerun(t.id);
  expect(t.lines('saved.txt')).toEqual(['a', 'b']);
  t.write('tools.mjs', payTool({ more: save('still none') }));
  await perdure.rerun(t.id, { repeatEffects: true });
  expect(t.lines('saved.txt')).toEqual(['a', 'b', 'a', 'b']);
});

test('of two reruns that retry a failed callback at once, one calls it', async () => {
  const t = await project();
  const save = `import { existsSync } from 'node:fs';
const isHeld = () => existsSync(new URL('hold', import.meta.url));
export async function save({ output }) {
  if (!isHeld()) throw new Error('refused');
  log('saved.txt', output);
  while (isHeld()) await new Promise((done) => setTimeout(done, 20));
}`;
  t.write('tools.mjs', payTool({ more: save }));
  await t.run(steps('{action: Go, callback: save}'));
  const perdure = await t.library();

  t.write('hold', '');
  const reruns = [perdure.rerun(t.id), perdure.rerun(t.id)];
  const loser = await Promise.race(reruns);
  expect(loser.notices).toEqual([expect.stringContaining('another run of its family has begun it')]);
  await eventually(() => existsSync(t.path('saved.txt'))).toBe(true);
  rmSync(t.path('hold'));
  await Promise.all(reruns);
  expect((await perdure.rerun(loser.id)).notices).toEqual([]);
  expect(t.lines('saved.txt')).toHaveLength(1);
});

test('a project that was moved is resumed and rerun where it is, and its old folder stays gone', async () => {
  const t = await project();
  t.write('flows/flow.yaml', steps('{approve: {description: Go on?}}', '{action: Go, output_file: out/a.md}'));
  await (await t.library()).run('flows/flow.yaml', { id: t.id });
  const [moved, elsewhere] = [`${t.dir}-moved`, `${t.dir}-elsewhere`];
  renameSync(t.dir, moved);
  mkdirSync(elsewhere);

  await expect((await t.library({ cwd: elsewhere })).resume(t.id)).rejects.toThrow(
    /give this command in its new folder/,
  );
  expect(await (await t.library({ cwd: moved })).resume(t.id, answering(true))).toMatchObject({ status: 'completed' });
  expect(existsSync(`${moved}/out/a.md`)).toBe(true);

  renameSync(moved, `${elsewhere}/project`);
  rmSync(`${elsewhere}/project/out`, { recursive: true });
  await (await t.library({ cwd: `${elsewhere}/project/flows` })).rerun(t.id);
  expect([t.dir, moved, `${elsewhere}/project/out/a.md`].map(existsSync)).toEqual([false, false, true]);
  expect(t.calls).toHaveLength(1);
});
