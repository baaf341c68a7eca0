// What a run's journal holds. These are stored formats: fields may be added, and none may change its meaning.

import type { FailureKind } from '../common/errors.js';
import type { Json, JsonObject } from '../common/json.js';
import type { Attachment } from './attachments.js';
import type { AssistantMessage, TextMessage, ToolMessage, Usage } from './conversation.js';
import type { FailedItem } from './records/state-record.js';
import type { ApprovalRequest } from './run.js';

/** A journal entry, and a hash of its content. A conversation is held by the ref of its last answer. */
export interface Ref {
  key: string;
  digest: string;
}

/** Another conversation, or its `last` so many messages. */
export type Transcript = { head: Ref; last?: number };

export type Addition =
  /** `transcript` goes before the text. */
  | (TextMessage & { transcript?: Transcript })
  | ToolMessage
  | { role: 'tool'; callId: string; name: string; result: Ref };

export interface Stamp {
  /** The activity's id, such as `research[3]/tool/search/2`. */
  place: string;
  stepId: string;
  /** Epoch milliseconds. */
  startedAt: number;
  workedMs: number;
  usage?: Usage;
  /** It was made and paid for by another run of the family. */
  reused?: true;
  /** `CallSite.pass` of the call. */
  pass?: number;
}

/** Hashes of a file's content around a call. Null: there was no file. */
export interface FileChange {
  before?: string | null;
  after: string | null;
}

export interface NamedFile extends FileChange {
  /** The call wrote the content that the file already had. */
  isRewritten?: true;
}

/** The file that a step or a built-in tool wrote. */
export interface FileWrite extends FileChange {
  path: string;
  /** The path that a media call chose, which its request may give only in part. */
  wanted?: string;
  /** The path that its loop item got, if another item had the one that it wanted. */
  itemPath?: string;
}

/** What decides whether another run may reuse an entry. None of it is in the digest, so it changes no later key. */
export interface Dependencies {
  file?: FileWrite;
  /** By path: the files that the call's arguments name. */
  namedFiles?: Record<string, NamedFile>;
  /** A hash of the tools file and the code that it imports. */
  code?: string;
  /** Present if it is not the one that the family shares. */
  idempotencyKey?: string;
  /** Why a model's answer did not fit its schema, in the words that the model was then sent. */
  invalid?: string;
  /** The outcome is unknown because of a crash, and through no failure of the tool's. */
  isCrash?: true;
  /** Notices about a model, which the run gives once however many calls they are true of. */
  runNotices?: string[];
}

export interface CallbackOutcome {
  problem?: string;
  /** It may have had its effect in spite of the problem. */
  isUnknown?: true;
}

/** A model call, which is also one link of its conversation. */
interface ModelCallEntry {
  kind: 'model';
  model: string;
  parent?: Ref;
  additions: Addition[];
  message: AssistantMessage;
  /** The message is a summary. It takes the place of all but the conversation's opening and so many last messages. */
  keepLast?: number;
  notice?: string;
}

/** `rejected`: the arguments did not fit, so nothing ran. `unknown`: it was cut off and may have had its effect. */
export type ToolStatus = 'ok' | 'rejected' | 'error' | 'unknown';

export interface ToolEntry {
  kind: 'tool';
  name: string;
  arguments: JsonObject;
  status: ToolStatus;
  /** For any status but `ok`, what went wrong. */
  value: Json;
  failureKind?: FailureKind;
  notice?: string;
  /** Those that failed before the last. */
  failedAttempts?: number;
  /** The pictures in the result. */
  attachments?: Attachment[];
}

export interface RecordedDecision {
  /** A wait that took its event is `approved`. `revised`: the answer was sent back to its agent. */
  verdict: 'approved' | 'denied' | 'revised' | 'timed_out' | 'withdrawn';
  reason?: string;
  /** The event's data, or the person's own version of an answer. */
  value?: Json;
}

export interface Passage {
  /** Its file, from the workspace. */
  source: string;
  text: string;
}

/** A few passages of a document, or one memory. `id` is a hash of the record, and `key` where the store has it. */
export interface PageRef {
  id: string;
  size: number;
  key: string;
}

/** The vectors of one embedder. `id` is a hash of its address, name and settings. */
export interface Space {
  id: string;
  dimensions: number;
}

/** The pages of one embedding call. Whoever embeds any of them holds `lock`. */
export interface EmbeddingBatch {
  lock: string;
  pages: PageRef[];
  characters: number;
}

export type EntryBody =
  | ModelCallEntry
  | ToolEntry
  | ({ kind: 'decision'; request: ApprovalRequest; event?: string; decidedAt?: number } & RecordedDecision)
  /** `source` is a hash of the file that it was made from, and `saved` the file that it wrote. */
  | { kind: 'media'; task: string; input: string; output: string; source?: string; saved?: string }
  | { kind: 'file'; path: string }
  | { kind: 'job'; job: Json; pollAfterMs: number; source?: string }
  | { kind: 'guardrail'; name: string; objection?: string }
  /** `receiver` is a hash of the function's name or the URL. */
  | ({ kind: 'callback'; receiver?: string } & CallbackOutcome)
  | { kind: 'wait'; until: number }
  | { kind: 'recall'; notes: string[] }
  | { kind: 'knowledge'; query: string; passages: Passage[]; notices: string[] }
  /** What a search found to have no vectors under `prefix`. */
  | { kind: 'unembedded'; prefix: string; space: Space; batches: EmbeddingBatch[] }
  /** A query's has its `vector`, in base64. Those of passages are in the index. */
  | { kind: 'embedding'; model: string; space: Space; texts: number; vector?: string }
  /** The file's state as the run read it at its start, or what the run saved at its end. */
  | { kind: 'state'; values: JsonObject; failed?: FailedItem[]; isSaved?: true; notices?: string[] };

export type EntryKind = EntryBody['kind'];
export type JournalEntry<Kind extends EntryKind = EntryKind> = Extract<EntryBody, { kind: Kind }> &
  Stamp &
  Dependencies & { digest: string };

/** A model call that failed. It is kept beside the journal, since the run did not act on an answer. */
export type FailedCall = Pick<ModelCallEntry, 'model' | 'additions'> & Stamp & { kind: 'failed'; error: string };
