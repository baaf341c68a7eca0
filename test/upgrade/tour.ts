// The files that saved runs are made from, and their model.
import { hash } from '../chaos/random.js';
import { speakerOf, verdict } from '../support/cast.js';
import { agents } from '../support/project.js';
import { type Call, useTool } from '../support/scripted-model.js';

export const LLM = 'default_llm: llama_cpp/scripted\n';

const TOUR = `${LLM}callbacks: {on_workflow_complete: note}
state: {visited: never}
${agents('a', 'lead: handoff: {to: [clerk]}', 'clerk: tools: [pay]', 'thinker: planning: true, max_reflect: 1')}steps:
  - {name: first, agent: a, action: first, guardrail: is_fine}
  - parallel:
      - {agent: thinker, action: think}
      - steps:
          - {agent: a, action: choose}
          - route: {choose: [{agent: a, action: routed}], default: [{agent: a, action: wrong}]}
  - if: {condition: "{{first_output}} contains 'first'", then: [{include: part.yaml}]}
  - {tool: flaky, arguments: {}, tool_retry_policy: {initial_delay_ms: 10}}
  - {wait: 0.5}
  - name: rows
    loop: {from_csv: rows.csv}
    output_file: rows.jsonl
    steps:
      - {agent: a, action: "row-{{item.name}} {{first_output}}"}
      - {when: "{{item.name}} == bo", approve: {description: Go on?}}
      - when: "{{item.name}} == bo"
        repeat: {max_iterations: 1}
        steps: [{agent: lead, action: delegate}]
  # It has two pages, and reads the second ahead.
  - loop: {over: [${[...Array(101).keys()]}], parallel: true, max_workers: 2}
    steps: [{when: "{{item}} == 100", agent: a, action: paged}]
  - {agent: a, action: "wide-{{item}}", loop: {over: [${[...'abcdefghijklmnopq']}], parallel: true, max_workers: 16}}
  - {name: reply, wait_for: {event: reply, schema: {type: string}}}
  # It is over before a command can see it, and leave the run waiting.
  - {wait_for: {event: silence, timeout: 0.001, on_timeout: [{agent: a, action: silent}]}}
  # Each run has keys of its own, so that all make the same calls.
  - {name: fresh, tool: pay, arguments: {}, loop: {over: [x, x], only_new: "{{item}} {{uuid}}"}}
  - set_state: {visited: once}
  # A rerun does again what was undone, so these leave no trace.
  - try:
      - {tool: calculator, arguments: {expression: 1 + 1}, undo: [{tool: calculator, arguments: {expression: 2 - 1}}]}
      - {name: give_up, fail: Sold out}
    catch: [{agent: a, action: "caught {{error.message}}"}]
  - {agent: a, action: "last {{first_output}} {{rows_output}} {{reply_output}} {{state.visited}} {{previous_output}}"}
`;

const TOOLS = `import { appendFileSync, existsSync } from 'node:fs';
const leave = (text) => appendFileSync(new URL('effects.txt', import.meta.url), text + '\\n');
let tries = 0;
export function flaky() {
  if (tries++ % 2 === 0) throw Object.assign(new Error('Busy'), { status: 429 });
  leave('flaky');
  return 'done';
}
export const pay = () => (leave('pay'), 'paid');
export const book = ({ what }) => (leave('book ' + what), 'booked');
export function unbook({ what }) {
  if (existsSync(new URL('refuse-' + what, import.meta.url))) throw new Error('Refused');
  leave('unbook ' + what);
}
export const note = () => leave('note');
export const is_fine = () => true;
`;

export const FILES = {
  'tour.yaml': TOUR,
  'part.yaml': `${LLM}${agents('a')}steps: [{agent: a, action: included}]`,
  'rows.csv': 'name\nada\nbo\ncy\n',
  'tools.mjs': TOOLS,
  'diary.yaml': `${LLM}${agents('a: memory: {persist: true}')}steps: [{agent: a, action: "{{input}} about beehives"}]`,
  // However late this is opened, no missed run is made up.
  'yearly.yaml': `${LLM}schedule: {cron: "17 3 1 1 *", timezone: UTC, catchup: false, timeout: 1h}
${agents('a')}steps: [{agent: a, action: yearly}]`,
  'film.yaml': 'agents: {director: {agent: VideoAgent}}\nsteps: [{agent: director, prompt: Bees, output: film.mp4}]',
  'planned.yaml': 'model: {provider: llama_cpp, id: scripted}\nobjective: Count the bees',
};

/** The tour's call that lies deepest: after a side effect, in a handoff, in a repeat, in a loop. */
export const DEEPEST_CALL = 'clerk 1';

/** A name that no rewording of Perdure's own prompts changes. */
export function getName(call: Call) {
  const speaker = speakerOf(call);
  if (speaker === 'a') return call.user.split(/\s/)[0];
  if (call.body.response_format) return `${speaker} json`;
  return `${speaker} ${call.body.messages.filter(({ role }) => role === 'assistant').length}`;
}

/** It takes the answer to the call `large` past 16 KB, from where values are stored apart. */
export const PADDING = ' and so on'.repeat(1_700);

/** An answer depends on every earlier answer that its request holds. */
export function answerTo(call: Call) {
  if (call.system.includes('"depends_on"')) {
    const step = (id: string, ...depends_on: string[]) => ({ id, instructions: `Do ${id}`, depends_on });
    return JSON.stringify({ steps: [step('look'), step('add', 'look')] });
  }
  if (call.system.includes('"passed"')) return verdict(false);
  if (call.tools.length && !call.results.length && !call.tools.includes('search_knowledge'))
    return useTool(call.tools[0]);
  const earlier = new Set(JSON.stringify(call.body.messages).match(/#[0-9a-f]{12}/g));
  const name = getName(call);
  return `${name} #${hash([name, ...[...earlier].sort()].join())}${name === 'large' ? PADDING : ''}`;
}

export const modelEnv = (url: string) => ({ LLAMA_CPP_BASE_URL: url, LLAMA_CPP_API_KEY: 'none' });
