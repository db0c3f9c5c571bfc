// A definition is a tree of lists and blocks, so nested boxes lay it out.

import {
  Bot,
  Clock,
  Hourglass,
  Layers,
  type LucideIcon,
  Repeat,
  Split,
  StepForward,
  Undo2,
  Workflow,
} from "lucide-react";
import type { ReactNode } from "react";
import type { RunStep } from "../../api/types";
import { Badge, Cost, toneOf } from "../../components/Values";
import { nanos, plural, words } from "../../lib/format";
import type { StepDefinition } from "./definition";

const ICONS: Record<string, LucideIcon> = {
  agent: Bot,
  wait_for: Hourglass,
  sleep: Clock,
  parallel: Split,
  map: Layers,
  loop: Repeat,
  workflow: Workflow,
  compensation: Undo2,
};

const BY_URGENCY = [
  "outcome_unknown",
  "failed",
  "running",
  "waiting",
  "ready",
  "pending",
  "cancelled",
  "completed",
  "skipped",
];

export function mostUrgent(steps: RunStep[]): RunStep | undefined {
  const rank = (step: RunStep): number => BY_URGENCY.indexOf(step.status);
  return steps.reduce<RunStep | undefined>((best, step) => (best && rank(best) <= rank(step) ? best : step), undefined);
}

interface Props {
  steps: StepDefinition[];
  /** By step id. Without them, only the definition is drawn. */
  instances?: Map<string, RunStep[]>;
  selected?: string;
  onSelect: (id: string) => void;
}

export function Graph(props: Props): ReactNode {
  return (
    <section className="card graph" aria-label="Workflow graph">
      <Flow {...props} />
    </section>
  );
}

function Flow({ steps, ...shared }: Props): ReactNode {
  return (
    <ol className="flow">
      {steps.map((step) => (
        <li key={step.id}>
          <div className={step.steps || step.branches ? "block" : "leaf"}>
            <Node step={step} {...shared} />
            {step.compensate && <Node step={{ ...step.compensate, type: "compensation" }} {...shared} />}
            {step.steps && <Flow steps={step.steps} {...shared} />}
            {step.branches && (
              <div className="branches">
                {Object.entries(step.branches).map(([name, branch]) => (
                  <div key={name}>
                    <div className="branch-name">{name}</div>
                    <Flow steps={branch} {...shared} />
                  </div>
                ))}
              </div>
            )}
          </div>
        </li>
      ))}
    </ol>
  );
}

function Node({ step, instances, selected, onSelect }: Omit<Props, "steps"> & { step: StepDefinition }): ReactNode {
  const own = instances?.get(step.id) ?? [];
  const lead = mostUrgent(own);
  const status = lead?.compensated ? "undone" : lead?.status;
  const Icon = ICONS[step.type] ?? StepForward;
  const sum = (read: (instance: RunStep) => number): number =>
    own.reduce((total, instance) => total + read(instance), 0);
  const spent = { total_cost: sum((at) => at.total_cost ?? 0) || null, unpriced_count: sum((at) => at.unpriced_count) };
  const notes = [
    step.event ? `waits for “${step.event}”` : (step.workflow ?? words(step.type)),
    step.effect === "at_most_once" && "at most once",
    step.when != null && "conditional",
    own.length > 1 && `${sum((at) => Number(at.status === "completed"))} of ${own.length} done`,
    lead && own.length === 1 && lead.attempts > 1 && plural(lead.attempts, "attempt"),
    own.length === 1 && lead?.duration_ns != null && nanos(lead.duration_ns),
    lead?.reused && "reused",
  ];
  return (
    <button
      type="button"
      className={`node ${toneOf(status ?? "")} ${step.type === "compensation" ? "undo" : ""}`}
      aria-pressed={selected === step.id}
      onClick={() => onSelect(step.id)}
    >
      <span className="node-head">
        <Icon /> <strong className="clip grow">{step.id}</strong> {status && <Badge status={status} />}
      </span>
      <span className="faint">
        {notes.filter(Boolean).join(" · ")}
        {Boolean(spent.total_cost ?? spent.unpriced_count) && (
          <>
            {" · "}
            <Cost of={spent} />
          </>
        )}
      </span>
    </button>
  );
}
