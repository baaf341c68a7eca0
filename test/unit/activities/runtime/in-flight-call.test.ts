import { expect, test, vi } from 'vitest';
import { CallScope } from '../../../../activities/runtime/call-scope.js';
import { ExecutionWatcher } from '../../../../activities/runtime/execution-watcher.js';
import { InFlightCall } from '../../../../activities/runtime/in-flight-call.js';

const RUNNING = { workflowExecutionInfo: { status: 1 }, pendingActivities: [] };
const TERMINATED = { ...RUNNING, workflowExecutionInfo: { status: 5 } };
const CANCELLING = { ...RUNNING, workflowExtendedInfo: { cancelRequested: true } };

// For the whole file, because the clock of time limits keeps one timer for the process.
vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'performance', 'Date'] });
const pass = vi.advanceTimersByTimeAsync;

/** One execution on one worker. Temporal's answers are `state.answer`. */
function execution(answer: object = RUNNING) {
  const state = { answer, requests: 0 };
  async function describeWorkflowExecution() {
    state.requests++;
    if (state.answer instanceof Error) throw state.answer;
    return state.answer;
  }
  const client = { options: {}, withDeadline: (_, call) => call(), workflowService: { describeWorkflowExecution } };
  const watcher = new ExecutionWatcher();
  function call({ activityType = 'callTool', queuedMs = 0, work = () => new Promise(() => {}) } = {}) {
    const workflowExecution = { workflowId: 'run', runId: 'first' };
    const currentAttemptScheduledTimestampMs = Date.now() - queuedMs;
    const info = { activityType, activityId: 'pay', workflowExecution, currentAttemptScheduledTimestampMs };
    const flight = new InFlightCall(new CallScope({}, {}, info, {}), { client, info }, watcher, work);
    flight.join({ client, info });
    return flight;
  }
  return { state, call };
}

test('short calls and model calls cost no request, and long calls share theirs', async () => {
  const { state, call } = execution();
  call({ activityType: 'callModel' });
  for (let count = 0; count < 20; count++) {
    call({ work: () => new Promise((done) => setTimeout(done, 200)) });
    await pass(100);
  }
  expect(state.requests).toBe(0);
  await pass(200);
  for (let count = 0; count < 50; count++) call({ work: () => new Promise((done) => setTimeout(done, 1100)) });
  await pass(5000);
  expect(state.requests).toBe(4);
});

test.each([TERMINATED, CANCELLING])('a stopped run ends its calls, and begins none that came late', async (answer) => {
  const { state, call } = execution();
  const { scope } = call();
  await pass(1000);
  state.answer = answer;
  await pass(250);
  expect(scope.signal.aborted).toBe(true);
  const work = vi.fn();
  await expect(call({ activityType: 'callModel', queuedMs: 5000, work }).result).rejects.toThrow('abandoned');
  expect(work).not.toHaveBeenCalled();
});

test('a call that was slow to get ready asks afresh before it acts', async () => {
  const { state, call } = execution();
  const { scope } = call();
  await pass(300);
  await scope.beginEffect();
  state.answer = TERMINATED;
  await expect(scope.beginEffect()).rejects.toThrow('abandoned');
});

test('neither an engine that is down nor a cancellation stops the saving of a result', async () => {
  const flights = [execution(new Error('down')).call(), execution(CANCELLING).call({ activityType: 'finish' })];
  await pass(20_000);
  expect(flights.map(({ scope }) => scope.signal.aborted)).toEqual([false, false]);
});

test('a call that Temporal gave up goes on for as long as it may be sent again', async () => {
  const { state, call } = execution({ ...RUNNING, pendingActivities: [{ activityId: 'pay', state: 1 }] });
  const flight = call();
  flight.orphan();
  flight.leave();
  await pass(40_000);
  expect(flight.scope.signal.aborted).toBe(false);
  state.answer = RUNNING;
  await pass(15_000);
  expect(flight.scope.signal.aborted).toBe(true);
});
