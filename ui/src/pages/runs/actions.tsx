// What a person can do to a run.

import { type ReactNode, useState } from "react";
import { route } from "../../api/client";
import type { EventReply, Run, RunStep } from "../../api/types";
import { Action, QuickAction } from "../../components/Dialog";
import { Amount, JsonInput, readJson, readNumber, Select } from "../../components/Fields";
import { money } from "../../lib/format";
import { useGo } from "../../lib/params";
import { places } from "../../lib/places";

export const isFinished = ({ status }: Run): boolean => ["completed", "failed", "cancelled"].includes(status);

export function RunActions({ run }: { run: Run }): ReactNode {
  const path = route`runs/${run.run_id}`;
  return (
    <>
      {!isFinished(run) && run.status !== "paused" && (
        <QuickAction label="Pause" act={(send) => send("POST", `${path}/pause`)} />
      )}
      {run.status_reason === "paused" && <QuickAction label="Resume" act={(send) => send("POST", `${path}/resume`)} />}
      {run.status === "failed" && (
        <Action label="Retry" title="Retry this run?" act={(send) => send("POST", `${path}/retry`)}>
          <p>It goes on from what failed. Completed steps do not run again.</p>
        </Action>
      )}
      <Fork run={run} />
      {!isFinished(run) && (
        <Action
          label="Cancel"
          title="Cancel this run?"
          confirm="Cancel the run"
          tone="danger"
          act={(send) => send("POST", `${path}/cancel`)}
        >
          <p>Its running steps and child runs are told to stop, and its compensations run.</p>
        </Action>
      )}
    </>
  );
}

function Fork({ run }: { run: Run }): ReactNode {
  const go = useGo();
  const stepIds = [
    ...new Set(run.steps?.filter((step) => step.started_at && !step.compensates).map((step) => step.step_id)),
  ];
  const versions = [
    ["", "the same"],
    ["latest", "the latest"],
  ] as const;
  return (
    <Action
      label="Fork"
      title="Fork this run"
      act={async (send, { from_step, version, input }) => {
        const fork = {
          from_step: from_step || undefined,
          version: version || undefined,
          input: readJson("input", input),
        };
        go(places.run((await send<Run>("POST", route`runs/${run.run_id}/fork`, fork)).run_id));
      }}
    >
      <p>A new run reuses the earlier steps at no cost, and runs the rest again, even those marked at most once.</p>
      <div className="pair">
        <Select
          label="From"
          name="from_step"
          options={[["", "the start"], ...stepIds.map((id) => [id, id] as const)]}
        />
        <Select label="Version" name="version" options={versions} />
      </div>
      <JsonInput label="Another input, if any" name="input" />
    </Action>
  );
}

export function BudgetFields({ run }: { run?: Run }): ReactNode {
  return (
    <div className="pair">
      <Amount label="Most cost, in dollars" name="max_cost" defaultValue={run?.budget?.max_cost ?? ""} />
      <Amount label="Most tokens" name="max_tokens" step={1} defaultValue={run?.budget?.max_tokens ?? ""} />
    </div>
  );
}

export function readBudget({ max_cost, max_tokens }: Record<string, string>): Run["budget"] {
  return max_cost || max_tokens ? { max_cost: readNumber(max_cost), max_tokens: readNumber(max_tokens) } : undefined;
}

export function ResumeWithBudget({ run }: { run: Run }): ReactNode {
  return (
    <Action
      label="Resume"
      title="Resume with a budget"
      tone="primary"
      act={(send, fields) => send("POST", route`runs/${run.run_id}/resume`, { budget: readBudget(fields) })}
    >
      <p>The budget covers the whole run, which has spent {money(run.total_cost ?? 0)} so far.</p>
      <BudgetFields run={run} />
    </Action>
  );
}

export function SendEvent({ step: { waiting } }: { step: RunStep }): ReactNode {
  return (
    <Action
      label={`Send “${waiting?.event}”`}
      title={`Send the event “${waiting?.event}”`}
      confirm="Send"
      tone="primary"
      act={(send, { payload }) =>
        send<EventReply>("POST", "events", {
          name: waiting?.event,
          key: waiting?.key,
          payload: readJson("payload", payload),
        })
      }
    >
      <p>It wakes every run that waits for it{waiting?.key && ` with the key “${waiting.key}”`}.</p>
      <JsonInput label="Payload, if any" name="payload" />
    </Action>
  );
}

export function Resolve({ run, step }: { run: Run; step: RunStep }): ReactNode {
  const [action, setAction] = useState("complete");
  const choices = [
    ["complete", "It had its effect: complete the step"],
    ["retry", "It did not: run the step again"],
    ["fail", "Give it up: fail the step"],
  ] as const;
  return (
    <Action
      label="Resolve"
      title={`Resolve ${step.path}`}
      tone="primary"
      act={(send, { output }) =>
        send("POST", route`runs/${run.run_id}/steps/${step.path}/resolve`, {
          action,
          output: readJson("output", output),
        })
      }
    >
      <Select
        label="What happened"
        options={choices}
        value={action}
        onChange={({ target }) => setAction(target.value)}
      />
      {action === "complete" && <JsonInput label="Its output, if any" name="output" />}
    </Action>
  );
}
