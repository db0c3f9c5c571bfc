import type { ReactNode } from "react";
import { useList } from "../../api/queries";
import type { Worker } from "../../api/types";
import { time } from "../../components/columns";
import { Page } from "../../components/Page";
import { Empty } from "../../components/States";
import { type Column, ListTable } from "../../components/Table";
import { Badge, To } from "../../components/Values";
import { places } from "../../lib/places";

const COLUMNS: Column<Worker>[] = [
  { title: "Worker", cell: (worker) => worker.worker_id },
  { title: "State", width: 6, cell: ({ live }) => <Badge status={live ? "live" : "gone"} /> },
  {
    title: "Serves",
    kind: "wrap",
    cell: ({ workflows }) =>
      workflows?.map(({ name, version, steps }) => (
        <div key={`${name} ${version}`}>
          <To place={places.workflow(name, version ?? undefined)}>{name}</To>{" "}
          <span className="faint">{steps?.join(", ") ?? "every step"}</span>
        </div>
      )),
  },
  time("Last seen", (worker) => worker.last_seen_at),
];

export function Workers(): ReactNode {
  const list = useList<Worker>("workers", {}, 2_000);
  return (
    <Page title="Workers">
      <ListTable
        label="Workers"
        list={list}
        columns={COLUMNS}
        empty={
          <Empty title="No worker is connected">
            <p>A worker is listed from its first poll until five minutes after its last.</p>
          </Empty>
        }
      />
    </Page>
  );
}
