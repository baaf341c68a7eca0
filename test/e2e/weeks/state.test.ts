import { renameSync, rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { desk } from '../../support/desk.js';
import { agents, by, httpError } from '../../support/project.js';

async function monitor(steps: string, head = '') {
  const t = await desk();
  t.write('flow.yaml', `${agents('a', 'b')}${head}steps:\n${steps}`);
  const night = (ids: string, options = {}) =>
    t.perdure.run('flow.yaml', { variables: { feed: [...ids].map((id) => ({ id })), ids }, ...options });
  return { ...t, night, state: () => t.perdure.state.get('flow.yaml') };
}
const each = (work: string, more = '') =>
  `  - {name: each, ${work}, loop: {over: feed, only_new: "{{item.id}}"${more}}}\n`;
const POST = 'tool: post, arguments: {text: "{{item.id}}"}';
const SUMMARISE = `${each('agent: a, action: "{{item.id}} after {{state.last}}"')}  - set_state: {last: "{{ids}}"}
  - {agent: b, action: "Digest to {{state.last}}"}\n`;

test('later runs take what is new, and a rerun starts from the state that its family began with', async () => {
  const t = await monitor(SUMMARISE, 'state: {last: none}\n');
  const prompts = () => t.calls.splice(0).map(({ user }) => user.split('\n')[0]);
  const monday = await t.night('pqp');
  expect(prompts()).toEqual(['p after none', 'q after none', 'Digest to pqp']);
  await t.night('rpq');
  expect(prompts()).toEqual(['r after pqp', 'Digest to rpq']);
  expect(await t.perdure.rerun(monday.id)).toMatchObject({ status: 'completed', reused: { calls: 3 } });
  expect([prompts(), await t.state()]).toEqual([[], { values: { last: 'rpq' }, seen: { each: 3 } }]);

  await expect(t.perdure.state.set('flow.yaml', { lost: 1 })).rejects.toThrow('Its names are: last');
  await t.perdure.state.reset('flow.yaml');
  expect(await t.state()).toEqual({ values: { last: 'none' }, seen: {} });
});

test('a failed run, a trial and a rehearsal change nothing, and the failed run does once it completes', async () => {
  const t = await monitor(SUMMARISE, 'state: {last: none}\n');
  t.script((call) => (by('b')(call) ? httpError(400) : 'ok'));
  const failed = await t.night('p');
  t.script(() => 'ok');
  for (const options of [{ limit: 1 }, { rehearse: true }])
    expect((await t.night('pq', options)).status).toBe('completed');
  expect([failed.status, await t.state()]).toEqual(['failed', { values: { last: 'none' }, seen: {} }]);
  await t.perdure.resume(failed.id);
  expect(await t.state()).toEqual({ values: { last: 'p' }, seen: { each: 1 } });
});

test('a run does not overwrite what was changed while it waited', async () => {
  const t = await monitor('  - set_state: {last: "{{ids}}"}\n  - approve: Go on?\n');
  const { id } = await t.night('p');
  await t.perdure.state.set('flow.yaml', { last: 'by hand' });
  await t.perdure.approve(id);
  expect((await t.perdure.resume(id)).error).toMatchObject({
    kind: 'data',
    message: expect.stringContaining('by hand'),
  });
  expect((await t.state()).values).toEqual({ last: 'by hand' });
});

test('an item is seen from its side effect on, and a resumed run leaves out what another has handled', async () => {
  const t = await monitor(each(POST));
  t.write('fail-post-q', '');
  const failed = await t.night('pqr');
  expect([failed.status, (await t.state()).seen]).toEqual(['failed', { each: 1 }]);
  rmSync(t.path('fail-post-q'));
  await t.night('pq');
  expect((await t.perdure.resume(failed.id)).notices).toEqual([
    expect.stringMatching(/^each, row 2 \(.+\): another run/),
  ]);
  expect([t.log(), (await t.state()).seen]).toEqual([['post p', 'post q', 'post r'], { each: 3 }]);
});

test('a skipped item comes again, and so do the items and the cursor of a try that failed', async () => {
  const t = await monitor(`${each(`${POST}, skip_on_failure: true`)}  - try:
    ${each('agent: a, action: "{{item.id}}"').replace('each', 'inner')}      - set_state: {last: "{{ids}}"}
      - tool: charge
    catch: []\n`);
  for (const name of ['fail-post-q', 'fail-charge-']) t.write(name, '');
  expect((await t.night('pq')).status).toBe('completed');
  expect(await t.state()).toEqual({ values: { last: null }, seen: { each: 1 } });
  for (const name of ['fail-post-q', 'fail-charge-']) rmSync(t.path(name));
  await t.night('pq');
  expect([t.log(), await t.state()]).toEqual([
    ['post p', 'post q', 'charge'],
    { values: { last: 'pq' }, seen: { each: 2, inner: 2 } },
  ]);
});

test('a failed item that the cursor has passed is taken by the next runs, three times at most', async () => {
  const t = await monitor(`${each(`${POST}, skip_on_failure: true`)}  - set_state: {last: "{{ids}}"}\n`);
  for (const id of 'qr') t.write(`fail-post-${id}`, '');
  expect((await t.night('pqr')).notices.at(-1)).toContain('takes 2 unfinished items again');
  rmSync(t.path('fail-post-q'));
  const second = await t.night('s');
  expect(t.log()).toEqual(['post p', 'post q', 'post s']);
  expect((await t.night('')).notices.at(-1)).toMatch(/failed in 3 runs.*"r"/);
  expect((await t.state()).givenUp).toEqual([{ step: 'each', item: { id: 'r' } }]);
  expect((await t.perdure.rerun(second.id, { allow: ['post'] })).output).toBe(second.output);
  expect(t.log()).toHaveLength(3);
});

test('a key under two outer items is taken once, and an item whose outage was caught comes again', async () => {
  const work = 'try: [{agent: a, action: "{{item.id}}", max_retries: 0}], catch: []';
  const t = await monitor(`  - loop: {over: [x, y], parallel: true}\n    steps:\n    ${each(work)}`);
  t.script(({ user }) => (user.startsWith('q') ? httpError(500) : 'ok'));
  await t.night('pq');
  expect([t.calls.map(({ user }) => user[0]).sort(), (await t.state()).seen]).toEqual([['p', 'q'], { each: 1 }]);
});

test('in a rerun, a key stays with the outer item that took it', async () => {
  const feeds = (over: string) => `steps:\n  - loop: {over: ${over}, var_name: source}\n    steps:
      - {name: each, ${POST}, loop: {over: source, only_new: "{{item.id}}"}}\n`;
  const t = await desk();
  await t.run(feeds('[[], [{id: p}]]'));
  t.write('flow.yaml', feeds('[[{id: p}, {id: q}], [{id: p}]]'));
  expect([(await t.perdure.rerun(t.id)).status, t.log()]).toEqual(['completed', ['post p', 'post q']]);
});

test('an item whose side effects were undone is new again', async () => {
  const booking =
    '{name: room, tool: book, arguments: {what: "{{item.id}}"}, undo: [{tool: unbook, arguments: {id: x}}]}';
  const t = await monitor(each(`skip_on_failure: true, try: [${booking}, {tool: charge}]`));
  t.write('fail-charge-', '');
  await t.night('p');
  expect([t.log(), (await t.state()).seen.each ?? 0]).toEqual([['book p', 'unbook x'], 0]);
});

test('a later round leaves out an item that had its side effect in a try that failed', async () => {
  const t = await monitor(
    `  - repeat: 2\n    steps:\n    - catch: []\n      try:\n    ${each(POST)}      - fail: No\n`,
  );
  const run = await t.night('pq');
  expect([run.status, t.log()]).toEqual(['completed', ['post p', 'post q']]);
  expect([(await t.perdure.rerun(run.id)).status, t.log()]).toEqual(['completed', ['post p', 'post q']]);
});

const UNDO = 'undo: [{tool: unbook, arguments: {id: "{{item.id}}"}}]';
const BOOK = 'tool: book, arguments: {what: "{{item.id}}"}';

test('an undone item is new again beside items that stand, and one that was not undone stays seen', async () => {
  const t = await monitor(`  - try:
    ${each(`skip_on_failure: true, try: [{${BOOK}, ${UNDO}}, {${POST}}]`)}`);
  t.write('fail-post-q', '');
  await t.night('pq');
  expect([t.log(), (await t.state()).seen]).toEqual([['book p', 'post p', 'book q', 'unbook q'], { each: 1 }]);

  const half = each(`steps: [{${BOOK}}, {${POST}}], ${UNDO}`).replace('each', 'half');
  t.write('flow.yaml', `steps:\n  - try:\n    ${half}`);
  await t.perdure.state.add('flow.yaml', 'half');
  await t.night('q');
  expect([t.log().slice(4), (await t.state()).seen.half]).toEqual([['book q'], 1]);
});

test('an item that lost its side effects in a loop of its own comes again', async () => {
  const t = await monitor(each('steps: [{tool: charge, skip_on_failure: true, loop: {over: [card]}}]'));
  t.write('fail-charge-', '');
  expect((await t.night('p')).status).toBe('completed');
  expect((await t.state()).seen).toEqual({});
});

test('a run does not mark an item that it left to another, which then undoes it', { tags: ['long'] }, async () => {
  const t = await monitor(`  - try:
    ${each(`steps: [{approve: Book?}, {${BOOK}, ${UNDO}}]`)}      - {approve: Keep?, when: "{{ids}} == p"}\n`);
  const [first, second] = [await t.night('p'), await t.night('pp')];
  for (const { id } of [first, second]) await t.perdure.approve(id).then(() => t.perdure.resume(id));
  expect((await t.perdure.get(second.id)).status).toBe('completed');
  await t.perdure.deny(first.id);
  await t.perdure.resume(first.id);
  expect([t.log(), (await t.state()).seen]).toEqual([['book p', 'unbook p'], {}]);
});

test('an undo reads the state that its step saw, and saves only what it sets', async () => {
  const undo = '[{tool: unbook, arguments: {id: "{{state.room}}"}}, {set_state: {undone: "{{state.room}}"}}]';
  const room = `{tool: book, arguments: {what: "{{state.room}}"}, undo: ${undo}}`;
  const t = await monitor(
    `  - {try: [{set_state: {room: new}}, ${room}, {fail: Full}], catch: []}`,
    'state: {room: old}\n',
  );
  await t.night('');
  expect([t.log(), (await t.state()).values]).toEqual([['book new', 'unbook new'], { room: 'old', undone: 'new' }]);
});

test('the rounds of one run, and lists of many pages, take each item once', { tags: ['long'] }, async () => {
  const t = await monitor(
    `  - repeat: 2\n    steps:\n    ${each('steps: [{tool: post, arguments: {text: "{{item.id}}"}, when: "{{item.id}} > 248"}]')}`,
  );
  const feed = (length: number) => ({ variables: { feed: Array.from({ length }, (_, id) => ({ id })) } });
  await t.night('', feed(250));
  await t.night('', feed(251));
  expect([t.log(), (await t.state()).seen]).toEqual([['post 249', 'post 250'], { each: 251 }]);
  const { error } = await t.night('', { variables: { feed: [{ id: 1 }, { id: ' ' }] } });
  expect(error?.message).toContain('no key for item 2');
});

test('state follows a file that is moved, a doubt stops the run, and a new file at the old path starts afresh', async () => {
  const t = await monitor(each(POST));
  const yaml = t.lines('flow.yaml').join('\n');
  const variables = { feed: [{ id: 'p' }] };
  await t.night('p');
  renameSync(t.path('flow.yaml'), t.path('renamed.yaml'));
  await t.perdure.run('renamed.yaml', { variables });
  expect(t.log()).toEqual(['post p']);

  t.write('copied.yaml', yaml);
  rmSync(t.path('renamed.yaml'));
  await expect(t.perdure.run('copied.yaml', { variables })).rejects.toThrow(/perdure state move \S+renamed.yaml/);
  await expect(t.perdure.state.move('typo.yaml', 'copied.yaml')).rejects.toThrow('No state or memory');
  await t.perdure.state.move('renamed.yaml', 'copied.yaml');
  t.write('flow.yaml', yaml);
  expect((await t.state()).seen).toEqual({});

  // An editor may save by replacing the file.
  t.write('saved', yaml);
  renameSync(t.path('saved'), t.path('copied.yaml'));
  renameSync(t.dir, `${t.dir}-moved`);
  const moved = await t.library({ cwd: `${t.dir}-moved` });
  expect((await moved.state.get('copied.yaml')).seen).toEqual({ each: 1 });
});

test('a run asks about a file that replaced another, left its path to another, or was moved and saved', async () => {
  const t = await monitor(each(POST));
  const yaml = t.lines('flow.yaml').join('\n');
  const { state } = t.perdure;
  const move = (from: string, to: string) => renameSync(t.path(from), t.path(to));
  await t.night('p');
  t.write('next.yaml', yaml);
  await t.perdure.run('next.yaml', { variables: { feed: [{ id: 'q' }, { id: 'r' }] } });
  move('flow.yaml', 'first.yaml');
  move('next.yaml', 'flow.yaml');
  await expect(t.state()).rejects.toThrow(/next.yaml has taken the place of/);
  await state.move('flow.yaml', 'flow.yaml');
  expect((await t.state()).seen).toEqual({ each: 1 });
  await expect(state.get('first.yaml')).rejects.toThrow(/perdure state move \S+flow.yaml/);

  t.write('prod/flow.yaml', `${yaml}\nschedule: weekly\n`);
  t.write('prod/tools.mjs', t.read('tools.mjs'));
  rmSync(t.path('flow.yaml'));
  const prod = await t.library({ cwd: t.path('prod') });
  await expect(prod.state.get('flow.yaml')).rejects.toThrow('may have been moved');
  await prod.state.reset('flow.yaml');
  await prod.schedules.add('flow.yaml', { id: t.id, variables: { feed: [] } });
  await expect(prod.state.move('../flow.yaml', 'flow.yaml')).rejects.toThrow(`perdure schedule rm ${t.id}`);
  await prod.schedules.remove(t.id);
  await prod.state.move('../flow.yaml', 'flow.yaml');
  expect((await prod.state.get('flow.yaml')).seen).toEqual({ each: 1 });
});

test('a new file at the path of one that was renamed gets none of its state unasked', async () => {
  const t = await monitor(each(POST));
  await t.night('p');
  renameSync(t.path('flow.yaml'), t.path('first.yaml'));
  t.write('flow.yaml', t.read('first.yaml'));
  await expect(t.night('p')).rejects.toThrow(/perdure state move \S+flow.yaml \S+first.yaml/);
  await t.perdure.state.move('flow.yaml', 'first.yaml');
  expect([(await t.state()).seen, (await t.perdure.state.get('first.yaml')).seen]).toEqual([{}, { each: 1 }]);
});

test('keys follow a step that is renamed or pushed down, and a doubt stops the run', async () => {
  const t = await monitor(each(POST));
  const step = (text: string, name = '') =>
    `  - {${name && `name: ${name}, `}tool: post, arguments: {text: "${text}{{item.id}}"}, loop: {over: feed, only_new: "{{item.id}}"}}\n`;
  const night = (ids: string, ...steps: string[]) => {
    t.write('flow.yaml', `steps:\n${steps.join('')}`);
    return t.night(ids);
  };
  await t.night('p');
  // It loses its name, and then a new step takes the id that it got instead.
  await night('pq', step(''));
  await night('pq', step('new '), step(''));
  expect(t.log()).toEqual(['post p', 'post q', 'post new p', 'post new q']);

  const edited = [step('edited ', 'tell'), step('other ', 'other')];
  await expect(night('pq', ...edited)).rejects.toThrow(/perdure state rename \S+ 'post#3' tell/);
  await expect(t.perdure.state.rename('flow.yaml', 'typo', 'tell')).rejects.toThrow('has left keys');
  await t.perdure.state.rename('flow.yaml', 'post#3', 'tell');
  await expect(t.night('pq')).rejects.toThrow(/perdure state add \S+ other/);
  await t.perdure.state.add('flow.yaml', 'other');
  await t.night('qr');
  expect(t.log().slice(4)).toEqual(['post edited r', 'post other q', 'post other r']);
  expect((await t.state()).seen).toMatchObject({ tell: 3, other: 2 });

  await expect(night('qr', step('changed ', 'tell'), step('edited ', 'copy'))).rejects.toThrow(/rename \S+ tell tell/);
  await t.perdure.state.rename('flow.yaml', 'tell', 'tell');
  await t.perdure.state.add('flow.yaml', 'copy');
  expect((await t.state()).seen.tell).toBe(3);
});
