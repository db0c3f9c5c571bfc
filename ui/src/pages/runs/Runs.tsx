import type { ReactNode } from "react";
import { type Page as Listed, useGet, useList } from "../../api/queries";
import type { Run, Workflow } from "../../api/types";
import { number, time } from "../../components/columns";
import { NoMatches, Toolbar } from "../../components/filter/Toolbar";
import { runFields } from "../../components/filter/vocabulary";
import { Page } from "../../components/Page";
import { type Column, ListTable } from "../../components/Table";
import { Badge, Cost, To, Tokens } from "../../components/Values";
import { useParam, useSelection } from "../../lib/params";
import { places } from "../../lib/places";
import { Bulk } from "./Bulk";
import { runDuration } from "./RunPage";
import { reasonOf } from "./Waits";

const COLUMNS: Column<Run>[] = [
  time("Started", (run) => run.created_at, "time"),
  { title: "Status", width: 8.5, cell: (run) => <Badge status={run.status} /> },
  {
    title: "Run",
    cell: (run) => (
      <>
        <To place={places.run(run.run_id)}>{run.workflow}</To>{" "}
        <span className="preview">{run.error?.message ?? reasonOf(run)}</span>
      </>
    ),
  },
  { ...number("Duration", runDuration, "duration"), width: 6.5, kind: "number extra" },
  { ...number("Tokens", (run) => <Tokens of={run.usage} />, "tokens"), kind: "number extra" },
  number("Cost", (run) => <Cost of={run} />, "cost"),
];

export function Runs(): ReactNode {
  const list = useList<Run>("runs", { ...useSelection(), sort: useParam("sort") }, 3_000);
  const workflows = useGet<Listed<Workflow>>("workflows", { limit: 200 }).data?.items.map(({ name }) => name) ?? [];
  return (
    <Page title="Runs" actions={<Bulk />}>
      <Toolbar
        list="runs"
        fields={runFields(workflows)}
        placeholder="workflow:support_ticket status:failed step:send"
      />
      <ListTable
        label="Runs"
        list={list}
        columns={COLUMNS}
        rowKey={(run) => run.run_id}
        opens={(run) => places.run(run.run_id)}
        empty={
          <NoMatches noun="runs">
            Start one from <To place={{ to: "/workflows" }}>a workflow's page</To>, or from an SDK.
          </NoMatches>
        }
      />
    </Page>
  );
}
