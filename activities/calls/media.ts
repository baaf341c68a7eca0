import { existsSync } from 'node:fs';
import { extname, resolve } from 'node:path';
import { hashOf, journalKey } from '../../infra/journal.js';
import type { Entry } from '../../src/plan/journal.js';
import { type MediaRequest, namesAFile } from '../../src/plan/media.js';
import type { MediaCall, MediaReply } from '../contract.js';
import { ModelError } from '../models/errors.js';
import { type CallScope, receiptOf } from '../run/call-scope.js';
import { claimPath } from './item-paths.js';

/** Submits a request, or looks at its job. Both the job and the result go into the journal. */
export async function callMedia(scope: CallScope, call: MediaCall): Promise<MediaReply> {
  const { site, trustedPaths, round, job, limitMs } = call;
  const { journal } = scope;
  const request = await withOwnDestination(scope, call);
  const { destination } = request;
  const key = journalKey(site, request);
  const jobKey = `${key}-job-${round}`;
  const { fingerprintOf, MediaJobEnded, pollMedia, startMedia } = await import('../media/index.js');
  const [setting, inherits] = await Promise.all([scope.setting(), scope.inherits()]);
  const source = job === undefined ? await fingerprintOf(request, { ...setting, trustedPaths }) : undefined;
  // A path is all that the key knows of a file. The old run's result stands only if its files are still there, unchanged.
  const isCurrent = (old: Entry<'media'>): boolean =>
    old.source === source && (old.saved === undefined || existsSync(resolve(setting.workspace, old.saved)));
  const done = await journal.find<'media'>(key, inherits && job === undefined, isCurrent);
  if (done) return { ...receiptOf(done), output: done.output, destination };
  const submitted =
    job === undefined ? await journal.find<'job'>(jobKey, inherits, (old) => old.source === source) : undefined;
  if (submitted) return { workedMs: 0, job: submitted.job, pollAfterMs: 0, reused: submitted.reused };

  const limit = scope.limit(limitMs);
  const { allowHosts, seed } = setting.spec;
  const context = { ...setting, trustedPaths, allowHosts, signal: limit.signal, idempotencyKey: hashOf(seed, jobKey) };
  const outcome = await (job === undefined ? startMedia(request, context) : pollMedia(request, job, context))
    .catch((error: unknown) => {
      if (!limit.isOver()) throw error instanceof MediaJobEnded ? Object.assign(error, { isJobOver: true }) : error;
      throw new ModelError(
        'timeout',
        `The provider did not answer within ${Math.round(limitMs / 1000)} s.`,
        'transient',
      );
    })
    .finally(limit.end);

  if ('output' in outcome) {
    const { usage, ...result } = outcome;
    const made = { ...result, source: source ?? (await journal.read<'job'>(jobKey))?.source };
    const { task, input } = request;
    const entry = await journal.record(key, { kind: 'media', task, input, ...made }, scope.stamp(usage));
    return { ...receiptOf(entry), output: entry.output, destination };
  }
  const standing =
    job === undefined ? await journal.record(jobKey, { kind: 'job', ...outcome, source }, scope.stamp()) : outcome;
  return { workedMs: scope.workedMs, job: standing.job, pollAfterMs: standing.pollAfterMs };
}

async function withOwnDestination(scope: CallScope, { request, writer }: MediaCall): Promise<MediaRequest> {
  const { destination } = request;
  if (!writer || !namesAFile(destination)) return request;
  // After a dot, the item's number would be taken for the format.
  return { ...request, destination: await claimPath(scope, destination, writer, extname(destination) ? '.' : '-') };
}
