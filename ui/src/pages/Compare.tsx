import { type ReactNode, useEffect } from "react";
import { useGet } from "../api/queries";
import type { Comparison, Driver, Side } from "../api/types";
import { number } from "../components/columns";
import { Select } from "../components/Fields";
import { SearchBar } from "../components/filter/SearchBar";
import { TimePicker } from "../components/filter/TimePicker";
import { Page, Section } from "../components/Page";
import { Loaded } from "../components/States";
import { type Column, Table } from "../components/Table";
import { count, decimal, duration, money, NONE, percent } from "../lib/format";
import { ALL_TIME, type Search, useSearchParams, useSetParams } from "../lib/params";

const DEFAULT_FROM = "-7d";

/** What the page opens with: this week against the one before. */
const WEEKS: Search = { a_from: "-14d", a_to: "-7d" };

const RANKINGS = [
  ["cost_per_trace", "cost a trace"],
  ["cost", "total cost"],
] as const;

type Amount = number | null | undefined;

interface Line {
  name: string;
  a: Amount;
  b: Amount;
  format: (value: Amount) => string;
  /** Whether more is good (1), bad (-1) or neither. */
  sign: number;
}

function linesOf({ a, b }: Comparison): Line[] {
  const line = (name: string, read: (side: Side) => Amount, format: Line["format"], sign = 0): Line => {
    return { name, a: read(a), b: read(b), format, sign };
  };
  const means = (signal: "scores" | "feedback"): Line[] => {
    const measured = [a, b].flatMap((side) => side[signal] ?? []).filter(({ mean }) => mean != null);
    return [...new Set(measured.map(({ name }) => name))].map((name) =>
      line(
        `${signal === "scores" ? "Score" : "Feedback"}: ${name}`,
        (side) => side[signal]?.find((at) => at.name === name)?.mean,
        decimal,
        1,
      ),
    );
  };
  return [
    line("Traces", (side) => side.trace_count, count),
    line("Error rate", (side) => (side.trace_count ? side.error_rate : null), percent, -1),
    line("Cost", (side) => side.total_cost, money),
    line("Cost a trace", (side) => side.cost_per_trace, money, -1),
    line("Calls without a price", (side) => side.unpriced_count, count),
    line("Tokens in", (side) => side.input_tokens, count),
    line("Tokens out", (side) => side.output_tokens, count),
    line("Latency, p50", (side) => side.latency_ms.p50, duration, -1),
    line("Latency, p95", (side) => side.latency_ms.p95, duration, -1),
    ...means("scores"),
    ...means("feedback"),
  ];
}

function Change({ by, format, sign }: { by: Amount } & Pick<Line, "format" | "sign">): ReactNode {
  if (by == null) return NONE;
  if (by !== 0 && format(Math.abs(by)).startsWith("<")) return "about 0";
  const tone = by * sign > 0 ? "good-text" : by * sign < 0 ? "bad-text" : undefined;
  return <span className={tone}>{`${by > 0 ? "+" : by < 0 ? "−" : ""}${format(Math.abs(by))}`}</span>;
}

const wide = <T,>(title: string, cell: Column<T>["cell"]): Column<T> => ({ ...number(title, cell), width: 9 });

const LINE_COLUMNS: Column<Line>[] = [
  { title: "Measure", cell: (line) => line.name },
  wide("A", ({ a, format }) => format(a)),
  wide("B", ({ b, format }) => format(b)),
  wide("From A to B", ({ a, b, sign }) => (
    <Change by={a && b != null ? b / a - 1 : null} format={percent} sign={sign} />
  )),
];

const DRIVER_COLUMNS: Column<Driver>[] = [
  { title: "Name", cell: (driver) => driver.key ?? "(none)" },
  wide("Cost in A", (driver) => money(driver.a_cost)),
  wide("Cost in B", (driver) => money(driver.b_cost)),
  wide("Change", (driver) => <Change by={driver.cost_change} format={money} sign={-1} />),
  wide("Change a trace", (driver) => <Change by={driver.cost_per_trace_change} format={money} sign={-1} />),
];

export function Compare(): ReactNode {
  const given = useSearchParams();
  const setParams = useSetParams();
  const isUntouched = !Object.keys(given).some((name) => /^[ab]_/.test(name));
  const { a_q, b_q, a_to, b_to, a_from = DEFAULT_FROM, b_from = DEFAULT_FROM, rank_by = "cost_per_trace" } = given;
  useEffect(() => {
    if (isUntouched) setParams(WEEKS, { replace: true });
  }, [isUntouched, setParams]);
  const bound = (from: string): string | undefined => (from === ALL_TIME ? undefined : from);
  const query = useGet<Comparison>(
    "analytics/compare",
    { a_q, b_q, a_from: bound(a_from), a_to, b_from: bound(b_from), b_to, rank_by, limit: 5 },
    { keepPrevious: true, enabled: !isUntouched },
  );
  return (
    <Page
      title="Compare"
      actions={
        <Select
          inline
          label="Rank changes by"
          options={RANKINGS}
          value={rank_by}
          onChange={({ target }) => setParams({ rank_by: target.value })}
        />
      }
    >
      {["a", "b"].map((side) => (
        <div key={side} className="toolbar">
          <strong className="side">{side.toUpperCase()}</strong>
          <SearchBar
            param={`${side}_q`}
            label={`Filter ${side.toUpperCase()}`}
            placeholder={`version:${side === "a" ? "1.4.2" : "1.5.0"}`}
          />
          <TimePicker prefix={`${side}_`} defaultFrom={DEFAULT_FROM} />
        </div>
      ))}
      <Loaded query={query}>
        {(comparison) => (
          <>
            <Table label="Totals" columns={LINE_COLUMNS} rows={linesOf(comparison)} />
            {(["models", "tools", "users"] as const).map(
              (kind) =>
                comparison[kind].length > 0 && (
                  <Section key={kind} title={`The ${kind} whose cost changed most`}>
                    <Table label={kind} columns={DRIVER_COLUMNS} rows={comparison[kind]} />
                  </Section>
                ),
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}
