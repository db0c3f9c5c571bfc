import { X } from "lucide-react";
import { type ReactNode, useMemo } from "react";
import { route } from "../../api/client";
import { useFindElsewhere } from "../../api/elsewhere";
import { useGet } from "../../api/queries";
import type { Run } from "../../api/types";
import { Page, Section } from "../../components/Page";
import { Loaded } from "../../components/States";
import { UserLink } from "../../components/UserLink";
import { Badge, Cost, Facts, Time, To, Tokens } from "../../components/Values";
import { term } from "../../lib/filter";
import { compact, duration, money, shortId } from "../../lib/format";
import { useParam, usePathId, useSetParams } from "../../lib/params";
import { places } from "../../lib/places";
import { isFinished, RunActions } from "./actions";
import { stepsOf, useWorkflow } from "./definition";
import { Graph } from "./Graph";
import { History, useHistory } from "./History";
import { InputAndOutput, StepPanel } from "./StepPanel";
import { Waits } from "./Waits";

const refreshMs = (run?: Run): number | false => (run && !isFinished(run) ? 1_000 + (run.steps?.length ?? 0) : false);

export function RunPage(): ReactNode {
  const id = usePathId();
  const query = useGet<Run>(route`runs/${id}`, {}, { refreshMs });
  useFindElsewhere("runs", term("run", id), query.error);
  return <Loaded query={query}>{(run) => <RunView run={run} />}</Loaded>;
}

function RunView({ run }: { run: Run }): ReactNode {
  const workflow = useWorkflow(run.workflow, run.version);
  const history = useHistory(run);
  const selected = useParam("step");
  const setParams = useSetParams();
  const select = (step: string): void =>
    setParams({ step: step === selected ? "" : step, path: "" }, { replace: true });
  const instances = useMemo(() => Map.groupBy(run.steps ?? [], (step) => step.step_id), [run.steps]);
  return (
    <Page fills title={run.workflow} status={<Badge status={run.status} />} actions={<RunActions run={run} />}>
      <RunFacts run={run} />
      <div className="stack tight waits">
        <Waits run={run} />
      </div>
      <div className="split graph-first">
        <div className="pane">
          <Loaded query={workflow}>
            {(found) => <Graph steps={stepsOf(found)} instances={instances} selected={selected} onSelect={select} />}
          </Loaded>
        </div>
        {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and may hold nothing else that takes the focus. */}
        <section className="card panel" aria-label={selected ? "Step" : "Run"} tabIndex={0}>
          <div className="panel-head">
            <h2 className="clip">{selected || "The whole run"}</h2>
            {selected && (
              <button type="button" className="quiet end" aria-label="Back to the whole run" onClick={() => select("")}>
                <X />
              </button>
            )}
          </div>
          <div className="stack">
            {selected ? (
              <StepPanel run={run} instances={instances.get(selected) ?? []} history={history.data?.items ?? []} />
            ) : (
              <>
                <InputAndOutput of={run} />
                <Section title="History">
                  <Loaded query={history}>{({ items }) => <History entries={items} />}</Loaded>
                </Section>
              </>
            )}
          </div>
        </section>
      </div>
    </Page>
  );
}

export const runDuration = ({ created_at, finished_at }: Run): string =>
  duration(finished_at ? Date.parse(finished_at) - Date.parse(created_at) : null);

function Against({
  spent,
  most,
  format,
}: {
  spent: number;
  most?: number | null;
  format: (amount: number) => string;
}): ReactNode {
  return (
    most != null && (
      <>
        {" "}
        of {format(most)}{" "}
        <meter
          aria-label="Share of the budget spent"
          value={spent}
          max={most}
          low={most * 0.8}
          high={most * 0.999}
          optimum={0}
        />
      </>
    )
  );
}

function RunFacts({ run }: { run: Run }): ReactNode {
  const { usage, budget, forks } = run;
  const other = (id?: string | null): ReactNode => id && <To key={id} place={places.run(id)}>{`${shortId(id)} `}</To>;
  return (
    <Facts
      inline
      of={{
        Started: <Time at={run.created_at} />,
        Duration: run.finished_at && runDuration(run),
        Cost: (
          <>
            <Cost of={run} />
            <Against spent={run.total_cost ?? 0} most={budget?.max_cost} format={money} />
          </>
        ),
        Tokens: (
          <>
            <Tokens of={usage} />
            <Against
              spent={(usage.input_tokens ?? 0) + (usage.output_tokens ?? 0)}
              most={budget?.max_tokens}
              format={compact}
            />
          </>
        ),
        Trace: <To place={places.trace(run.trace_id)}>{shortId(run.trace_id)}</To>,
        Version: <To place={places.workflow(run.workflow, run.version)}>{shortId(run.version)}</To>,
        User: run.user_id && <UserLink id={run.user_id} />,
        Session: run.session_id && <To place={places.session(run.session_id)}>{run.session_id}</To>,
        Schedule: run.schedule_id,
        Tags: run.tags.join(", "),
        "Parent run": other(run.parent_run_id),
        "Forked from": other(run.forked_from),
        Forks: forks.length > 0 && forks.slice(-5).map(other),
      }}
    />
  );
}
