import type { Client } from '@temporalio/client';
import { hashValues } from '../../infra/records/hash.js';
import { Ledger } from '../../infra/records/ledger.js';
import { ScheduleStore } from '../../infra/records/schedule-store.js';
import { Failure } from '../../src/common/errors.js';
import type { Receipt, Ref } from '../../src/protocol/activities.js';
import { isUsedUp } from '../../src/protocol/run.js';
import { calculateCost } from '../models/prices.js';
import type { ActivityHandler } from '../runtime/activity-wrapper.js';
import type { CallScope } from '../runtime/call-scope.js';

/** `head` or `result` names the call's journal entry. */
type Charge = Partial<Receipt> & { head?: Ref; result?: Ref };

/** The ledger is what stops the spending, and the next run to begin pauses again, so this may fail. */
export async function pauseForCost(client: Client, schedule: ScheduleStore, maxCostUsd: number): Promise<void> {
  await schedule
    .recordCostPause(maxCostUsd)
    .then((note) => client.schedule.getHandle(schedule.id).pause(note))
    .catch(() => {});
}

interface MaxCost {
  scheduleId: string;
  limitUsd: number;
  spentUsd: number;
}

/** Undefined for a run with no such limit. It is read afresh, so that raising it lets a run that it stopped go on. */
export async function getMaxCost(scope: CallScope): Promise<MaxCost | undefined> {
  const of = (await scope.runEnv()).spec.schedule;
  if (!of) return undefined;
  const schedule = new ScheduleStore(scope.run.store, of.id);
  const limitUsd = (await schedule.read(of.birth))?.rules.maxCostUsd;
  if (limitUsd === undefined) return undefined;
  return { scheduleId: of.id, limitUsd, spentUsd: await new Ledger(schedule, of.birth).total() };
}

export function throwIfSpent(cost: MaxCost | undefined): void {
  if (!cost || !isUsedUp(cost.limitUsd, cost.spentUsd)) return;
  const fix = 'Add the schedule again with a higher --max-cost, and then resume this run.';
  throw new Failure('budget', `The schedule ${cost.scheduleId} has spent its max_cost of $${cost.limitUsd}. ${fix}`);
}

type Work<Input, Result> = (scope: CallScope, input: Input) => Promise<Result>;

/** As `chargedToSchedule`, and refuses the call once that schedule's `max_cost` is spent. */
export function withinMaxCost<Input, Result extends object>(
  work: Work<Input, Result>,
  costsMoney: (input: Input) => boolean = () => true,
): Work<Input, Result> {
  const charged = chargedToSchedule(work);
  return async (scope, input) => {
    if (!costsMoney(input)) return work(scope, input);
    throwIfSpent(await getMaxCost(scope));
    return charged(scope, input);
  };
}

/** Records a call in the ledger of its run's schedule. */
export function chargedToSchedule<Input, Result extends object>(work: Work<Input, Result>): Work<Input, Result> {
  return async (scope, input) => {
    const of = (await scope.runEnv()).spec.schedule;
    if (!of) return work(scope, input);
    const { run } = scope;
    const schedule = new ScheduleStore(run.store, of.id);
    const ledger = new Ledger(schedule, of.birth);
    let leftUsd: number | undefined;

    async function charge({ usage, reused, head, result }: Charge): Promise<void> {
      if (of && usage?.costUsd === null && !reused) await schedule.markUnpriced(of.birth);
      // A call that is found in the journal comes through here again.
      const entry = (head ?? result)?.key;
      const charged = entry && run.key('charged', hashValues(entry));
      if (!usage?.costUsd || reused || (charged && (await run.store.get(charged)))) return;
      const stored = await schedule.read(of?.birth);
      if (!stored) return;
      const totalUsd = await ledger.add(usage.costUsd);
      if (charged) await run.store.put(charged, true);
      const { maxCostUsd } = stored.rules;
      if (maxCostUsd === undefined) return;
      leftUsd = maxCostUsd - totalUsd;
      if (isUsedUp(maxCostUsd, totalUsd)) await pauseForCost(scope.client, schedule, maxCostUsd);
    }

    const result = await work(scope, input).catch(async (error: unknown) => {
      // An answer that was cut off or refused is paid for too.
      if (error instanceof Failure) await charge({ usage: (error as Partial<Receipt>).usage });
      throw error;
    });
    await charge(result);
    return { ...result, leftUsd };
  };
}

/** Few enough to stay below the higher rates that some models have for long prompts. */
const SAMPLE_TOKENS = 1_000;

export const getPrices: ActivityHandler<'getPrices'> = async (scope, { model }) => {
  const { models } = (await scope.runEnv()).spec.plan;
  const cost = await getMaxCost(scope);
  const leftUsd = cost && cost.limitUsd - cost.spentUsd;
  if (!model) return { leftUsd };
  const input = await calculateCost(model, { input: SAMPLE_TOKENS, output: 0 }, models);
  const output = await calculateCost(model, { input: 0, output: SAMPLE_TOKENS }, models);
  if (input === null || output === null) return { leftUsd };
  return { prices: { input: input / SAMPLE_TOKENS, output: output / SAMPLE_TOKENS }, leftUsd };
};
