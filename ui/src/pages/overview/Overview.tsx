import type { ReactNode } from "react";
import { useGet } from "../../api/queries";
import type { Group, Summary } from "../../api/types";
import { failures, number, spending } from "../../components/columns";
import { Select } from "../../components/Fields";
import { NoMatches, Toolbar } from "../../components/filter/Toolbar";
import { Page, Section } from "../../components/Page";
import { Loaded } from "../../components/States";
import { type Column, Table } from "../../components/Table";
import { Cost, Facts, To, Tokens } from "../../components/Values";
import { allOf, term } from "../../lib/filter";
import { count, duration, percent, sentence } from "../../lib/format";
import { type Place, useParam, useSelection, useSetParams } from "../../lib/params";
import { places } from "../../lib/places";
import { Charts } from "./Charts";
import { SPLITS } from "./splits";
import { Unpriced } from "./Unpriced";

const DEFAULT_FROM = "-7d";
const GROUPS_LISTED = 20;

export function Overview(): ReactNode {
  const selection = useSelection(DEFAULT_FROM);
  const asked = useParam("split");
  const split = SPLITS.has(asked) ? asked : "";
  const listedBy = split || "model";
  const setParams = useSetParams();
  const summary = useGet<Summary>(
    "analytics/summary",
    { ...selection, group_by: SPLITS.get(listedBy), limit: GROUPS_LISTED },
    { refreshMs: 30_000, keepPrevious: true },
  );
  const tracesOf = ({ key }: Group): Place | undefined =>
    key ? places.traces({ ...selection, q: allOf(selection.q, term(listedBy, key)), sort: "-cost" }) : undefined;
  const columns: Column<Group>[] = [
    {
      title: sentence(listedBy),
      cell: (group) => {
        const place = tracesOf(group);
        return place ? <To place={place}>{group.key}</To> : "(none)";
      },
    },
    number("Traces", (group) => count(group.trace_count)),
    failures(),
    number("p50", (group) => duration(group.latency_ms.p50)),
    number("p95", (group) => duration(group.latency_ms.p95)),
    ...spending<Group>(false),
  ];
  return (
    <Page title="Overview">
      <Toolbar defaultFrom={DEFAULT_FROM}>
        <Select
          inline
          label="Split by"
          options={[["", "nothing"], ...[...SPLITS.keys()].map((name) => [name, name] as const)]}
          value={split}
          onChange={({ target }) => setParams({ split: target.value })}
        />
      </Toolbar>
      <Loaded query={summary}>
        {(totals) =>
          totals.span_count ? (
            <>
              <Headlines totals={totals} />
              {totals.unpriced_count > 0 && <Unpriced selection={selection} />}
              <Charts selection={selection} split={split} />
              {totals.groups.length > 0 && (
                <Section title={`By ${listedBy}`}>
                  <Table label={`Totals by ${listedBy}`} columns={columns} rows={totals.groups} opens={tracesOf} />
                </Section>
              )}
            </>
          ) : (
            <NoMatches noun="traces" defaultFrom={DEFAULT_FROM} />
          )
        }
      </Loaded>
    </Page>
  );
}

function Headlines({ totals }: { totals: Summary }): ReactNode {
  return (
    <div className="tiles">
      <Facts
        inline
        of={{
          Traces: count(totals.trace_count),
          "Error rate": percent(totals.error_rate),
          Cost: <Cost of={totals} />,
          Tokens: <Tokens of={totals} />,
          "Latency, p50": duration(totals.latency_ms.p50),
          "Latency, p95": duration(totals.latency_ms.p95),
        }}
      />
    </div>
  );
}
