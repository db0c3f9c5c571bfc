import type { ReactNode } from "react";
import { useList } from "../api/queries";
import { useTail } from "../api/tail";
import type { Log } from "../api/types";
import { time, traceLink } from "../components/columns";
import { LiveToggle, NoMatches, Toolbar, useIsLive } from "../components/filter/Toolbar";
import { Page } from "../components/Page";
import { Json } from "../components/payload/Json";
import { LongText } from "../components/payload/LongText";
import { type Column, ListTable } from "../components/Table";
import { Badge } from "../components/Values";
import { useParam, useSelection } from "../lib/params";

const SHORT_MESSAGE = 300;

const COLUMNS: Column<Log>[] = [
  time("Time", (log) => log.time, "time"),
  { title: "Level", width: 5.5, cell: (log) => <Badge status={log.level} /> },
  {
    title: "Message",
    kind: "wrap",
    cell: ({ message, attributes }) =>
      attributes == null && message.length <= SHORT_MESSAGE ? (
        message
      ) : (
        <details>
          <summary>{message.slice(0, SHORT_MESSAGE)}</summary>
          {message.length > SHORT_MESSAGE && <LongText text={message} />}
          {attributes != null && <Json value={attributes} />}
        </details>
      ),
  },
  { title: "Service", width: 9, kind: "extra", cell: (log) => log.resource?.service_name },
  traceLink(),
];

/** A log has no id, and one that has arrived may since have been listed. */
function withArrivals(arrived: Log[], listed: Log[]): Log[] {
  const identity = (log: Log): string => `${log.time} ${log.span_id} ${log.message}`;
  const known = new Set(listed.map(identity));
  return [...arrived.filter((log) => !known.has(identity(log))), ...listed];
}

const keys = new WeakMap<Log, string>();
let keysGiven = 0;

/** Two logs may be the same in every field. */
function keyOf(log: Log): string {
  const key = keys.get(log) ?? String(keysGiven++);
  keys.set(log, key);
  return key;
}

export function Logs(): ReactNode {
  const selection = useSelection();
  const list = useList<Log>("logs", { ...selection, sort: useParam("sort") });
  const { arrived, isConnected } = useTail<Log>("logs", selection.q, useIsLive());
  return (
    <Page title="Logs">
      <Toolbar list="logs" placeholder='level>=warn service:support-desk "a phrase"'>
        <LiveToggle isConnected={isConnected} />
      </Toolbar>
      <ListTable
        label="Logs"
        list={list}
        columns={COLUMNS}
        adjust={(rows) => withArrivals(arrived, rows)}
        rowKey={keyOf}
        empty={<NoMatches noun="logs">Logs come from an SDK's log handler, or over OpenTelemetry.</NoMatches>}
      />
    </Page>
  );
}
