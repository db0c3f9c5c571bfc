// What the search bar can complete.

export interface Field {
  /** As it is inserted, with its operator. */
  text: string;
  hint: string;
  /** Values that are known without asking. */
  values?: string[];
  /** The facet that has its values. */
  facet?: string;
}

const faceted = (name: string, hint: string): Field => ({ text: `${name}:`, hint, facet: name });

const QUANTITIES: Field[] = [
  { text: "duration>", hint: "such as 2s" },
  { text: "cost>", hint: "in dollars" },
  { text: "tokens>", hint: "in and out" },
];

export const TRACE_FIELDS: Field[] = [
  faceted("status", "of the trace"),
  { text: "has:", hint: "in any span", values: ["error", "unpriced", "score", "feedback"] },
  faceted("model", "in any span"),
  faceted("user", "id"),
  faceted("tool", "name"),
  faceted("name", "of the trace"),
  ...QUANTITIES,
  faceted("session", "id"),
  faceted("tag", "of any span"),
  faceted("service", "name"),
  faceted("version", "of the service"),
  faceted("env", "environment"),
  faceted("span", "name"),
  faceted("kind", "of any span"),
  faceted("provider", "of a model"),
  faceted("entity", "agent, workflow or tool"),
  faceted("thread", "id"),
  { text: "score.", hint: "name<0.5", facet: "score" },
  { text: "feedback.", hint: "thumbs:down", facet: "feedback" },
  { text: "attr.", hint: "key:value" },
  { text: "meta.", hint: "key:value" },
  { text: "ttft>", hint: "time to first token" },
  { text: "spans>", hint: "count" },
  { text: "level>=", hint: "of a log", values: ["debug", "info", "warn", "error", "fatal"] },
  { text: "trace:", hint: "start of an id" },
  { text: "run:", hint: "id" },
];

const RUN_STATUSES = ["running", "waiting", "paused", "needs_attention", "completed", "failed", "cancelled"];

export const runFields = (workflows: string[]): Field[] => [
  { text: "status:", hint: "of the run", values: RUN_STATUSES },
  { text: "workflow:", hint: "name", values: workflows },
  { text: "step:", hint: "open, or failed" },
  { text: "reason:", hint: "for a pause", values: ["budget_exceeded", "unpriced_model", "paused"] },
  { text: "has:", hint: "ask, parent or unpriced", values: ["ask", "parent", "unpriced"] },
  ...QUANTITIES,
  ...["user", "session", "tag", "version", "schedule", "run", "parent"].map((name) => ({ text: `${name}:`, hint: "" })),
];
