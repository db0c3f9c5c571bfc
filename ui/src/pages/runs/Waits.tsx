// Why a run is not going on, in plain words, beside what a person can do about it.

import type { ReactNode } from "react";
import { asText, isRecord } from "../../api/json";
import type { Run, RunStep, Waiting } from "../../api/types";
import { Failure } from "../../components/payload/Failure";
import { Payload } from "../../components/payload/Payload";
import { Time, To } from "../../components/Values";
import { plural, sentence } from "../../lib/format";
import { places } from "../../lib/places";
import { isFinished, Resolve, ResumeWithBudget, SendEvent } from "./actions";

const WAITS_SHOWN = 10;

const PAUSES: Record<string, string> = {
  paused: "It was paused, and starts no step until it is resumed.",
  parent_paused: "The run that started it is paused.",
  budget_exceeded: "It has spent more than its budget, and needs a higher one to go on.",
  unpriced_model:
    "It called a model that has no price, so its budget cannot be kept. Price the model, or resume anyway.",
};

/** The run's own reason, without the code before it. */
export const reasonOf = ({ status_reason: reason }: Run): string =>
  reason ? (PAUSES[reason] ?? sentence(reason.replace(/^\w+: /, ""))) : "";

const needsPerson = ({ waiting }: RunStep): boolean =>
  waiting?.ask != null || waiting?.reason === "outcome_unknown" || waiting?.reason === "compensation_failed";

export function Waits({ run }: { run: Run }): ReactNode {
  const waiting = run.steps?.filter((step) => step.waiting && (!isFinished(run) || needsPerson(step))) ?? [];
  const shown = waiting.toSorted((a, b) => Number(needsPerson(b)) - Number(needsPerson(a))).slice(0, WAITS_SHOWN);
  const code = run.status_reason?.split(":")[0] ?? "";
  const isOwnReason = code !== "" && !waiting.some((step) => step.waiting?.reason === code);
  return (
    <>
      {run.error && <Failure of={{ ...run.error, kind: `Failed${run.error.path ? ` at ${run.error.path}` : ""}` }} />}
      {isOwnReason && (
        <div className="notice held">
          <span className="grow">{reasonOf(run)}</span>
          {["budget_exceeded", "unpriced_model"].includes(code) && <ResumeWithBudget run={run} />}
        </div>
      )}
      {shown.map((step) => step.waiting && <Wait key={step.path} run={run} step={step} waiting={step.waiting} />)}
      {waiting.length > shown.length && (
        <p className="faint">And {plural(waiting.length - shown.length, "more step")}.</p>
      )}
    </>
  );
}

function explain({ path, child_run_id }: RunStep, { reason, event, key, until, message }: Waiting): ReactNode {
  const step = <strong>{path}</strong>;
  const deadline = until && (
    <>
      {" "}
      until <Time at={until} />
    </>
  );
  switch (reason) {
    case "event":
      return (
        <>
          {step} waits for the event “{event}”{key && ` with the key “${key}”`}
          {deadline}.
        </>
      );
    case "sleep":
      return (
        <>
          {step} sleeps{deadline}.
        </>
      );
    case "backoff":
      return (
        <>
          {step} failed, and waits to try again{deadline}.
        </>
      );
    case "no_worker":
      return (
        <>
          {step} is ready, but <To place={{ to: "/workers" }}>no worker</To> that runs it is connected.
        </>
      );
    case "outcome_unknown":
      return (
        <>
          The worker of {step} went silent, so it may or may not have had its effect. It will not run again unless you
          say so.
        </>
      );
    case "child_run":
      return (
        <>
          {step} waits for <To place={places.run(child_run_id ?? "")}>a child run</To>.
        </>
      );
    default:
      return `${sentence(message)}.`;
  }
}

function Wait({ run, step, waiting }: { run: Run; step: RunStep; waiting: Waiting }): ReactNode {
  const ask = isRecord(waiting.ask) ? waiting.ask : {};
  return (
    <div className={needsPerson(step) ? "notice held" : "notice"}>
      <div className="stack tight grow">
        {ask.title != null && <strong className="ask">{asText(ask.title)}</strong>}
        {ask.details != null && <Payload value={ask.details} />}
        <p>{explain(step, waiting)}</p>
      </div>
      {waiting.reason === "event" ? <SendEvent step={step} /> : needsPerson(step) && <Resolve run={run} step={step} />}
    </div>
  );
}
