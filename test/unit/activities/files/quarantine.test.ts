import { mkdirSync, readdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { withQuarantine } from '../../../../activities/files/quarantine.js';
import { finishQuarantines } from '../../../../activities/files/unfinished.js';
import { scratch } from '../../../support/scratch.js';

const FLOW = 'steps: [{action: go}]';

function setUp() {
  const [workspace, home] = [scratch(), scratch()];
  vi.stubEnv('PERDURE_HOME', home);
  onTestFinished(() => void vi.unstubAllEnvs());
  const write = (...names: string[]) => {
    for (const path of names.map((name) => join(workspace, name))) {
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, path.endsWith('.yaml') ? FLOW : '');
    }
  };
  const short = (paths: string[]) => paths.map((path) => relative(workspace, path)).sort();
  return { workspace, checks: join(home, 'pending-checks'), write, short };
}

test("other workflows and their code are guarded, and new ones are renamed without the user's files", async () => {
  const { workspace, checks, write, short } = setUp();
  write('other/flow.yaml', 'other/tools.py', 'app/tools.py', 'app/main.py');
  const { result, refused } = await withQuarantine(workspace, [], async (loaded) => {
    write('other/json.py', 'app/new.yaml', 'notes.txt');
    return loaded;
  });
  expect(short(result)).toEqual(['other/flow.yaml', 'other/tools.py']);
  expect([short(refused), readdirSync(checks)]).toEqual([['app/new.yaml', 'other/json.py'], []]);
});

test('the check that a dead process has left is made by the next unless a file came later, and a live one keeps its own', async () => {
  const { workspace, checks, write } = setUp();
  const warnings: string[] = [];
  await withQuarantine(workspace, [], async () => {
    write('.env');
    await finishQuarantines();
    expect(readdirSync(workspace)).toEqual(['.env']);
    const note = join(checks, readdirSync(checks)[0]);
    writeFileSync(note, readFileSync(note, 'utf8').replace(`"${process.pid}@`, '"999999999@'));
    // The file would be from long after the kill.
    utimesSync(note, 1, 1);
    await expect(finishQuarantines()).rejects.toThrow(/may be yours: \S+\.env/);
    expect(readdirSync(workspace)).toEqual(['.env']);
    utimesSync(note, new Date(), new Date());
    await finishQuarantines((text) => warnings.push(text));
    expect([readdirSync(workspace), readdirSync(checks)]).toEqual([[expect.stringMatching(/^\.env\.refused-/)], []]);
  });
  expect(warnings).toEqual([expect.stringContaining('.env')]);
});
