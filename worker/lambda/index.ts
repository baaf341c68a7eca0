import { setTimeout as sleep } from 'node:timers/promises';
import { NativeConnection, type Worker, type WorkerOptions } from '@temporalio/worker';
import { APIS } from '../../activities/models/negotiate.js';
import { retryingStore } from '../../activities/runtime/retrying-store.js';
import { Services } from '../../activities/runtime/services.js';
import { openStorage } from '../../infra/backend.js';
import type { Env } from '../../infra/config/settings.js';
import { allowV8Flags } from '../../infra/os/heap.js';
import { markWoken } from '../../infra/records/timer-mark.js';
import { releasingWorkerContexts } from '../../infra/temporal/async-context.js';
import { COOL_OFF_MS, Deployments } from '../../infra/temporal/deployments.js';
import { ownServer, type Server } from '../../infra/temporal/own-server.js';
import { ThreadReusingWorker } from '../../infra/temporal/thread-reuse.js';
import { UsageError } from '../../src/common/errors.js';
import type { AppTool } from '../../src/protocol/app-tool.js';
import type { LiveEvent } from '../../src/protocol/live-event.js';
import { checkQueue, getDefaultQueue } from '../../src/protocol/queues.js';
import type { Report } from '../../src/protocol/report.js';
import { buildWorkerOptions } from '../options.js';
import { installRuntime } from '../runtime.js';
import { getOwnVersion, getVersioningOptions, isAwaited } from './build.js';
import { LambdaInvocation } from './invocation.js';
import { Workspaces } from './workspaces.js';

export interface HandlerOptions {
  /** Default: TEMPORAL_TASK_QUEUE, else `perdure`. */
  queue?: string;
  /** The deployed copy of the folder that runs are started in. Default: PERDURE_ROOT, else the current folder. */
  root?: string;
  /** The application's own functions, which a file can name as tools. */
  tools?: Readonly<Record<string, AppTool>>;
  /** An invocation returns once it has had nothing to do for this long. Default: 1.25 s, or 5 s with no build id. */
  idleMs?: number;
  /** Default: `process.env`, as it is at the first invocation. */
  env?: Env;
}

/** The part of Lambda's context that is used. */
export interface LambdaContext {
  awsRequestId: string;
  invokedFunctionArn: string;
  functionVersion?: string;
  getRemainingTimeInMillis(): number;
}

export type Handler = (event: unknown, context: LambdaContext) => Promise<void>;

/** Temporal invokes a versioned function again when there is more to do. An unversioned one must wait for its timer. */
const IDLE_MS = { versioned: COOL_OFF_MS + 250, unversioned: 5_000 };
/** For stopping calls, and saving files, progress and traces. A short invocation keeps a fifth of its time. */
const CLOSING_MS = 30_000;
/** An unversioned invocation stays for a wait that ends sooner than this. */
const WAIT_THROUGH_MS = 60_000;
const MIN_INVOCATION_MS = 2_000;
const POLL_EVERY_MS = 50;
/** The longest that an invocation stays for its first task, and how often it asks whether one is coming. */
const FIRST_TASK_MS = 20_000;
const ASK_EVERY_MS = 500;

const LAMBDA_LIMITS: Partial<WorkerOptions> = {
  // A task that finds no poller brings another invocation, so there is one for each of a queue's four partitions.
  maxConcurrentWorkflowTaskExecutions: 20,
  workflowTaskPollerBehavior: { type: 'simple-maximum', maximum: 8 },
  nonStickyToStickyPollRatio: 0.5,
  activityTaskPollerBehavior: { type: 'simple-maximum', maximum: 4 },
  // Where the server allows it, a run's calls stay in the invocation that has its files and its tools' processes.
  maxEagerActivityReservationsPerWorkflowTask: 200,
};

/** A Lambda handler that works on a queue's runs until none needs it, or its time is up. */
export function createHandler(options: HandlerOptions = {}): Handler {
  return async (_event, context) => {
    const { env = process.env, queue = getDefaultQueue(env) } = options;
    const endsAt = getDeadline(context);
    checkQueue(queue);
    const { namespace, connectionOptions } = requireServer(env);
    installRuntime(env, { logsErrors: true });
    allowV8Flags();

    const version = getOwnVersion(queue, env, context.functionVersion);

    const opening = [
      openStorage(env),
      NativeConnection.connect(connectionOptions).then(releasingWorkerContexts),
    ] as const;
    const cleanUps: (() => unknown)[] = opening.map(
      (each: Promise<{ close(): Promise<void> }>) => () =>
        each.then(
          (opened) => opened.close(),
          () => {},
        ),
    );
    try {
      const [storage, connection] = await Promise.all(opening);
      const store = retryingStore(storage.store, AbortSignal.timeout(Math.ceil(endsAt - Date.now())), console.error);
      if (!version) await markWoken(store, queue);
      const workspaces = await Workspaces.open(store);
      cleanUps.push(() => workspaces.close());
      const invocation = new LambdaInvocation(endsAt, workspaces);
      const root = options.root ?? (env.PERDURE_ROOT || process.cwd());
      const services = new Services({ env, root, appTools: options.tools, onEvent: log });
      cleanUps.push(() => services.close());
      const onReport = (_: string, report: Report): void =>
        version ? invocation.expectWork() : expectWork(invocation, report);
      const drainMs = Math.floor(endsAt - invocation.takesCallsUntil);
      const { options: common, reports } = buildWorkerOptions(storage, {
        services,
        queue,
        onReport,
        drainMs,
        interceptor: invocation,
      });
      cleanUps.push(() => reports.flush());
      const identity = `${context.awsRequestId}@${context.invokedFunctionArn}`;
      const own = { ...LAMBDA_LIMITS, ...getVersioningOptions(version), connection, namespace, identity };
      const creating = ThreadReusingWorker.create({ ...common, ...own });
      // While the workflow thread starts. Most of this is the HTTP client, which every provider's API needs.
      APIS.chat().catch(() => {});
      const worker = await creating;
      const idleMs = version
        ? Math.max(options.idleMs ?? 0, IDLE_MS.versioned)
        : (options.idleMs ?? IDLE_MS.unversioned);
      const deployments = new Deployments(connection.workflowService, namespace);
      const staysUntil = Date.now() + FIRST_TASK_MS;
      const shouldStay = async (): Promise<boolean> =>
        version !== undefined &&
        !invocation.hasWorked &&
        Date.now() < staysUntil &&
        connection.withDeadline(staysUntil, () => isAwaited(deployments, queue, version)).catch(() => true);
      const running = worker.run();
      try {
        await Promise.race([running, untilDone(worker, invocation, idleMs, shouldStay)]);
      } finally {
        if (worker.getState() === 'RUNNING') worker.shutdown();
        // From now on another invocation has these runs, and this one's progress must not overwrite that one's.
        await Promise.all([running, reports.flush()]);
      }
    } finally {
      for (const cleanUp of cleanUps.reverse()) await cleanUp();
    }
  };
}

export const handler: Handler = createHandler();

/** When calls are cut off, in epoch milliseconds. */
function getDeadline(context: LambdaContext): number {
  const leftMs = context.getRemainingTimeInMillis();
  if (leftMs > MIN_INVOCATION_MS) return Date.now() + leftMs - Math.min(CLOSING_MS, leftMs / 5);
  throw new UsageError(`The invocation has ${leftMs} ms left, too little for a worker. Raise the function's timeout.`);
}

function requireServer(env: Env): Server {
  const server = ownServer(env);
  if (server && env.PERDURE_STORE && env.PERDURE_KEY) return server;
  throw new UsageError(
    'Invocations share no disk, so set TEMPORAL_ADDRESS, PERDURE_STORE and PERDURE_KEY, as they are where runs are started.',
  );
}

/** Waits until the worker has been idle for `idleMs`, may take no more calls, or has stopped. */
async function untilDone(
  worker: Worker,
  invocation: LambdaInvocation,
  idleMs: number,
  shouldStay: () => Promise<boolean>,
): Promise<void> {
  invocation.begin();
  const isIdle = (): boolean => {
    // Replaying a long history makes no report, and adopting a scheduled run is no call.
    const { numInFlightWorkflowActivations, numInFlightActivities } = worker.getStatus();
    if (numInFlightWorkflowActivations + numInFlightActivities > 0) invocation.expectWork();
    return invocation.idleMs >= idleMs;
  };
  do {
    await sleep(POLL_EVERY_MS);
    if (!isIdle()) continue;
    if (await shouldStay()) await sleep(ASK_EVERY_MS);
    else if (isIdle()) return;
  } while (worker.getState() === 'RUNNING' && Date.now() < invocation.takesCallsUntil);
}

function expectWork(invocation: LambdaInvocation, { pending: { wakeAt } }: Report): void {
  invocation.expectWork();
  if (wakeAt && wakeAt < Math.min(Date.now() + WAIT_THROUGH_MS, invocation.takesCallsUntil)) {
    invocation.expectWork(wakeAt);
  }
}

function log(event: LiveEvent): void {
  if (event.type === 'trouble') console.error(`${event.run}: ${event.message}`);
  if (event.type === 'print') console.log(event.text);
}
