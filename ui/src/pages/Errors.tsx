import type { ReactNode } from "react";
import { useList } from "../api/queries";
import type { ErrorGroup } from "../api/types";
import { number, time } from "../components/columns";
import { NoMatches, Toolbar } from "../components/filter/Toolbar";
import { Page } from "../components/Page";
import { type Column, ListTable } from "../components/Table";
import { UserLink } from "../components/UserLink";
import { Facts, Time, To } from "../components/Values";
import { count, shortId } from "../lib/format";
import { useSelection } from "../lib/params";
import { places } from "../lib/places";

const DEFAULT_FROM = "-7d";

const COLUMNS: Column<ErrorGroup>[] = [
  {
    title: "Error",
    kind: "wrap",
    cell: (group) => (
      <details>
        <summary>
          <strong>{group.kind}</strong> {group.message}
        </summary>
        <Facts
          of={{
            Example: group.example_message,
            Span: group.span_name,
            "First seen": <Time at={group.first_time} />,
            "Latest traces": (
              <span className="row">
                {group.example_trace_ids.map((id) => (
                  <To key={id} place={places.trace(id)}>
                    {shortId(id)}
                  </To>
                ))}
              </span>
            ),
            "Hit most": group.user_ids.length > 0 && (
              <span className="row">
                {group.user_ids.map((id) => (
                  <UserLink key={id} id={id} />
                ))}
              </span>
            ),
          }}
        />
      </details>
    ),
  },
  { title: "Span", width: 11, kind: "extra", cell: (group) => group.span_name },
  number("Times", (group) => count(group.count)),
  number("Traces", (group) => count(group.trace_count)),
  number("Users", (group) => count(group.user_count)),
  {
    ...time("Last seen", (group) => group.last_time),
    cell: ({ example_trace_ids: [latest = ""], last_time }) => (
      <To place={places.trace(latest)}>
        <Time at={last_time} />
      </To>
    ),
  },
];

export function Errors(): ReactNode {
  const list = useList<ErrorGroup>("errors", useSelection(DEFAULT_FROM));
  return (
    <Page title="Errors">
      <Toolbar defaultFrom={DEFAULT_FROM} />
      <ListTable
        label="Error groups"
        list={list}
        columns={COLUMNS}
        empty={<NoMatches noun="errors" defaultFrom={DEFAULT_FROM} />}
      />
    </Page>
  );
}
