import type { Heartbeat, ModelCall, SpanKind, Usage } from "../generated/types.js";
import { add, combineUsage, override } from "../trace/usage.js";

/** The daemon takes 10,000 calls in a report. Folding starts earlier, to leave room for models not yet seen. */
const FOLD_CALLS_FROM = 9_900;

/** What an ended span says of a model call. Times are in milliseconds. */
export interface Spent {
  model?: string | undefined;
  provider?: string | undefined;
  responseId?: string | undefined;
  usage?: Usage | undefined;
  start: number;
  end: number;
}

/** A span's place under a step, which decides whether its usage is its own or repeats that of its descendants. */
export class Tally {
  kind: SpanKind | undefined;
  spent: Spent | undefined;
  /** Another span has the same response. */
  isCopy = false;
  #hasUsageBelow = false;
  /** There is usage below, with no tool in between. */
  #wraps = false;

  constructor(
    private readonly ledger: Ledger,
    private readonly parent?: Tally,
  ) {}

  child(): Tally {
    return new Tally(this.ledger, this);
  }

  /** Enters a span that has ended. If the step's report covers it, gives the marks that the span must carry. */
  report(spent: Spent): { runId: string; stepId: string } | undefined {
    const { ledger } = this;
    if (ledger.isClosed) return undefined;
    if (spent.model) ledger.lastSeen = { model: spent.model, provider: spent.provider };
    if (!spent.usage) return undefined;
    this.spent = spent;
    let isDirect = true;
    for (let above = this.parent; above; above = above.parent) {
      above.#hasUsageBelow = true;
      above.#wraps ||= isDirect;
      isDirect &&= above.kind !== "tool_call" && above.kind !== "mcp_tool_call";
    }
    ledger.enter(this, this.#isModelCall && !this.#wraps ? spent.responseId : undefined);
    return ledger;
  }

  /** The daemon's rule for a trace: a model call counts unless it wraps another, and other spans only as leaves. */
  get counts(): boolean {
    return this.#isModelCall ? !this.#wraps && !this.isCopy : !this.#hasUsageBelow;
  }

  get #isModelCall(): boolean {
    const { kind = "generic" } = this;
    return kind === "model_generation" || kind === "embedding" || (kind === "generic" && Boolean(this.spent?.model));
  }
}

type Model = Pick<ModelCall, "model" | "provider">;

/** Collects what one attempt of a step has spent. */
export class Ledger {
  /** Spans that end after this count in the trace by themselves. */
  isClosed = false;
  lastSeen: Model = {};
  /** What the body set on the step itself. */
  ownModel: Model | undefined;
  #ownUsage: Usage | undefined;
  readonly #spenders: Tally[] = [];
  /** By response id, the latest call that counts. */
  readonly #responses = new Map<string, Tally>();

  constructor(
    readonly runId: string,
    readonly stepId: string,
    private readonly onChange: () => void,
  ) {}

  enter(tally: Tally, responseId: string | undefined): void {
    if (responseId) this.#claim(responseId, tally);
    this.#spenders.push(tally);
    this.onChange();
  }

  setUsage(usage: Usage): void {
    this.#ownUsage = combineUsage(this.#ownUsage, usage, override);
    this.onChange();
  }

  /** The totals so far. */
  spending(): Heartbeat {
    const calls: ModelCall[] = [];
    let total: Usage | undefined;
    for (const { counts, spent } of this.#spenders) {
      if (!counts || !spent?.usage) continue;
      const { model, provider } = spent.model ? spent : (this.ownModel ?? {});
      const isSame = (call: ModelCall) => call.model === model && call.provider === provider;
      const earlier = calls.length >= FOLD_CALLS_FROM ? calls.find(isSame) : undefined;
      if (earlier) earlier.usage = combineUsage(earlier.usage, spent.usage, add) ?? {};
      else calls.push({ model, provider, usage: spent.usage });
      total = combineUsage(total, spent.usage, add);
    }
    const model = this.ownModel ?? this.lastSeen;
    if (this.#ownUsage) return { ...model, usage: combineUsage(total, this.#ownUsage, override) };
    return total ? { ...model, usage: total, calls } : model;
  }

  /** Of two overlapping calls with one id, the earlier is a copy. The id alone proves nothing: caches repeat them. */
  #claim(responseId: string, tally: Tally): void {
    const other = this.#responses.get(responseId);
    if (other?.spent && tally.spent && other.spent.end > tally.spent.start) {
      const copy = other.spent.start > tally.spent.start ? tally : other;
      copy.isCopy = true;
    }
    if (!tally.isCopy) this.#responses.set(responseId, tally);
  }
}
