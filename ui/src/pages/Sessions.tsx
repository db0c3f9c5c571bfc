// The lists of sessions and of users, which have the same totals.

import type { ReactNode } from "react";
import { useList } from "../api/queries";
import type { Activity } from "../api/types";
import { failures, number, spending, time } from "../components/columns";
import { NoMatches, Toolbar } from "../components/filter/Toolbar";
import { Page } from "../components/Page";
import { type Column, ListTable } from "../components/Table";
import { UserLink } from "../components/UserLink";
import { To } from "../components/Values";
import { allOf, term } from "../lib/filter";
import { count } from "../lib/format";
import { ALL_TIME, type Place, useParam, useSelection } from "../lib/params";
import { places } from "../lib/places";

const DEFAULT_FROM = "-30d";

const LAST_ACTIVE = time<Activity>("Last active", (activity) => activity.end_time, "time");
const TOTALS: Column<Activity>[] = [
  number("Traces", (activity) => count(activity.trace_count), "size"),
  { ...failures(), kind: "number extra" },
  ...spending<Activity>(true),
];

const sessionOf = ({ session_id }: Activity): Place => places.session(session_id ?? "");

const SESSION_COLUMNS: Column<Activity>[] = [
  LAST_ACTIVE,
  {
    title: "Session",
    cell: (session) => (
      <>
        <To place={sessionOf(session)}>{session.session_id}</To>{" "}
        <span className="preview">{session.input_preview}</span>
      </>
    ),
  },
  { title: "User", width: 8.5, kind: "extra", cell: ({ user_id }) => user_id && <UserLink id={user_id} /> },
  ...TOTALS,
];

export function Sessions(): ReactNode {
  const list = useList<Activity>("sessions", { ...useSelection(DEFAULT_FROM), sort: useParam("sort") });
  return (
    <Page title="Sessions">
      <Toolbar defaultFrom={DEFAULT_FROM} />
      <ListTable
        label="Sessions"
        list={list}
        columns={SESSION_COLUMNS}
        opens={sessionOf}
        empty={
          <NoMatches noun="sessions" defaultFrom={DEFAULT_FROM}>
            Traces with the same <code>session_id</code> make a session.
          </NoMatches>
        }
      />
    </Page>
  );
}

export function Users(): ReactNode {
  const selection = useSelection(DEFAULT_FROM);
  const list = useList<Activity>("users", { ...selection, sort: useParam("sort") || "-cost" });
  const search = ({ user_id }: Activity) => ({
    ...selection,
    from: selection.from ?? ALL_TIME,
    q: allOf(selection.q, term("user", user_id ?? "")),
  });
  const columns: Column<Activity>[] = [
    { title: "User", cell: (user) => <To place={places.traces(search(user))}>{user.user_id}</To> },
    LAST_ACTIVE,
    number("Sessions", (user) => (
      <To place={{ to: "/sessions", search: search(user) }}>{count(user.session_count)}</To>
    )),
    ...TOTALS,
  ];
  return (
    <Page title="Users">
      <Toolbar defaultFrom={DEFAULT_FROM} />
      <ListTable
        label="Users"
        list={list}
        columns={columns}
        defaultSort="-cost"
        opens={(user) => places.traces(search(user))}
        empty={
          <NoMatches noun="users" defaultFrom={DEFAULT_FROM}>
            Give a span a <code>user_id</code> to see what each user costs.
          </NoMatches>
        }
      />
    </Page>
  );
}
