import { type ReactNode, useMemo } from "react";
import { asText, rounded } from "../api/json";
import { useGet, useList } from "../api/queries";
import type { Metric, Timeseries } from "../api/types";
import { Chart } from "../components/chart/Chart";
import type { Plotted } from "../components/chart/plot";
import { number, time, traceLink } from "../components/columns";
import { Select } from "../components/Fields";
import { NoMatches, Toolbar } from "../components/filter/Toolbar";
import { Page, Section } from "../components/Page";
import { Loaded } from "../components/States";
import { type Column, ListTable } from "../components/Table";
import { allOf, term } from "../lib/filter";
import { compact } from "../lib/format";
import { useParam, useSelection, useSetParams } from "../lib/params";

const DEFAULT_FROM = "-7d";
const CHARTS_SHOWN = 12;
const STATISTICS = ["mean", "sum", "count", "min", "max"] as const;

const COLUMNS: Column<Metric>[] = [
  time("Time", (metric) => metric.time, "time"),
  { title: "Metric", cell: (metric) => metric.name },
  { ...number("Value", (metric) => asText(metric.value), "value"), width: 8 },
  { title: "Unit", width: 5, cell: ({ unit }) => unit !== "1" && unit },
  { title: "Kind", width: 6, cell: (metric) => metric.kind },
  {
    title: "Attributes",
    kind: "extra",
    cell: ({ attributes }) => attributes != null && <code>{asText(attributes)}</code>,
  },
  traceLink(),
];

function plot({ buckets, bucket_ms }: Timeseries, name: string, statistic: (typeof STATISTICS)[number]): Plotted {
  const values = buckets
    .map(({ metrics }) => metrics?.find((metric) => metric.name === name)?.[statistic])
    .map((value) => (value == null ? null : rounded(value)));
  return {
    times: buckets.map(({ time }) => Date.parse(time)),
    bucketMs: bucket_ms,
    series: [{ label: statistic, colour: 0, values }],
    format: compact,
    bars: statistic === "sum" || statistic === "count",
  };
}

export function Metrics(): ReactNode {
  const selection = useSelection(DEFAULT_FROM);
  const setParams = useSetParams();
  const chosen = useParam("metric");
  const asked = useParam("show");
  const statistic = STATISTICS.find((name) => name === asked) ?? "mean";
  const series = useGet<Timeseries>(
    "analytics/timeseries",
    { ...selection, include: "metrics" },
    { refreshMs: 30_000 },
  );
  const q = allOf(selection.q, chosen && term("name", chosen));
  const points = useList<Metric>("metrics", { ...selection, q, sort: useParam("sort") });
  const { data } = series;
  const { names, charts } = useMemo(() => {
    const names = [...new Set(data?.buckets.flatMap(({ metrics }) => metrics?.map(({ name }) => name) ?? []))].sort();
    const drawn = chosen ? [chosen] : names.slice(0, CHARTS_SHOWN);
    return { names, charts: data ? drawn.map((name) => [name, plot(data, name, statistic)] as const) : [] };
  }, [data, chosen, statistic]);
  return (
    <Page title="Metrics">
      <Toolbar defaultFrom={DEFAULT_FROM} placeholder="service:support-desk env:production">
        <Select
          inline
          label="Metric"
          options={[
            ["", names.length > CHARTS_SHOWN ? `first ${CHARTS_SHOWN}` : "all"],
            ...names.map((name) => [name, name] as const),
          ]}
          value={chosen}
          onChange={({ target }) => setParams({ metric: target.value })}
        />
        <Select
          inline
          label="Show"
          options={STATISTICS.map((name) => [name, name])}
          value={statistic}
          onChange={({ target }) => setParams({ show: target.value })}
        />
      </Toolbar>
      <Loaded query={series}>
        {() => (
          <div className="charts wide">
            {charts.map(([name, plotted]) => (
              <Chart
                key={name}
                title={name}
                plotted={plotted}
                onPick={(window) => setParams({ ...window, metric: name })}
              />
            ))}
          </div>
        )}
      </Loaded>
      <Section title="Points">
        <ListTable
          label="Points"
          list={points}
          columns={COLUMNS}
          empty={<NoMatches noun="metrics" defaultFrom={DEFAULT_FROM} />}
        />
      </Section>
    </Page>
  );
}
