// How many items of a loop run at once, when the file leaves that to the provider's replies.

export const MAX_WIDTH = 200;

/** It is kept in the loop's frame. */
export interface WidthState {
  size: number;
  /** When a rate limit last narrowed it. */
  narrowedAt?: number;
}

/** After a refusal, it grows by one for each round of calls, and not for each call, for this long. */
const CAUTION_MS = 60_000;

export class Width {
  /** A call has said how much room there is. */
  hasHeard = false;

  constructor(
    private readonly state: WidthState,
    /** What it has when the provider tells of no more room. */
    private readonly usual: number,
    /** The run's loops that are finding their width. They share the room. */
    private readonly peers: ReadonlySet<Width>,
  ) {}

  get size(): number {
    return Math.floor(this.state.size);
  }

  /**
   * The headers are a call's length out of date, so taking more than half of the room would overshoot it. A minute's
   * limit may be enforced by the second, so a step takes a tenth: what is then refused gets through within seconds.
   */
  noteReply(headroom: number): void {
    const { size, narrowedAt = -Infinity } = this.state;
    this.hasHeard = true;
    const room = headroom / Math.max(1, this.peers.size);
    const wider = Date.now() - narrowedAt < CAUTION_MS ? size + 1 / size : Math.max(size + 1, room / 10);
    this.state.size = Math.min(MAX_WIDTH, Math.max(this.usual, room / 2), wider);
  }

  /** Calls that were in flight together are refused together, and narrow it once. */
  noteRateLimit(sentAt: number): void {
    if (sentAt <= (this.state.narrowedAt ?? -Infinity)) return;
    Object.assign(this.state, { size: Math.max(1, this.state.size / 2), narrowedAt: Date.now() });
  }
}
