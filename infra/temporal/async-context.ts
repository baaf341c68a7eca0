// Before Node 24, one `AsyncLocalStorage` in use slows every promise of the process, which costs a step a twentieth of its
// time. The SDK has one for activities and one for each connection, and these functions keep them out of use.
// They rely on when the SDK reads them: check that at an upgrade.
import type { AsyncLocalStorage } from 'node:async_hooks';
import type { CallContext, ConnectionLike } from '@temporalio/client';

function getStorage(connection: ConnectionLike): AsyncLocalStorage<CallContext> {
  return Reflect.get(connection, 'callContextStorage');
}

/** Has the connection's storage in use only while a `withDeadline` or its like is pending. Connecting has one. */
export function releasingContexts<Connection extends ConnectionLike>(connection: Connection): Connection {
  const storage = getStorage(connection);
  const run = storage.run.bind(storage);
  let pending = 0;
  storage.run = (async (context: CallContext, work: () => Promise<unknown>) => {
    pending++;
    try {
      return await run(context, work);
    } finally {
      if (--pending === 0) storage.disable();
    }
  }) as typeof storage.run;
  return connection;
}

/** For a long poll, which is always pending. `send` must make its one raw request at once, with no `await` before. */
export function sendWith<T>(connection: ConnectionLike, context: CallContext, send: () => Promise<T>): Promise<T> {
  const storage = getStorage(connection);
  storage.getStore = () => context;
  try {
    return send();
  } finally {
    Reflect.deleteProperty(storage, 'getStore');
  }
}

/** The SDK also gives a worker's connection each activity's signal, which it stores and never reads. */
export function releasingWorkerContexts<Connection extends ConnectionLike>(connection: Connection): Connection {
  connection.withAbortSignal = (_, work) => work();
  return releasingContexts(connection);
}
