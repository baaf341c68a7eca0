// What Perdure uses of the SDK's experimental and hidden API, apart from this folder's other files. Check all at an upgrade.
import { asyncLocalStorage, Context } from '@temporalio/activity';
import type { WorkerOptions } from '@temporalio/worker';
import { isOwnProcess } from '../os/heap.js';

/** Without this Temporal would retry a failing workflow task for ever, and a bug would look like a hang. */
export const FAIL_WORKFLOW_ON_ERROR: Partial<WorkerOptions> = {
  workflowFailureErrorTypes: { '*': ['Error', 'NondeterminismError'] },
};

export function getCancellationCause(activity: Context): { workerShutdown?: boolean; cancelRequested?: boolean } {
  return activity.cancellationDetails ?? {};
}

/**
 * The only way to an activity's context. Call it before the activity's first `await`, since it takes the SDK's storage out
 * of use (see async-context.ts). A library's host may have activities of its own, so there the storage stays.
 */
export function takeActivityContext(): Context {
  const context = Context.current();
  if (isOwnProcess()) asyncLocalStorage.disable();
  return context;
}
