import { Download } from "lucide-react";
import { type ReactNode, useId } from "react";
import { apiUrl } from "../../api/client";
import { useList } from "../../api/queries";
import { useTail } from "../../api/tail";
import type { Trace } from "../../api/types";
import { LiveToggle, NoMatches, Toolbar, useIsLive } from "../../components/filter/Toolbar";
import { Page } from "../../components/Page";
import { ListTable } from "../../components/Table";
import { type Selection, useParam, useProject, useSelection } from "../../lib/params";

import { COLUMNS, opensTrace } from "./columns";
import { EarlierSpenders } from "./EarlierSpenders";

/** A trace arrives again with each change, and only its latest state is shown. */
function withArrivals(arrived: Trace[], listed: Trace[]): Trace[] {
  const byId = new Map([...listed, ...arrived.toReversed()].map((trace) => [trace.trace_id, trace]));
  return [...byId.values()].sort((a, b) => Date.parse(b.start_time) - Date.parse(a.start_time));
}

export function Traces(): ReactNode {
  const selection = useSelection();
  const sort = useParam("sort");
  const isLive = useIsLive();
  const list = useList<Trace>("traces", { ...selection, sort }, isLive ? 10_000 : undefined);
  const { arrived, isConnected } = useTail<Trace>("traces", selection.q, isLive, list.dataUpdatedAt);
  return (
    <Page title="Traces">
      <Toolbar>
        <LiveToggle isConnected={isConnected} />
        <Export selection={selection} />
      </Toolbar>
      <EarlierSpenders selection={selection} sort={sort} />
      <ListTable
        label="Traces"
        list={list}
        columns={COLUMNS}
        adjust={(rows) => (arrived.length ? withArrivals(arrived, rows) : rows)}
        rowKey={(trace) => trace.trace_id}
        opens={opensTrace}
        empty={<NoMatches noun="traces" />}
      />
    </Page>
  );
}

const EXPORTS = [
  ["Whole traces, as JSONL", "traces.jsonl", { format: "jsonl" }],
  ["A row a trace, as CSV", "traces.csv", { format: "csv" }],
  ["A row a span, as CSV", "spans.csv", { format: "csv", rows: "spans" }],
] as const;

function Export({ selection }: { selection: Selection }): ReactNode {
  const id = useId();
  const project = useProject();
  return (
    <>
      <button type="button" popoverTarget={id}>
        <Download /> Export
      </button>
      <div id={id} popover="auto" className="popover">
        {EXPORTS.map(([label, file, shape]) => (
          <a
            key={file}
            className="button quiet"
            download={file}
            href={apiUrl("export", { project, ...selection, ...shape })}
          >
            {label}
          </a>
        ))}
      </div>
    </>
  );
}
