// The logs, metrics, scores and feedback of a span.

import type { ReactNode } from "react";
import { asText } from "../../api/json";
import type { Feedback, Log, Metric, Score } from "../../api/types";
import { Section } from "../../components/Page";
import { type Column, Table } from "../../components/Table";
import { Badge, Time } from "../../components/Values";
import { decimal, sentence } from "../../lib/format";

const LOGS: Column<Log>[] = [
  { title: "Level", width: 5, cell: (log) => <Badge status={log.level} /> },
  {
    title: "Message",
    kind: "wrap",
    cell: (log) => (
      <>
        {log.message}
        <div className="faint">
          <Time at={log.time} />
        </div>
      </>
    ),
  },
];

const METRICS: Column<Metric>[] = [
  { title: "Metric", kind: "wrap", cell: (metric) => metric.name },
  { title: "Value", kind: "number", cell: ({ value, unit }) => `${asText(value)} ${unit === "1" ? "" : (unit ?? "")}` },
];

const noted = (text: string, note?: string | null): ReactNode => (
  <>
    {text}
    <div className="faint">{note}</div>
  </>
);

const SCORES: Column<Score>[] = [
  { title: "Scorer", kind: "wrap", cell: (score) => noted(score.scorer_id, score.reason) },
  { title: "Value", kind: "number", cell: ({ value, max }) => `${decimal(value)} of ${decimal(max)}` },
];

const FEEDBACK: Column<Feedback>[] = [
  {
    title: "Says",
    kind: "wrap",
    cell: ({ kind, value, comment }) => noted(`${sentence(kind)}: ${asText(value)}`, comment),
  },
  { title: "From", kind: "wrap", width: 7.5, cell: ({ author_id, author_type }) => author_id ?? author_type },
];

export const SpanLogs = ({ logs }: { logs: Log[] }): ReactNode => <Table label="Logs" columns={LOGS} rows={logs} />;

export function SpanMetrics({ metrics }: { metrics: Metric[] }): ReactNode {
  return <Table label="Metrics" columns={METRICS} rows={metrics} />;
}

export function Judgements({ scores, feedback }: { scores: Score[]; feedback: Feedback[] }): ReactNode {
  return (
    <>
      {scores.length > 0 && (
        <Section title="Scores">
          <Table label="Scores" columns={SCORES} rows={scores} />
        </Section>
      )}
      {feedback.length > 0 && (
        <Section title="Feedback">
          <Table label="Feedback" columns={FEEDBACK} rows={feedback} />
        </Section>
      )}
    </>
  );
}
