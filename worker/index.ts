import { NativeConnection } from '@temporalio/worker';
import type { Backend } from '../infra/backend.js';
import { optimiseOnlyHotCode } from '../infra/os/optimiser.js';
import { releasingWorkerContexts } from '../infra/temporal/async-context.js';
import { countOwnWorker } from '../infra/temporal/own-workers.js';
import { ThreadReusingWorker } from '../infra/temporal/thread-reuse.js';
import { buildWorkerOptions, type WorkerParts } from './options.js';
import { installRuntime } from './runtime.js';

interface LocalWorker {
  /** Polls until `stop`, and rejects if the worker breaks. */
  run(): Promise<void>;
  /** Also frees a worker that never ran. */
  stop(): Promise<void>;
}

/** A worker's connection fails at once while the engine is being started again, whereas the client's calls wait. */
export async function connectWorker(backend: Backend, triesLeft = 5): Promise<NativeConnection> {
  installRuntime(backend.env);
  try {
    return releasingWorkerContexts(await NativeConnection.connect(backend.connectionOptions));
  } catch (error) {
    if (triesLeft === 1) throw error;
    await backend.ready();
    await backend.client.workflowService.getSystemInfo({});
    return connectWorker(backend, triesLeft - 1);
  }
}

/**
 * A worker in this process, which closes `connection` in the end. It takes no work until `run`. Its workflow thread
 * starts at once and takes long to load, so do other set-up while this is pending.
 */
export async function createWorker(
  backend: Backend,
  connection: NativeConnection,
  parts: WorkerParts,
): Promise<LocalWorker> {
  const { options, reports } = buildWorkerOptions(backend, parts);
  const { namespace } = backend;
  const worker = await ThreadReusingWorker.create({ ...options, connection, namespace }).catch(async (error) => {
    await connection.close();
    throw error;
  });

  optimiseOnlyHotCode();

  let running: Promise<void> | undefined;
  const run = (): Promise<void> => {
    if (!running) countOwnWorker(parts.queue, 1);
    running ??= worker.run().finally(async () => {
      countOwnWorker(parts.queue, -1);
      await reports.flush();
      await connection.close();
    });
    return running;
  };
  return {
    run,
    async stop() {
      const stopped = run();
      if (worker.getState() === 'RUNNING') worker.shutdown();
      await stopped;
    },
  };
}
