import type { ReactNode } from "react";
import { useList } from "../../api/queries";
import type { Run, Workflow } from "../../api/types";
import { number, time } from "../../components/columns";
import { Action } from "../../components/Dialog";
import { JsonInput, readJson, Select } from "../../components/Fields";
import { Page } from "../../components/Page";
import { Json } from "../../components/payload/Json";
import { Empty, Loaded } from "../../components/States";
import { type Column, ListTable } from "../../components/Table";
import { To } from "../../components/Values";
import { term } from "../../lib/filter";
import { localTime, shortId } from "../../lib/format";
import { useGo, useParam, usePathId, useSetParams } from "../../lib/params";
import { places } from "../../lib/places";
import { BudgetFields, readBudget } from "./actions";
import { everyStep, stepsOf, useWorkflow } from "./definition";
import { Graph } from "./Graph";

const unserved = ({ unserved_steps }: Workflow): string =>
  unserved_steps.length ? `No live worker for ${unserved_steps.join(", ")}` : "";

const COLUMNS: Column<Workflow>[] = [
  { title: "Workflow", width: 14, cell: ({ name }) => <To place={places.workflow(name)}>{name}</To> },
  { title: "Workers", kind: "wrap", cell: (workflow) => unserved(workflow) || "Every step is served" },
  { title: "Version", width: 6.5, kind: "extra", cell: ({ version }) => <code>{shortId(version)}</code> },
  number("Versions", ({ versions }) => versions.length),
  time("Registered", ({ versions, version }) => versions.find((known) => known.version === version)?.registered_at),
  { title: "Runs", width: 4.5, cell: ({ name }) => <To place={places.runs(term("workflow", name))}>List</To> },
];

export function Workflows(): ReactNode {
  const list = useList<Workflow>("workflows", {}, 5_000);
  return (
    <Page title="Workflows">
      <ListTable
        label="Workflows"
        list={list}
        columns={COLUMNS}
        opens={({ name }) => places.workflow(name)}
        empty={
          <Empty title="No workflows yet">
            <p>A worker registers its workflows when it starts.</p>
          </Empty>
        }
      />
    </Page>
  );
}

export function WorkflowPage(): ReactNode {
  const query = useWorkflow(usePathId(), useParam("version"));
  return <Loaded query={query}>{(workflow) => <WorkflowView workflow={workflow} />}</Loaded>;
}

function WorkflowView({ workflow }: { workflow: Workflow }): ReactNode {
  const { name, version, versions } = workflow;
  const setParams = useSetParams();
  const selected = useParam("step");
  const step = everyStep(stepsOf(workflow)).find(({ id }) => id === selected);
  const actions = (
    <>
      <To place={places.runs(term("workflow", name))}>Its runs</To>
      <Select
        inline
        label="Version"
        options={versions.map((known) => [
          known.version,
          `${shortId(known.version)} · ${localTime(known.created_at, "minute")}`,
        ])}
        value={version}
        onChange={({ target }) => setParams({ version: target.value })}
      />
      <StartRun workflow={workflow} />
    </>
  );
  return (
    <Page fills title={name} actions={actions}>
      {unserved(workflow) && <p className="notice held">{unserved(workflow)}.</p>}
      <div className="split graph-first">
        <div className="pane">
          <Graph
            steps={stepsOf(workflow)}
            selected={selected}
            onSelect={(id) => setParams({ step: id === selected ? "" : id }, { replace: true })}
          />
        </div>
        <section className="card panel" aria-label="Definition">
          <div className="panel-head">
            <h2 className="clip">{step?.id ?? "Definition"}</h2>
          </div>
          <div className="stack">
            <Json value={step ?? workflow.definition} />
          </div>
        </section>
      </div>
    </Page>
  );
}

function StartRun({ workflow: { name, version } }: { workflow: Workflow }): ReactNode {
  const go = useGo();
  return (
    <Action
      label="Start a run"
      title={`Start ${name}`}
      confirm="Start"
      tone="primary"
      act={async (send, fields) => {
        const start = { workflow: name, version, input: readJson("input", fields.input), budget: readBudget(fields) };
        go(places.run((await send<Run>("POST", "runs", start)).run_id));
      }}
    >
      <JsonInput label="Input" name="input" />
      <BudgetFields />
    </Action>
  );
}
