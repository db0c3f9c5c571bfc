import type { ReactNode } from "react";
import { exists, route } from "../../api/client";
import { useList } from "../../api/queries";
import type { Schedule } from "../../api/types";
import { time } from "../../components/columns";
import { Action, QuickAction } from "../../components/Dialog";
import { Input, JsonInput, readJson, Select } from "../../components/Fields";
import { Page } from "../../components/Page";
import { Empty } from "../../components/States";
import { type Column, ListTable } from "../../components/Table";
import { Badge, To } from "../../components/Values";
import { term } from "../../lib/filter";
import { useProject } from "../../lib/params";
import { places } from "../../lib/places";

const OVERLAPS = [
  ["allow", "start another"],
  ["skip", "skip the tick"],
  ["queue", "wait for it"],
  ["cancel", "cancel it"],
] as const;

const CATCH_UPS = [
  ["latest", "fire the latest"],
  ["all", "fire them all"],
  ["none", "fire none"],
] as const;

const COLUMNS: Column<Schedule>[] = [
  {
    title: "Schedule",
    kind: "wrap",
    cell: ({ id, workflow }) => (
      <>
        <To place={places.runs(term("schedule", id))}>{id}</To>
        <div className="faint">{workflow}</div>
      </>
    ),
  },
  {
    title: "When",
    kind: "wrap",
    cell: ({ cron, timezone }) => (
      <>
        <code>{cron}</code>
        <div className="faint">{timezone}</div>
      </>
    ),
  },
  { title: "State", width: 6, cell: ({ paused }) => <Badge status={paused ? "paused" : "active"} /> },
  { ...time("Last", (schedule) => schedule.last_fire_time), kind: "extra" },
  time("Next", (schedule) => schedule.next_fire_times[0]),
  { title: "Actions", width: 14, kind: "controls", cell: (schedule) => <Controls schedule={schedule} /> },
];

export function Schedules(): ReactNode {
  const list = useList<Schedule>("schedules", {}, 5_000);
  return (
    <Page title="Schedules" actions={<Edit />}>
      <ListTable
        label="Schedules"
        list={list}
        columns={COLUMNS}
        rowKey={({ id }) => id}
        empty={
          <Empty title="No schedules yet">
            <p>A schedule starts a workflow at the times of a cron pattern.</p>
          </Empty>
        }
      />
    </Page>
  );
}

function Controls({ schedule }: { schedule: Schedule }): ReactNode {
  const path = route`schedules/${schedule.id}`;
  const label = schedule.paused ? "Resume" : "Pause";
  return (
    <div className="row">
      <QuickAction label={label} act={(send) => send("POST", `${path}/${label.toLowerCase()}`)} />
      <Edit schedule={schedule} />
      <Action label="Delete" title={`Delete ${schedule.id}?`} tone="danger" act={(send) => send("DELETE", path)}>
        <p>The runs that it has started stay.</p>
      </Action>
    </div>
  );
}

function Edit({ schedule }: { schedule?: Schedule }): ReactNode {
  const project = useProject();
  const { paused, version, priority, budget, tags } = schedule ?? {};
  return (
    <Action
      label={schedule ? "Edit" : "New schedule"}
      title={schedule ? `Edit ${schedule.id}` : "New schedule"}
      confirm="Save"
      act={async (send, { id = "", input, ...fields }) => {
        if (!schedule && (await exists(route`schedules/${id}`, { project })))
          throw new Error(`There is a schedule named ${id} already.`);
        await send("PUT", route`schedules/${id}`, {
          paused,
          version,
          priority,
          budget,
          tags,
          ...fields,
          input: readJson("input", input),
        });
      }}
    >
      <div className="pair">
        <Input label="Name" name="id" required readOnly={schedule !== undefined} defaultValue={schedule?.id} />
        <Input label="Workflow" name="workflow" required defaultValue={schedule?.workflow} />
        <Input label="Cron" name="cron" required placeholder="0 9 * * MON-FRI" defaultValue={schedule?.cron} />
        <Input
          label="Time zone"
          name="timezone"
          required
          defaultValue={schedule?.timezone ?? Intl.DateTimeFormat().resolvedOptions().timeZone}
        />
        <Select
          label="While the last run is unfinished"
          name="overlap"
          options={OVERLAPS}
          defaultValue={schedule?.overlap}
        />
        <Select label="Of missed ticks" name="catch_up" options={CATCH_UPS} defaultValue={schedule?.catch_up} />
      </div>
      <JsonInput label="Input" name="input" value={schedule?.input} />
    </Action>
  );
}
