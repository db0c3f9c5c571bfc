import { type ReactNode, useMemo } from "react";
import { useGet } from "../../api/queries";
import type { Timeseries } from "../../api/types";
import { Chart } from "../../components/chart/Chart";
import { Select } from "../../components/Fields";
import { Loaded } from "../../components/States";
import { allOf, term } from "../../lib/filter";
import { type Selection, useGo, useParam, useSetParams } from "../../lib/params";
import { places } from "../../lib/places";
import { measures, plot, scorersOf } from "./measures";
import { SPLITS } from "./splits";

const GROUPS_DRAWN = 8;

interface Props {
  selection: Selection;
  split: string;
}

export function Charts({ selection, split }: Props): ReactNode {
  const query = useGet<Timeseries>(
    "analytics/timeseries",
    { ...selection, include: "scores", group_by: SPLITS.get(split), limit: GROUPS_DRAWN },
    { refreshMs: 30_000, keepPrevious: true },
  );
  return <Loaded query={query}>{(data) => <Grid data={data} selection={selection} split={split} />}</Loaded>;
}

function Grid({ data, selection, split }: Props & { data: Timeseries }): ReactNode {
  const go = useGo();
  const setParams = useSetParams();
  const asked = useParam("scorer");
  const scorers = scorersOf(data);
  const scorer = scorers.includes(asked) ? asked : scorers[0];
  const { keys, charts } = useMemo(() => {
    const seen = new Set(data.buckets.flatMap(({ groups }) => groups.map(({ key }) => key ?? null)));
    const keys = split ? [...seen].sort() : undefined;
    return {
      keys,
      charts: measures(scorer, split !== "").map((measure) => [measure, plot(measure, data, keys)] as const),
    };
  }, [data, split, scorer]);
  return (
    <>
      <div className="charts">
        {charts.map(([{ title, opens }, plotted]) => (
          <Chart
            key={title}
            title={title}
            plotted={plotted}
            onPick={(window, series) => {
              const key = keys?.[series];
              go(places.traces({ ...window, ...opens, q: allOf(selection.q, opens.q, key ? term(split, key) : "") }));
            }}
          />
        ))}
      </div>
      <div className="row">
        <p className="faint grow">
          Drag on a chart to narrow the time, or click to see the traces.
          {keys?.length === GROUPS_DRAWN && ` The ${GROUPS_DRAWN} costliest groups are drawn.`}
        </p>
        {split && scorers.length > 1 && (
          <Select
            inline
            label="Score"
            options={scorers.map((name) => [name, name])}
            value={scorer}
            onChange={({ target }) => setParams({ scorer: target.value })}
          />
        )}
      </div>
    </>
  );
}
