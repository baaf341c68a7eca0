import { addAbortListener } from 'node:events';
import type { Backend } from '../../infra/backend.js';
import { sendWith } from '../../infra/temporal/async-context.js';

const CLOSE_EVENT = 2;

/**
 * Waits for a run's last execution to close, and rejects when `signal` aborts. The SDK's `result()` would fetch the
 * checkpoint of every execution on the way, and hold them all through the listeners that it leaves on the signal.
 */
export async function untilClosed(
  { client, namespace }: Pick<Backend, 'client' | 'namespace'>,
  workflowId: string,
  signal: AbortSignal,
): Promise<void> {
  for (let runId: string | null | undefined; ; ) {
    signal.throwIfAborted();
    const poll = new AbortController();
    const listener = addAbortListener(signal, () => poll.abort());
    const execution = { workflowId, runId };
    const request = { namespace, execution, waitNewEvent: true, historyEventFilterType: CLOSE_EVENT };
    const { history } = await sendWith(client.connection, { abortSignal: poll.signal }, () =>
      client.workflowService.getWorkflowExecutionHistory(request),
    ).finally(() => listener[Symbol.dispose]());
    const [close] = history?.events ?? [];
    if (!close) continue;
    runId = close.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
    if (!runId) return;
  }
}
