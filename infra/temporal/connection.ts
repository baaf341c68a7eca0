import { Connection, defaultGrpcRetryOptions, isGrpcServiceError } from '@temporalio/client';
import { getErrorMessage, UsageError } from '../../src/common/errors.js';
import { releasingContexts } from './async-context.js';
import type { Server } from './own-server.js';
import { retrying } from './retries.js';

const OWN_SERVER_TIMEOUT_MS = 5000;
const EMBEDDED_TIMEOUT_MS = 60_000;
export const GRPC_NOT_FOUND = 5;
const GRPC_PERMISSION_DENIED = 7;
const GRPC_UNAUTHENTICATED = 16;

/** Calls wait for about ten minutes, for a killed engine to be started again or for room on its disk. */
export function embeddedConnection({ connectionOptions }: Server): Connection {
  const retries = { ...defaultGrpcRetryOptions({ maxAttempts: 1_200 }), delayFunction: () => 500 };
  return releasingContexts(
    Connection.lazy({
      ...connectionOptions,
      connectTimeout: EMBEDDED_TIMEOUT_MS,
      interceptors: [retrying(retries)],
      channelArgs: {
        'grpc.initial_reconnect_backoff_ms': 100,
        'grpc.max_reconnect_backoff_ms': 500,
        'grpc.enable_http_proxy': 0,
      },
    }),
  );
}

export function awaitEmbedded(connection: Connection, { connectionOptions }: Server): Promise<void> {
  return connection.ensureConnected().catch((error: unknown) => {
    throw new UsageError(
      `The Temporal engine at ${connectionOptions.address} does not answer (${getErrorMessage(error)}). Run \`perdure engine stop\` and try again.`,
    );
  });
}

function explain(error: unknown, { namespace, connectionOptions: { address } }: Server): string {
  const code = [error, (error as Error).cause].find(isGrpcServiceError)?.code;
  if (code === GRPC_NOT_FOUND) {
    return `The Temporal server at ${address} has no namespace "${namespace}". Create it, or set TEMPORAL_NAMESPACE to one that it has.`;
  }
  if (code === GRPC_PERMISSION_DENIED || code === GRPC_UNAUTHENTICATED) {
    return `The Temporal server at ${address} refused access to the namespace "${namespace}". Check TEMPORAL_API_KEY, TEMPORAL_NAMESPACE and the TEMPORAL_TLS_* settings.`;
  }
  return `Cannot reach the Temporal server at ${address}. Start it, or correct TEMPORAL_ADDRESS (or the profile in temporal.toml) and its TLS settings, or unset them to use the embedded engine.`;
}

export async function connectToOwn(server: Server): Promise<Connection> {
  let connection: Connection | undefined;
  try {
    connection = releasingContexts(
      Connection.lazy({
        ...server.connectionOptions,
        connectTimeout: OWN_SERVER_TIMEOUT_MS,
        interceptors: [retrying()],
      }),
    );
    await connection.ensureConnected();
    const service = connection.workflowService;
    await connection.withDeadline(Date.now() + OWN_SERVER_TIMEOUT_MS, () =>
      service.describeNamespace({ namespace: server.namespace }),
    );
    return connection;
  } catch (error) {
    await connection?.close();
    throw new UsageError(explain(error, server));
  }
}
