import { number } from '../../common/format.js';
import { own } from '../../common/json.js';
import type { Plan } from '../../plan/plan.js';
import { allSteps } from '../../plan/step-traits.js';
import { namePlace } from '../../protocol/item-names.js';
import type { LiveEvent } from '../../protocol/live-event.js';
import { type StepRecord, stepRecords } from '../../protocol/records/run-record.js';
import type { Report } from '../../protocol/report.js';
import { oneLine, paint, printable } from '../terminal.js';
import { duration } from './format.js';
import { LogSampler, type Screen, type Snapshot } from './screen.js';

export type Display = Plan['display'];

const VERBOSE_CHARACTERS = 1_000;
/** Lines that are kept while a question has the terminal. */
const MAX_HELD_LINES = 2_000;
/** A larger Plan is drawn less often, so that drawing stays a small share of the work. */
const MS_PER_STEP = 1;

function getVerboseSteps(plan: Plan): Set<string> {
  const steps = [...allSteps(plan.steps)];
  return new Set(steps.flatMap((step) => ('agent' in step && own(plan.agents, step.agent)?.verbose ? step.id : [])));
}

/** Decides what a display mode shows, and draws it on a timer. Reports and events are only buffered. */
export class ProgressView {
  private readonly sampler = new LogSampler();
  private readonly verboseSteps: Set<string>;
  private readonly timer: NodeJS.Timeout;
  private lines: string[] = [];
  private dropped = 0;
  private report?: Report;
  private snapshot?: Snapshot;
  private isStale = false;
  private isPaused = false;

  constructor(
    private readonly screen: Screen,
    private readonly display: Display,
    private plan: Plan | undefined,
  ) {
    this.verboseSteps = plan ? getVerboseSteps(plan) : new Set();
    const size = [...allSteps(plan?.steps ?? [])].length;
    this.timer = setInterval(() => this.update(), Math.max(screen.intervalMs, size * MS_PER_STEP)).unref();
  }

  /** For a scheduled run, whose Plan is stored only once a worker has it. */
  setPlan(plan: Plan | undefined): void {
    this.plan = plan;
    this.isStale = true;
  }

  onReport(report: Report): void {
    this.report = report;
    this.isStale = true;
  }

  onEvent(event: LiveEvent): void {
    if (this.display === 'silent') return;
    if (event.type === 'print') {
      this.log([printable(event.text).replace(/\n$/, '')]);
    } else if (event.type === 'trouble') {
      const line = paint('yellow', `${oneLine(namePlace(event))}: ${oneLine(event.message)}`);
      this.log(this.sampler.pass(event.stepId, line));
    } else if (event.type === 'call') {
      if (!this.isPaused) this.screen.endStream(namePlace(event));
      this.log(this.callLines(event));
    } else if (this.display !== 'minimal' && !this.isPaused) {
      if (event.type === 'text') this.screen.extendStream(namePlace(event), event.delta);
      else {
        // So that the step is named before its text.
        if (this.isStale && !this.snapshot) this.update();
        this.screen.beginStream(namePlace(event), event.stepId);
      }
    }
  }

  /** Lines that stay. They must be `printable` already. */
  log(lines: string[]): void {
    for (const line of lines) {
      if (this.isPaused && this.lines.length >= MAX_HELD_LINES) this.dropped++;
      else this.lines.push(line);
    }
  }

  /** Gives the terminal to `work`. */
  async pausing<T>(work: () => Promise<T>): Promise<T> {
    this.update();
    this.screen.release();
    this.isPaused = true;
    try {
      return await work();
    } finally {
      this.isPaused = false;
    }
  }

  /** Without `steps`, the latest report is treated as final. */
  close(steps?: StepRecord[]): void {
    clearInterval(this.timer);
    this.isPaused = false;
    this.update();
    if (this.display !== 'silent') this.screen.conclude(steps ?? this.snapshot?.steps ?? [], Date.now());
    this.screen.release();
    this.isPaused = true;
  }

  private update(): void {
    if (this.isPaused) return;
    const { plan, report, lines } = this;
    if (this.isStale && plan && report && this.display !== 'silent') {
      this.snapshot = { plan, report, steps: stepRecords(plan, report) };
    }
    if (this.dropped) lines.push(`${number(this.dropped)} more lines came during the question, and were not kept.`);
    [this.lines, this.dropped, this.isStale] = [[], 0, false];
    this.screen.update(lines, this.snapshot, Date.now());
  }

  private callLines({ stepId, place, label, ms, summary }: Extract<LiveEvent, { type: 'call' }>): string[] {
    const { display } = this;
    const isVerbose = display === 'verbose' || (display === 'normal' && this.verboseSteps.has(stepId));
    if (!isVerbose && display !== 'debug') return [];
    const cut = display === 'debug' ? 0 : summary.length - VERBOSE_CHARACTERS;
    const text = cut > 0 ? `${summary.slice(0, VERBOSE_CHARACTERS)}… (${number(cut)} more characters)` : summary;
    const body = printable(text).trim().split('\n');
    return [
      `${paint('bold', oneLine(namePlace({ place, label })))} ${paint('dim', `answered in ${duration(ms)}`)}`,
      ...body.map((line) => `${paint('dim', '  |')} ${line}`),
    ];
  }
}
