import { workflowInfo } from '@temporalio/workflow';
import type { Json } from '../../src/common/json.js';
import { allSteps } from '../../src/plan/step-traits.js';
import type { Step } from '../../src/plan/steps.js';
import type { CallOutcome, GroupedCall, TokenPrices, ToolCatalogue, Value } from '../../src/protocol/activities.js';
import { emptyReport, type Report, type ReportSink, type StepStatus } from '../../src/protocol/report.js';
import type { Adjustments, RunSpec } from '../../src/protocol/run.js';
import { Boundary } from './boundary.js';
import type { FrameData } from './frame.js';
import { Reporter } from './reporter.js';
import { ScheduleTimeout } from './schedule-timeout.js';
import { Scope, toVariables } from './scope.js';
import { Semaphore } from './semaphore.js';
import { SharedTimer } from './shared-timer.js';
import { StepTimes } from './step-times.js';
import { Turns } from './turns.js';
import type { Width } from './width.js';

/** What a run remembers of a model that has failed. It is in the checkpoint. */
export interface ModelOutage {
  /** The first failure's message. */
  cause: string;
  /** Until then, calls skip the model. */
  until: number;
  failures: number;
}

/** The wait for a run's batches. */
export interface BatchWait {
  /** Those that share it. */
  steps: Set<string>;
  hasNewRequests?: boolean;
  ended?: Promise<void>;
}

/** All that one execution hands to the next. It is a stored format. */
export interface Checkpoint {
  version: 1;
  frame: FrameData;
  variables: Record<string, Value>;
  report: Report;
  adjustments: Adjustments;
  catalogue: ToolCatalogue;
  /** The costs that are known. */
  spentUsd: number;
  /** What counts against a schedule's timeout. */
  workedMs: number;
  /** When each agent with a `max_rpm` made its requests of the last minute. */
  requests: Record<string, number[]>;
  /** The wake-ups that no gate has acted on yet. */
  woken: string[];
  /** How many executions a resume has begun from a checkpoint. */
  resumes: number;
  /** A resume has begun one, with or without a checkpoint. */
  wasResumed?: true;
  /** How often the run has failed. */
  failures?: number;
  /** How many stored lists and memories there are. */
  lists: number;
  memories: number;
  /** The embedder that memory has when a file names none has failed, and is not called again. */
  lacksDefaultEmbedder?: true;
  /** `--limit` has left out items of a loop. */
  isCut?: true;
  /** A call has given a made-up result. */
  hasStandIns?: true;
  /** By step, in a run with a budget: the most that one of its calls has cost. */
  highestCosts?: Record<string, number>;
  /** `polls`: since its last batch was made. `ended`: its batches when it last had none open. `BatchRound` has the rest. */
  batches?: { polls: number; ended: number; counted: number; awaited: string[]; highestCosts?: Record<string, number> };
  /** The models with a fallback that have failed lately. */
  outages?: Record<string, ModelOutage>;
}

/** With 16 KB of input each at most, their commands fit in the 4 MB that Temporal takes in one message. */
const MAX_CALLS_IN_FLIGHT = 200;
/** A worker holds all the requests of each. */
const MAX_GROUPS_IN_FLIGHT = 4;

/** Continuing as new waits for the calls in flight, so a run does it sooner when there are none. */
const MAX_EVENTS = { idle: 1_500, busy: 6_000 };
const MAX_HISTORY_BYTES = 16_000_000;

export function newCheckpoint(): Checkpoint {
  return {
    version: 1,
    frame: {},
    variables: {},
    report: emptyReport(),
    adjustments: {},
    catalogue: { tools: {}, schemas: {} },
    spentUsd: 0,
    workedMs: 0,
    requests: {},
    woken: [],
    resumes: 0,
    lists: 0,
    memories: 0,
  };
}

/** What all the steps of one execution share. */
export class RunState {
  readonly boundary = new Boundary();
  readonly slots = new Semaphore(MAX_CALLS_IN_FLIGHT);
  readonly reporter: Reporter;
  readonly timer: SharedTimer;
  readonly timeout?: ScheduleTimeout;
  readonly turns?: Turns;
  /** Every step of the Plan, by id. */
  readonly steps: ReadonlyMap<string, Step>;
  readonly hasGates: boolean;
  /** `{{now}}` and the like, outside every other name. */
  readonly clock: Scope;
  /** Stored lists that a template has needed. */
  readonly loaded = new Map<string, Promise<Json>>();
  /** By tool: the question whether its finished calls are made again. */
  readonly questions = new Map<string, Promise<void>>();
  /** By model. Null: it has none. */
  readonly prices = new Map<string, Promise<TokenPrices | null>>();
  /** What each paid call in flight is expected to cost, in a run with a budget. */
  readonly reservations = new Set<{ usd: number }>();
  /** Those of the loops under way that find their own. */
  readonly widths = new Set<Width>();
  /** How many parallel loops are under way that read their pages ahead. */
  loopsReadingAhead = 0;
  batchWait?: BatchWait;
  /** The batched calls that are about to be sent to a worker together. */
  callGroup?: { calls: GroupedCall[]; characters: number; outcomes: Promise<CallOutcome[]> };
  readonly groupSlots = new Semaphore(MAX_GROUPS_IN_FLIGHT);
  /** What its schedule may still spend, as last reported. */
  scheduleLeftUsd?: number;
  /** See `RunInput.isResumed`. */
  isResumed = false;
  /** The run was halted to continue as new. */
  continuing = false;
  /** This execution has called `on_workflow_error` where an earlier release did. */
  hasAlerted = false;
  /** Catching up from the last checkpoint would write output files again, or wait out a `max_rpm` again. */
  isCostlyToCatchUp = false;
  /** The loop items in which a call has failed for good since the last checkpoint. */
  private readonly unjournalledFailures: number[][] = [];

  constructor(
    readonly spec: RunSpec,
    readonly state: Checkpoint,
    /** Its schedule, and no person, has resumed it after a failure. */
    readonly isAutoResumed: boolean,
    /** Default: Temporal's. */
    sink?: ReportSink,
  ) {
    this.steps = new Map([...allSteps(spec.plan.steps)].map((step) => [step.id, step]));
    this.hasGates = [...this.steps.values()].some(({ kind }) => kind === 'approve');
    this.clock = new Scope(toVariables(spec.clock, true));
    if (spec.schedule?.timeoutMs) this.timeout = new ScheduleTimeout(spec.schedule.timeoutMs, state);
    if (spec.test?.takesTurns) this.turns = new Turns(spec.plan.steps);
    this.reporter = new Reporter(state.report, sink, new StepTimes(spec));
    this.timer = new SharedTimer(() => this.reporter.pending({ wakeAt: this.timer.wakeAt }));
  }

  get budgetUsd(): number | undefined {
    return this.state.adjustments.budgetUsd ?? this.spec.budgetUsd;
  }

  /** A trial reads its file's state, and changes none of it. */
  get savesState(): boolean {
    return this.spec.limit === undefined;
  }

  /** Has a gate check the store. */
  wake(id: string): void {
    if (!this.state.woken.includes(id)) this.state.woken.push(id);
  }

  /** False if there is no such wake-up. */
  takeWakeUp(id: string): boolean {
    const index = this.state.woken.indexOf(id);
    return index >= 0 && this.state.woken.splice(index, 1).length > 0;
  }

  get statusWhenHalted(): StepStatus {
    return this.continuing ? 'running' : 'stopped';
  }

  haltIfHistoryIsLong(): void {
    const { historyLength, historySize, continueAsNewSuggested } = workflowInfo();
    // A parallel loop's calls often end together, but all of its items would have to be handed on and begun again.
    const isIdle = this.state.report.pending.calls === 0 && this.loopsReadingAhead === 0;
    const isLong = isIdle
      ? historyLength > MAX_EVENTS.idle || continueAsNewSuggested
      : historyLength > MAX_EVENTS.busy || historySize > MAX_HISTORY_BYTES;
    if (isLong) this.haltToContinue();
  }

  noteUnjournalledFailure(items: number[]): void {
    this.unjournalledFailures.push(items);
  }

  /**
   * A run that moves to another queue catches up from its checkpoint, and the journal has no failed calls. One that was
   * skipped might then succeed, and change all that follows. So a side effect or an approval gets a checkpoint first.
   */
  haltIfAheadOfJournal(items: number[]): void {
    const isOtherItem = (failed: number[]): boolean => failed.some((item, depth) => item !== (items[depth] ?? item));
    if (!this.unjournalledFailures.every(isOtherItem)) this.haltToContinue();
  }

  /** A run that waits for a person is the likeliest to be resumed elsewhere. */
  haltBeforeWaiting(items: number[]): void {
    this.haltIfAheadOfJournal(items);
    if (this.isCostlyToCatchUp && this.state.report.pending.calls === 0) this.haltToContinue();
  }

  private haltToContinue(): void {
    if (this.boundary.halted) return;
    this.continuing = true;
    this.boundary.halt();
  }
}
