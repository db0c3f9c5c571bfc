import { type ReactNode, useMemo } from "react";
import { route } from "../../api/client";
import { useGet } from "../../api/queries";
import type { Span, TraceDetail } from "../../api/types";
import { Section } from "../../components/Page";
import { Failure } from "../../components/payload/Failure";
import { Json } from "../../components/payload/Json";
import { type Message, messagesOf } from "../../components/payload/messages";
import { Payload } from "../../components/payload/Payload";
import { Loaded } from "../../components/States";
import { Tabs } from "../../components/Tabs";
import { Badge } from "../../components/Values";
import { nanos } from "../../lib/format";
import { KindIcon } from "./KindIcon";
import { SpanCost } from "./SpanCost";
import { SpanDetails } from "./SpanDetails";
import { Judgements, SpanLogs, SpanMetrics } from "./SpanSignals";
import type { Row } from "./tree";

interface Props {
  detail: TraceDetail;
  row: Row;
  /** The model call before this one. */
  before?: Span;
}

function useWholeSpan(outline?: Span) {
  return useGet<Span>(
    route`traces/${outline?.trace_id ?? ""}/spans/${outline?.span_id ?? ""}`,
    {},
    { enabled: outline !== undefined, refreshMs: (span) => span?.status === "running" && 1_000 },
  );
}

export function SpanPanel({ detail, row, before }: Props): ReactNode {
  const { span: outline } = row;
  const query = useWholeSpan(outline);
  const previous = useWholeSpan(before).data;
  const earlier = useMemo(
    () => [previous?.input, previous?.output].flatMap((side) => messagesOf(side) ?? []),
    [previous],
  );
  // The first row stands for the whole trace.
  const own = <T extends { span_id?: string | null }>(all?: T[] | null): T[] =>
    all?.filter(({ span_id }) => row.index === 0 || span_id === outline.span_id) ?? [];
  const [logs, metrics, scores, feedback] = [
    own(detail.logs),
    own(detail.metrics),
    own(detail.scores),
    own(detail.feedback),
  ];
  return (
    <section className="card panel" aria-label="Span">
      <div className="panel-head" data-kind={outline.kind}>
        <KindIcon kind={outline.kind} />
        <h2 className="clip">{outline.name}</h2>
        <Badge status={outline.status ?? "ok"} />
        <span className="faint end">{nanos(outline.duration_ns)}</span>
      </div>
      <Loaded query={query}>
        {(span) => (
          <Tabs
            of={{
              Messages: (
                <>
                  {span.error && <Failure of={span.error} />}
                  <Exchange span={span} earlier={earlier} />
                  <Judgements scores={scores} feedback={feedback} />
                </>
              ),
              Details: <SpanDetails span={span} />,
              Cost: <SpanCost span={span} row={row} />,
              Logs: logs.length > 0 && <SpanLogs logs={logs} />,
              Metrics: metrics.length > 0 && <SpanMetrics metrics={metrics} />,
              JSON: <Json value={span} />,
            }}
          />
        )}
      </Loaded>
    </section>
  );
}

function Exchange({ span: { input, output }, earlier }: { span: Span; earlier: Message[] }): ReactNode {
  if (input == null && output == null) return <p className="faint">No input or output was recorded.</p>;
  return (
    <>
      {input != null && (
        <Section title="Input">
          <Payload value={input} earlier={earlier} />
        </Section>
      )}
      {output != null && (
        <Section title="Output">
          <Payload value={output} />
        </Section>
      )}
    </>
  );
}
