import type { ReactNode } from "react";
import { route } from "../../api/client";
import { useGet } from "../../api/queries";
import type { HistoryEntry, Run, RunStep } from "../../api/types";
import { Select } from "../../components/Fields";
import { Section } from "../../components/Page";
import { Failure } from "../../components/payload/Failure";
import { Payload } from "../../components/payload/Payload";
import { Loaded } from "../../components/States";
import { Badge, Cost, Facts, Time, To, Tokens } from "../../components/Values";
import { nanos, shortId, words } from "../../lib/format";
import { useParam, useSetParams } from "../../lib/params";
import { places } from "../../lib/places";
import { mostUrgent } from "./Graph";
import { History } from "./History";

const INSTANCES_LISTED = 2_000;

interface Props {
  run: Run;
  /** Of one step: one for each item or round that it has had. */
  instances: RunStep[];
  history: HistoryEntry[];
}

export function StepPanel({ run, instances, history }: Props): ReactNode {
  const path = useParam("path");
  const setParams = useSetParams();
  const step = instances.find((instance) => instance.path === path) ?? mostUrgent(instances);
  if (!step || (step.status === "pending" && !step.started_at))
    return <p className="faint">The run has not reached this step.</p>;
  const listed = new Set([...instances.slice(0, INSTANCES_LISTED), step]);
  const entries = history.filter((entry) => entry.path === step.path);
  return (
    <>
      {instances.length > 1 && (
        <Select
          inline
          label="Instance"
          options={[...listed].map(({ path, status }) => [path, `${path} · ${words(status)}`])}
          value={step.path}
          onChange={({ target }) => setParams({ path: target.value }, { replace: true })}
        />
      )}
      <Facts
        inline
        of={{
          Status: <Badge status={step.status} />,
          Started: step.started_at && <Time at={step.started_at} />,
          Duration: step.duration_ns != null && nanos(step.duration_ns),
          Attempts: step.attempts || null,
          Model: step.model,
          Tokens: step.model && <Tokens of={step.usage} />,
          Cost: step.model && <Cost of={step} />,
          "Child run": step.child_run_id && <To place={places.run(step.child_run_id)}>{shortId(step.child_run_id)}</To>,
        }}
      />
      {step.error && <Failure of={step.error} />}
      <Values key={step.path} runId={run.run_id} step={step} />
      {entries.length > 0 && (
        <Section title="Attempts">
          <History entries={entries} />
        </Section>
      )}
    </>
  );
}

function Values({ runId, step }: { runId: string; step: RunStep }): ReactNode {
  const query = useGet<RunStep>(
    route`runs/${runId}/steps/${step.path}`,
    {},
    {
      enabled: step.status !== "skipped",
      refreshMs: (read) => read !== undefined && read.status !== step.status && 200,
    },
  );
  return step.status !== "skipped" && <Loaded query={query}>{(whole) => <InputAndOutput of={whole} />}</Loaded>;
}

export function InputAndOutput({ of: { input, output } }: { of: { input?: unknown; output?: unknown } }): ReactNode {
  return Object.entries({ Input: input, Output: output }).map(
    ([title, value]) =>
      value != null && (
        <Section key={title} title={title}>
          <Payload value={value} />
        </Section>
      ),
  );
}
