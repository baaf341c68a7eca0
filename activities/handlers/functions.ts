// The user's guardrails and callbacks.
import { hashValues } from '../../infra/records/hash.js';
import { journalKey } from '../../infra/records/journal.js';
import type { Begun } from '../../infra/records/run-store.js';
import { Failure, getErrorMessage } from '../../src/common/errors.js';
import { asText, stringifyJson } from '../../src/common/json.js';
import { GUARDRAIL_LIMIT_MS } from '../../src/protocol/calls/activity-options.js';
import type { CallbackOutcome, JournalEntry } from '../../src/protocol/journal.js';
import { CALLBACK_LIMIT_MS, openCallback, reportCancel } from '../callbacks/deliver.js';
import type { ActivityHandler } from '../runtime/activity-wrapper.js';
import type { CallScope } from '../runtime/call-scope.js';
import { claimEffects } from '../tools/effects.js';
import { getCodeVersion, hasNewCode } from '../tools/reuse.js';
import { getTarget } from './prepare.js';

const CUT_OFF = 'it was cut off by a crash, and its outcome is unknown.';
const BEGUN_ELSEWHERE = 'another run of its family has begun it, and its outcome is unknown.';

/** What a run's relatives have done with one result and one callback. */
interface Deliveries {
  /** A call that did not plainly fail: one that today's code made, if there is any. */
  earlier?: JournalEntry<'callback'>;
  failures: number;
  /** A call is under way or was cut off, and none has ended. */
  isBegun?: boolean;
}

const NONE: Deliveries = { failures: 0 };

class TimedOut extends Error {}

async function limited<T>(scope: CallScope, ms: number, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const limit = scope.limit(ms);
  try {
    return await work(limit.signal);
  } catch (error) {
    throw limit.isOver() ? new TimedOut(`it did not finish within ${ms / 1000} s`) : error;
  } finally {
    limit.end();
  }
}

/** A rerun calls a guardrail afresh, as its code may be what was edited. */
export const checkGuardrail: ActivityHandler<'checkGuardrail'> = async (scope, { site, guardrail, output }) => {
  const { name } = guardrail;
  const key = journalKey(site, output);
  const found = await scope.journal.read<'guardrail'>(key);
  if (found) return { workedMs: found.workedMs, objection: found.objection };

  const runEnv = await scope.runEnv();
  const verdict = await limited(scope, GUARDRAIL_LIMIT_MS, (signal) =>
    runEnv.code.callFunction(getTarget(runEnv, guardrail), output, { signal }),
  ).catch((error: unknown) => {
    throw new Failure('guardrail', `The guardrail ${name} could not check the answer: ${getErrorMessage(error)}`);
  });
  const [passed, feedback = null] = Array.isArray(verdict) ? verdict : [verdict];
  if (typeof passed !== 'boolean') {
    const got = stringifyJson(runEnv.redactor.json(verdict)).slice(0, 200);
    throw new Failure(
      'guardrail',
      `The guardrail ${name} returned ${got}. Make it return a boolean, or [passed, feedback].`,
    );
  }
  const objection = passed ? undefined : asText(runEnv.redactor.json(feedback)) || `It did not pass ${name}.`;
  const entry = await scope.journal.record(key, { kind: 'guardrail', name, objection }, scope.stamp());
  return { workedMs: entry.workedMs, objection: entry.objection };
};

/**
 * A callback is a side effect like any other: one that a crash cut off is not made again, and neither is one that has had
 * the same step's result from a relative. The other events are news of this run.
 */
export const callCallback: ActivityHandler<'callCallback'> = async (scope, request) => {
  const { site, callback, event, repeatsChanged } = request;
  const { journal, run } = scope;
  const key = journalKey(site, site.stepId, event);
  const found = await journal.read<'callback'>(key);
  if (found) return { problem: found.problem };

  const runEnv = await scope.runEnv();
  const receiver = hashValues('url' in callback ? callback.url : callback.name);
  const code = 'file' in callback ? await getCodeVersion(scope, runEnv, { source: 'code', ...callback }) : undefined;
  const record = async (outcome: CallbackOutcome): Promise<{ problem?: string }> => {
    const entry = await journal.record(key, { kind: 'callback', receiver, ...outcome }, { ...scope.stamp(), code });
    return { problem: entry.problem };
  };
  const isOfStep = event.type === 'on_step_complete';
  const { earlier, failures, isBegun } = isOfStep ? await findDeliveries(scope, key, receiver, code) : NONE;
  const hasChanged = site.reuse && earlier !== undefined && hasNewCode(earlier, code);
  if (hasChanged && repeatsChanged === undefined) return { hasChanged };
  const mayRepeat = !site.reuse || (repeatsChanged && (hasChanged || !earlier));
  // This is not journalled, as only the relative's own entry can say whether a later rerun may call again.
  if (isBegun && !mayRepeat) return { problem: BEGUN_ELSEWHERE };
  if (earlier && !mayRepeat) return { problem: (await journal.adopt(key, earlier, { code })).problem };

  const open = () => openCallback(runEnv, run.id, callback, scope.signal);
  // Loading code takes long enough for a crash to fall in it, and is no side effect yet.
  const loaded = 'file' in callback ? await open() : undefined;
  await scope.beginEffect();
  // Each failure allows the family one more call.
  const effects = isOfStep ? [hashValues('callback', key, receiver, failures)] : [];
  const begun = run.key('begun', key);
  const isFirst = await run.store.putIfAbsent(begun, { effects } satisfies Begun);
  if (!isFirst) return record({ problem: CUT_OFF, isUnknown: true });
  if (isOfStep && !(await claimEffects(scope, begun, effects, mayRepeat))) return { problem: BEGUN_ELSEWHERE };
  const told = site.label ? { ...event, label: site.label } : event;
  const outcome = await limited(scope, CALLBACK_LIMIT_MS, async (signal) =>
    (loaded ?? (await open()))(told, key, signal),
  ).then(
    (): CallbackOutcome => ({}),
    (error: unknown) => ({
      problem: runEnv.redact(getErrorMessage(error)),
      isUnknown: error instanceof TimedOut || undefined,
    }),
  );
  return record(outcome);
};

async function findDeliveries(
  { journal }: CallScope,
  key: string,
  receiver: string,
  code: string | undefined,
): Promise<Deliveries> {
  async function find(): Promise<Deliveries> {
    const entries: JournalEntry<'callback'>[] = [];
    for await (const entry of journal.findInFamily<'callback'>(key, true)) entries.push(entry);
    if (!entries.length) return { failures: 0, isBegun: !(await journal.readInFamily('begun', key).next()).done };
    const calls = entries.filter((it) => (it.receiver ?? receiver) === receiver);
    const delivered = calls.filter((it) => !it.problem || it.isUnknown);
    const earlier = delivered.find((it) => it.code === code) ?? delivered[0];
    return { earlier, failures: calls.length - delivered.length };
  }
  const found = await find();
  if (found.earlier) return found;
  // Relatives that claim at once must have counted the same failures.
  return (await journal.relatives({ isFresh: true })).family ? find() : found;
}

export const reportCancelled: ActivityHandler<'reportCancelled'> = async (scope) => ({
  notice: await reportCancel(await scope.runEnv(), scope.run),
});
