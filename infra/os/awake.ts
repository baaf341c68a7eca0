// The clock and the timers of every time limit. They leave out time for which the machine slept or the process was
// stopped. No system clock does both, so a tick that comes late, with no CPU time to explain it, counts as such a pause.

/** Node fires a longer timer at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

const TICK_MS = 100;
/** The most that a pause counts for. It allows for a tick that waited for its turn on a busy machine. */
const LATE_TICK_MS = 300;

let pausedMs = 0;
let last: { at: number; cpuMs: number } | undefined;

function tick(): void {
  const { user, system } = process.cpuUsage();
  const now = { at: performance.now(), cpuMs: (user + system) / 1000 };
  if (last) pausedMs += Math.max(0, now.at - last.at - (now.cpuMs - last.cpuMs) - LATE_TICK_MS);
  else setInterval(tick, TICK_MS).unref();
  last = now;
}

/** Milliseconds for which this process has been awake. Only the difference of two readings has a meaning. */
export function awakeMs(): number {
  const at = performance.now();
  // Asking for the CPU time is slow, and no pause fits in a shorter time.
  if (!last || at - last.at > LATE_TICK_MS) tick();
  return at - pausedMs;
}

/** As `setTimeout`, and returns a function that clears it. Without `ref` it does not keep the process alive. */
export function afterAwake(ms: number, callback: () => void, { ref = true } = {}): () => void {
  const dueAt = awakeMs() + ms;
  let timer: NodeJS.Timeout;
  function set(leftMs: number): void {
    const pausedBefore = pausedMs;
    const fire = (): void => {
      const stillLeftMs = dueAt - awakeMs();
      if (stillLeftMs > 0 && (pausedMs > pausedBefore || leftMs > LONGEST_TIMER_MS)) set(stillLeftMs);
      else callback();
    };
    timer = setTimeout(fire, Math.min(leftMs, LONGEST_TIMER_MS));
    if (!ref) timer.unref();
  }
  set(ms);
  return () => clearTimeout(timer);
}

export function timeoutError(): DOMException {
  return new DOMException('The time limit was reached.', 'TimeoutError');
}

/** As `AbortSignal.timeout`. */
export function awakeTimeout(ms: number): AbortSignal {
  const controller = new AbortController();
  afterAwake(ms, () => controller.abort(timeoutError()), { ref: false });
  return controller.signal;
}
