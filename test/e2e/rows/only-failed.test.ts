import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { desk } from '../../support/desk.js';
import { agents, httpError } from '../../support/project.js';
import { sorting, ticketOf, tickets } from './tickets.js';

const SKIP = ', skip_on_failure: true';

test('rows are kept by their content, through a chain of reruns and the removal of the first', async () => {
  const t = await desk();
  t.write('in.csv', tickets(104));
  const failing = new Set(['T-2', 'T-103']);
  t.script((call) => (failing.has(ticketOf(call)) ? httpError(400) : call.user.split('\n')[0]));
  const asked = () => t.calls.splice(0).map(({ user }) => user.split('\n')[0]);
  await t.run(sorting('Sort', SKIP).replace('in.csv', 'in.csv, parallel: true'));
  asked();

  // It stops at its first row, and so comes to none of those that it was to keep.
  t.write('flow.yaml', sorting('Resort'));
  t.write('in.csv', tickets(104).replace('T-1,', 'T-0,new\nT-1,').replace('text 50\n', 'edited\n'));
  expect((await t.perdure.estimateRerun(t.id, { onlyFailed: true })).calls).toBe(4);
  failing.add('T-0');
  const second = await t.perdure.rerun(t.id, { onlyFailed: true });
  expect([second.error, asked()]).toMatchObject([{ item: '[0]', label: 'row 1 (T-0)' }, ['Resort <T-0>']]);
  await t.perdure.remove(t.id);

  failing.clear();
  t.write('flow.yaml', sorting('Third'));
  await t.perdure.rerun(second.id, { onlyFailed: true });
  expect(asked()).toEqual(['Third <T-0>', 'Third <T-2>', 'Third <T-50>', 'Third <T-103>']);
  const table = t.lines('out.csv');
  expect([table.length, table[0], ...table.slice(-2)]).toEqual([
    106,
    'ticket,text,result',
    'T-103,text 103,Third <T-103>',
    'T-104,text 104,Sort <T-104>',
  ]);

  t.write('flow.yaml', sorting('Third').replace('name: sort', 'name: other'));
  await expect(t.perdure.rerun(second.id, { onlyFailed: true })).rejects.toThrow('no longer has the loop sort');
});

test('a kept item repeats no effect and keeps its file, and an inner loop keeps its rows', async () => {
  const t = await desk();
  const flow = (verb: string) => `${agents('a')}variables: {firms: [{id: a, to: f}, {id: b, to: f}], people: [x, y]}
steps:
  - name: firms
    loop: {over: firms, var_name: firm}
    skip_on_failure: true
    steps:
      - {name: people, agent: a, action: "${verb} <{{firm.id}}{{item}}>", loop: {over: people}}
      - {name: tell, tool: post, arguments: {text: "{{firm.id}}"}, approve: true, output_file: "{{firm.to}}.txt"}
  - {name: sum, agent: a, action: "<sum> {{previous_output}}"}
`;
  const labels: unknown[] = [];
  const onApproval = async ({ label }: { label?: string }) => ({ approved: labels.push(label) > 0 });
  t.script((call) => (call.user.startsWith('Old <by>') ? httpError(400) : call.user.split('\n')[0]));
  const first = await t.run(flow('Old'), { onApproval });
  expect(first.notices).toEqual([expect.stringMatching(/^firms, row 2 \(b\) failed in people, row 2 \(y\) and was/)]);

  t.calls.length = 0;
  t.write('flow.yaml', flow('New'));
  await t.perdure.rerun(t.id, { onlyFailed: true, onApproval });
  expect(t.calls.map(ticketOf)).toEqual(['by', 'sum']);
  expect(t.calls[1].user).toContain('posted a\nposted b');
  expect([t.log(), labels]).toEqual([
    ['post a', 'post b'],
    ['row 1 (a)', 'row 2 (b)'],
  ]);
  expect([t.read('f.txt'), t.read('f.2.txt')]).toEqual(['posted a', 'posted b']);
});

/** Runs a file, and then gives `--only-failed` the next. A prompt that starts with `Old <b>` fails. */
async function mend(
  first: string,
  next: string,
  { limit = undefined as number | undefined, between = (_: Desk) => {} } = {},
) {
  const t = await desk();
  t.script(({ user }) => (user.startsWith('Old <b>') ? httpError(400) : user.split('\n')[0]));
  t.write('flow.yaml', first);
  expect(await t.perdure.run('flow.yaml', { id: t.id, limit })).toMatchObject({ status: 'completed' });
  t.calls.length = 0;
  t.write('flow.yaml', next);
  between(t);
  const run = await t.perdure.rerun(t.id, { onlyFailed: true });
  expect(run.status).toBe('completed');
  return { ...t, run, asked: t.calls.map(({ user }) => user.split('\n')[0]) };
}
type Desk = Awaited<ReturnType<typeof desk>>;

test("an item is done again if its step's file is missing, or an earlier step has begun it anew", async () => {
  const flow = (verb: string) => `steps:
  - {tool: write_file, arguments: {path: list.txt, content: "x? y?"}}
  - {name: fill, loop: {over: [x, y]}, tool: edit_file, arguments: {path: list.txt, old_string: "{{item}}?", new_string: "{{item}}!"}}
  - {name: notes, loop: {over: [a, c]}, steps: [{action: "${verb} <{{item}}>", output_file: "{{item}}.md"}]}
`;
  const t = await mend(flow('Old'), flow('New'), { between: ({ path }) => rmSync(path('c.md')) });
  expect([t.asked, t.read('a.md'), t.read('c.md'), t.read('list.txt')]).toEqual([
    ['New <c>'],
    'Old <a>',
    'New <c>',
    'x! y!',
  ]);
});

test("a file that is named for a position holds that position's row", async () => {
  const flow = (verb: string, items: string) =>
    `steps: [{action: "${verb} <{{item}}>", loop: {over: [${items}]}, output_file: "{{loop_index}}.md"}]`;
  const t = await mend(flow('Old', 'a, c'), flow('New', 'z, a, c'));
  expect([t.asked, ...[0, 1, 2].map((index) => t.read(`${index}.md`))]).toEqual([
    ['New <z>'],
    'New <z>',
    'Old <a>',
    'Old <c>',
  ]);
});

test("a trial's item is not kept with its inner loop cut short", async () => {
  const flow = (verb: string) => `steps:
  - loop: {over: [f], var_name: firm}
    steps: [{name: people, action: "${verb} <{{item}}>", loop: {over: [x, y]}}]
`;
  expect((await mend(flow('Old'), flow('New'), { limit: 1 })).run.output).toBe('Old <x>\nNew <y>');
});

test("a loop over a mended table keeps its rows, though the table's error column has gone", async () => {
  const flow = (verb: string) => `steps:
  - {name: sort, action: "${verb} <{{item}}>", loop: {over: [a, b]}, skip_on_failure: true, output_file: out.csv}
  - {name: reply, action: "Reply ${verb} <{{item.item}}>", loop: {from_csv: out.csv}}
`;
  const t = await mend(flow('Old'), flow('New'));
  expect(t.asked).toEqual(['New <b>', 'Reply New <b>']);
});

test('a later loop does not keep rows that were made from a summary of the unmended table', async () => {
  const flow = (verb: string) => `steps:
  - {name: sort, action: "${verb} <{{item}}>", loop: {over: [a, b]}, skip_on_failure: true}
  - {name: sum, action: "Sum ${verb}"}
  - {action: "Translate <{{item}}>", loop: {over: [de]}}
  - {action: "Send {{sum_output}} <{{item}}>", context: [], loop: {over: [x]}}
  - {action: "Greet ${verb} <{{item}}>", context: [], loop: {over: [y]}}
`;
  const t = await mend(flow('Old'), flow('New'));
  expect(t.asked).toEqual(['New <b>', 'Sum New', 'Translate <de>', 'Send Sum New <x>']);
});

test('a loop is not given the rows of another that had its place', async () => {
  const loop = (verb: string) => `  - {loop: {over: [a]}, steps: [{action: "${verb} <{{item}}>"}]}\n`;
  await expect(mend(`steps:\n${loop('Old')}`, `steps:\n${loop('Other')}${loop('Old')}`)).rejects.toThrow(
    'whose rows are whose',
  );
});

test('an only_new item whose outage was caught is done again, unless it has had a side effect', async () => {
  const t = await desk();
  const flow = (verb: string) => `steps:
  - name: each
    loop: {over: [p, q, r], var_name: id, only_new: "{{id}}"}
    steps:
      - {tool: post, arguments: {text: "{{id}}"}, when: "{{id}} == r"}
      - loop: {over: [x, y]}
        steps: [{try: [{action: "${verb} <{{id}}{{item}}>", context: [], max_retries: 0}], catch: []}]
`;
  t.script((call) => (['qy', 'ry'].includes(ticketOf(call)) ? httpError(500) : 'ok'));
  await t.run(flow('Old'));
  t.write('flow.yaml', flow('New'));
  const mendOnce = async (id: string) => {
    t.calls.length = 0;
    const run = await t.perdure.rerun(id, { onlyFailed: true });
    return { id: run.id, asked: t.calls.map(ticketOf), seen: (await t.perdure.state.get('flow.yaml')).seen };
  };
  const second = await mendOnce(t.id);
  expect(second).toMatchObject({ asked: ['qy'], seen: { each: 2 } });
  t.script(() => 'ok');
  expect(await mendOnce(second.id)).toMatchObject({ asked: ['qy'], seen: { each: 3 } });
});

test("an item is done again if the file that a user's tool wrote for it is missing, new or not", async () => {
  const t = await desk();
  t.write('c.md', 'saved');
  const save =
    "export const save = ({ path }) => (writeFileSync(new URL(path, import.meta.url), 'saved'), act('save', path));";
  t.write('tools.mjs', `import { writeFileSync } from 'node:fs';\n${t.read('tools.mjs')}\n${save}`);
  await t.run('steps: [{tool: save, arguments: {path: "{{item}}.md"}, loop: {over: [a, b, c]}}]');
  for (const name of ['b.md', 'c.md']) rmSync(t.path(name));
  await t.perdure.rerun(t.id, { onlyFailed: true, onApproval: async () => ({ approved: true }) });
  expect([t.read('b.md'), t.read('c.md'), t.log().slice(3)]).toEqual(['saved', 'saved', ['save b.md', 'save c.md']]);
});
