// Before Node 24, one `AsyncLocalStorage` in use slows every promise of the process, which costs a step a twentieth of its
// time. The SDK has one for activities and one for each connection, and these functions keep them out of use.
// They rely on when the SDK reads them: check that at an upgrade.
import type { AsyncLocalStorage } from 'node:async_hooks';
import type { CallContext, ConnectionLike } from '@temporalio/client';

/** Gives one raw request a deadline or a signal. `send` must make it at once, with no `await` before. */
export function sendWith<T>(connection: ConnectionLike, context: CallContext, send: () => Promise<T>): Promise<T> {
  const storage = Reflect.get(connection, 'callContextStorage') as AsyncLocalStorage<CallContext>;
  storage.getStore = () => context;
  try {
    return send();
  } finally {
    Reflect.deleteProperty(storage, 'getStore');
  }
}

/** For a worker's connection. The SDK gives it each activity's signal, which it stores and never reads. */
export function withoutAbortSignals<Connection extends ConnectionLike>(connection: Connection): Connection {
  connection.withAbortSignal = (_, work) => work();
  return connection;
}
