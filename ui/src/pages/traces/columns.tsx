import { CircleAlert } from "lucide-react";
import type { Trace } from "../../api/types";
import { number, spending, time } from "../../components/columns";
import type { Column } from "../../components/Table";
import { UserLink } from "../../components/UserLink";
import { Badge, To } from "../../components/Values";
import { count, nanos, plural } from "../../lib/format";
import type { Place } from "../../lib/params";
import { places } from "../../lib/places";

export const COLUMNS: Column<Trace>[] = [
  time("Started", (trace) => trace.start_time, "time"),
  {
    title: "Status",
    width: 6.25,
    cell: ({ status, stale, error_count }) => (
      <>
        <Badge status={stale ? "stale" : status} />
        {status !== "error" && error_count > 0 && (
          <span className="bad-text failed-spans" title={plural(error_count, "failed span")}>
            <CircleAlert /> {error_count}
          </span>
        )}
      </>
    ),
  },
  {
    title: "Trace",
    cell: ({ trace_id, name, input_preview }) => (
      <>
        <To place={places.trace(trace_id)}>{name}</To> <span className="preview">{input_preview}</span>
      </>
    ),
  },
  { title: "User", width: 8.5, kind: "extra", cell: ({ user_id }) => user_id && <UserLink id={user_id} /> },
  { ...number("Spans", (trace) => count(trace.span_count), "size"), kind: "number extra" },
  number("Duration", (trace) => nanos(trace.duration_ns), "duration"),
  ...spending<Trace>(true),
];

export const opensTrace = (trace: Trace): Place => places.trace(trace.trace_id);
