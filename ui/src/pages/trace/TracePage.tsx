import { CircleAlert, Search } from "lucide-react";
import { type ReactNode, useCallback, useMemo, useRef, useState } from "react";
import { route } from "../../api/client";
import { useFindElsewhere } from "../../api/elsewhere";
import { useGet } from "../../api/queries";
import type { Trace, TraceDetail } from "../../api/types";
import { Page } from "../../components/Page";
import { Loaded } from "../../components/States";
import { UserLink } from "../../components/UserLink";
import { Badge, CopyButton, Cost, Facts, Time, To, Tokens } from "../../components/Values";
import { term } from "../../lib/filter";
import { count, nanos, shortId } from "../../lib/format";
import { useKeys } from "../../lib/keys";
import { useParam, usePathId, useSetParams } from "../../lib/params";
import { places } from "../../lib/places";
import { AddFeedback } from "./AddFeedback";
import { SpanPanel } from "./SpanPanel";
import { callBefore, errorOrigins, preciseMs, type Row, rowsOf } from "./tree";
import { useMatches } from "./useMatches";
import { Waterfall } from "./Waterfall";

const LATE_SPANS_MS = 300_000;

/** While a span is open, or more may come: OpenTelemetry sends each only as it ends. A large trace is read less often. */
function refreshMs(detail?: TraceDetail): number | false {
  if (!detail || detail.trace.stale) return false;
  const { trace, spans } = detail;
  const isRecent = Date.now() - Date.parse(trace.end_time ?? trace.start_time) < LATE_SPANS_MS;
  if (spans.some(({ status }) => status === "running")) return 1_000 + spans.length / 2;
  return isRecent && 3_000 + spans.length;
}

export function TracePage(): ReactNode {
  const id = usePathId();
  const query = useGet<TraceDetail>(
    route`traces/${id}`,
    { payloads: false, include: "scores,feedback,logs,metrics" },
    { refreshMs },
  );
  useFindElsewhere("traces", term("trace", id), query.error);
  return <Loaded query={query}>{(detail) => <TraceView detail={detail} />}</Loaded>;
}

function TraceView({ detail }: { detail: TraceDetail }): ReactNode {
  const { trace, spans } = detail;
  const rows = useMemo(() => rowsOf(spans, trace.start_time), [spans, trace.start_time]);
  const errors = useMemo(() => errorOrigins(rows), [rows]);
  const setParams = useSetParams();
  const spanId = useParam("span");
  const selected = rows.find(({ span }) => span.span_id === spanId) ?? rows[0];
  const select = useCallback(
    (row?: Row) => row && setParams({ span: row.span.span_id }, { replace: true }),
    [setParams],
  );
  const [find, setFind] = useState(useParam("find"));
  const matches = useMatches(trace.trace_id, rows, find);
  const matchIds = useMemo(() => new Set(matches.map(({ span }) => span.span_id)), [matches]);
  const selectNext = (among: Row[], step = 1): void => {
    const at = spanId && selected ? among.indexOf(selected) : -1;
    select(among.at(at < 0 ? Math.min(step, 0) : (at + step) % among.length));
  };
  const findBox = useRef<HTMLInputElement>(null);
  useKeys({ e: () => selectNext(errors), "/": () => findBox.current?.focus() });
  const lengthMs = useMemo(() => {
    const latest = rows.reduce((most, { startMs, span }) => Math.max(most, startMs + (span.duration_ns ?? 0) / 1e6), 0);
    return Math.max(latest, trace.end_time || trace.stale ? 0 : Date.now() - preciseMs(trace.start_time)) || 1;
  }, [rows, trace]);

  if (!selected) return null;
  const place = (among: Row[]): string =>
    `${among.includes(selected) ? `${among.indexOf(selected) + 1} of ` : ""}${count(among.length)}`;
  return (
    <Page
      fills
      title={trace.name}
      status={<Badge status={trace.stale ? "stale" : trace.status} />}
      actions={<AddFeedback traceId={trace.trace_id} span={selected.span} />}
    >
      <TraceFacts trace={trace} />
      <div className="split">
        <section className="card tree-pane" aria-label="Span tree">
          <div className="toolbar">
            <div className="search">
              <Search />
              <input
                ref={findBox}
                aria-label="Find in this trace"
                placeholder="Find in this trace"
                value={find}
                onChange={({ target }) => setFind(target.value)}
                onBlur={() => setParams({ find }, { replace: true })}
                onKeyDown={({ key, shiftKey }) => key === "Enter" && selectNext(matches, shiftKey ? -1 : 1)}
              />
            </div>
            {find && (
              <button type="button" disabled={!matches.length} onClick={() => selectNext(matches)}>
                {matches.length ? `${place(matches)} found` : "None found"}
              </button>
            )}
            {errors.length > 0 && (
              <button type="button" className="bad-text" onClick={() => selectNext(errors)}>
                <CircleAlert /> {errors.includes(selected) ? `Error ${place(errors)}` : "First error"}
              </button>
            )}
          </div>
          <Waterfall rows={rows} lengthMs={lengthMs} selected={selected} matches={matchIds} onSelect={select} />
        </section>
        <SpanPanel key={selected.span.span_id} detail={detail} row={selected} before={callBefore(rows, selected)} />
      </div>
    </Page>
  );
}

function TraceFacts({ trace }: { trace: Trace }): ReactNode {
  const { trace_id, session_id, user_id, run_id } = trace;
  return (
    <Facts
      inline
      of={{
        Started: <Time at={trace.start_time} />,
        Duration: nanos(trace.duration_ns),
        Spans: count(trace.span_count),
        Tokens: <Tokens of={trace} />,
        Cost: <Cost of={trace} />,
        Session: session_id && <To place={places.session(session_id)}>{session_id}</To>,
        User: user_id && <UserLink id={user_id} />,
        Run: run_id && <To place={places.run(run_id)}>{shortId(run_id)}</To>,
        Service: [trace.service_name, trace.service_version, trace.environment].filter(Boolean).join(" · "),
        Tags: trace.tags.join(", "),
        Id: (
          <>
            <code>{shortId(trace_id)}</code>
            <CopyButton label="Copy the trace's id" text={() => trace_id} />
          </>
        ),
      }}
    />
  );
}
