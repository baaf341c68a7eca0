// Starting a worker's workflow thread takes most of a short run's time, and every foreground run has a worker of its own.
// So a worker that stops leaves its thread to the next, and foreground runs that go on at once share one.
// This uses private parts of the SDK: check it at an upgrade.
import { createRequire } from 'node:module';
import type { Worker as Thread } from 'node:worker_threads';
import { Worker } from '@temporalio/worker';
import { isOwnQueue } from '../../src/protocol/queues.js';
import { getThreadModulePath, takeThread } from './early-thread.js';

type Create = (typeof Worker)['createWorkflowCreator'];
type Creator = Awaited<ReturnType<Create>>;
type Workflow = Awaited<ReturnType<Creator['createWorkflow']>>;

interface ThreadedVm {
  WorkerThreadClient: new (thread: Thread, logger: Parameters<Create>[2]) => { send(input: object): Promise<unknown> };
  ThreadedVMWorkflowCreator: new (clients: object[]) => Creator;
}

interface WorkflowThread {
  thread: Thread;
  creator: Promise<Creator>;
  /** Those of the workers that use it. */
  queues: Set<string>;
  expiry?: NodeJS.Timeout;
}

const MAX_IDLE_THREADS = 2;
const MAX_RUNS_PER_THREAD = 16;
const IDLE_MS = 60_000;

/** Those that another worker may use. */
const threads = new Set<WorkflowThread>();

async function loadWorkflows(
  thread: Thread,
  ...[workflowBundle, options, logger]: Parameters<Create>
): Promise<Creator> {
  const vm: ThreadedVm = createRequire(import.meta.url)(getThreadModulePath('threaded-vm.js'));
  const client = new vm.WorkerThreadClient(thread, logger);
  await client.send({
    type: 'init',
    workflowBundle,
    isolateExecutionTimeoutMs: options.isolateExecutionTimeoutMs,
    reuseV8Context: true,
    registeredActivityNames: new Set(options.activities.keys()),
    hasPatchActivationCallback: false,
  });
  return new vm.ThreadedVMWorkflowCreator([client]);
}

/** A thread knows a workflow by its execution's id, so two workers of one queue must not share it. */
function hasRoom({ thread, queues }: WorkflowThread, queue: string): boolean {
  const mayShare = !queues.has(queue) && queues.size < MAX_RUNS_PER_THREAD && [queue, ...queues].every(isOwnQueue);
  // A thread that has ended has the id -1.
  return thread.threadId > 0 && (queues.size === 0 || mayShare);
}

function join(queue: string, options: Parameters<Create>): WorkflowThread {
  let joined = [...threads].find((each) => hasRoom(each, queue));
  if (!joined) {
    const thread = takeThread();
    joined = { thread, creator: loadWorkflows(thread, ...options), queues: new Set() };
    threads.add(joined);
  }
  clearTimeout(joined.expiry);
  joined.thread.ref();
  joined.queues.add(queue);
  return joined;
}

/** A thread that still holds a workflow of this worker takes no other. An idle one does not keep the process alive. */
async function leave(left: WorkflowThread, queue: string, isClean: boolean): Promise<void> {
  left.queues.delete(queue);
  if (!isClean) threads.delete(left);
  if (left.queues.size > 0) return;
  const destroy = async (): Promise<void> => {
    threads.delete(left);
    await (await left.creator).destroy();
  };
  const idle = [...threads].filter(({ queues }) => queues.size === 0);
  if (!threads.has(left) || left.thread.threadId < 0 || idle.length > MAX_IDLE_THREADS) return destroy();
  left.expiry = setTimeout(() => destroy().catch(() => {}), IDLE_MS).unref();
  left.thread.unref();
}

/** The SDK asks the thread for an activation's sink calls only after it has encrypted the commands. Both can go on at once. */
function fetchSinkCallsEarly(workflow: Workflow): Workflow {
  const activate = workflow.activate.bind(workflow);
  const fetchCalls = workflow.getAndResetSinkCalls.bind(workflow);
  let calls: ReturnType<typeof fetchCalls> | undefined;
  workflow.activate = async (activation) => {
    calls = undefined;
    const completion = await activate(activation);
    calls = fetchCalls();
    calls.catch(() => {});
    return completion;
  };
  workflow.getAndResetSinkCalls = () => calls ?? fetchCalls();
  return workflow;
}

/** All workers of this class must have the same workflow bundle and the same names of activities. */
export class ThreadReusingWorker extends Worker {
  protected static override async createWorkflowCreator(...options: Parameters<Create>): Promise<Creator> {
    const { taskQueue } = options[1];
    const joined = join(taskQueue, options);
    const creator = await joined.creator.catch((error: unknown) => {
      threads.delete(joined);
      throw error;
    });
    let loaded = 0;
    return {
      async createWorkflow(workflowOptions) {
        loaded++;
        const workflow = fetchSinkCallsEarly(await creator.createWorkflow(workflowOptions));
        const dispose = workflow.dispose.bind(workflow);
        return Object.assign(workflow, { dispose: () => dispose().then(() => void loaded--) });
      },
      destroy: () => leave(joined, taskQueue, loaded === 0),
    };
  }
}
