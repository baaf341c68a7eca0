import { finishChecks } from '../../infra/os/pending-checks.js';

/** See `finishChecks`. Every start calls it, so the guard is loaded only if there is one to make. */
export function finishQuarantines(onWarning?: (message: string) => void): Promise<void> {
  return finishChecks(async (...check) => (await import('./quarantine.js')).quarantineNew(...check), onWarning);
}
