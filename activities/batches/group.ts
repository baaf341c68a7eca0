// Queueing a request and reading its result reach no provider, so one activity does that for many calls.
import pLimit from 'p-limit';
import { limitHeapGrowth } from '../../infra/os/heap.js';
import { READS_AT_ONCE } from '../../infra/records/run-store.js';
import { type CallOutcome, type GroupedCall, PAGE_SIZE } from '../../src/protocol/activities.js';
import { type ActivityHandler, describeFailure } from '../runtime/activity-wrapper.js';
import { CallScope } from '../runtime/call-scope.js';
import { type CallInterceptor, intercept } from '../runtime/interceptor.js';
import { type CallGroup, callGroups } from './call.js';
import type { QueuePage } from './records.js';
import { getRecords, readJobs, readRelativesJobs } from './stored-jobs.js';

/** Each call is made as an activity of its own would be, with its own place in the journal and in traces. */
export function inGroups(
  callModel: ActivityHandler<'callModel'>,
  interceptors: CallInterceptor[],
): ActivityHandler<'callBatchedModels'> {
  return async (scope, { calls, failures }) => {
    if (calls.length === PAGE_SIZE) limitHeapGrowth();
    const records = getRecords(scope.run);
    const pages = new Map<string, QueuePage>();
    const group: CallGroup = {
      failures,
      failed: new Map(),
      own: await readJobs(records, (await scope.runEnv()).spec.seed),
      relatives: await readRelativesJobs(scope),
      queue(terms, request) {
        const key = JSON.stringify(terms);
        const page = pages.get(key) ?? { terms, requests: [] };
        page.requests.push(request);
        pages.set(key, page);
      },
    };

    const scopes: CallScope[] = [];
    scope.signal.addEventListener('abort', () => {
      for (const each of scopes) each.abandon();
    });
    async function make({ place, call }: GroupedCall): Promise<CallOutcome> {
      scope.signal.throwIfAborted();
      const info = { ...scope.info, activityId: place, activityType: 'callModel' };
      const own = new CallScope(scope.services, scope.store, info, call.site, scope.client);
      scopes.push(own);
      callGroups.set(own, group);
      try {
        return { reply: await intercept(interceptors, own, call, () => callModel(own, call)) };
      } catch (error) {
        scope.signal.throwIfAborted();
        return { failure: await describeFailure(own, error) };
      }
    }

    const outcomes = await Promise.all(calls.map(make));
    await pLimit(READS_AT_ONCE).map(pages.values(), (page) => records.addPage(page));
    return { outcomes };
  };
}
