import type { ReactNode } from "react";
import { useList } from "../../api/queries";
import type { AlertRule } from "../../api/types";
import { Page } from "../../components/Page";
import { Empty } from "../../components/States";
import { type Column, ListTable } from "../../components/Table";
import { Time, To } from "../../components/Values";
import { NONE } from "../../lib/format";
import { EditRule } from "./EditRule";
import { fires, Outcome, RuleState, rulePlace } from "./values";

const COLUMNS: Column<AlertRule>[] = [
  { title: "Alert", cell: ({ id }) => <To place={rulePlace(id)}>{id}</To> },
  {
    title: "When",
    kind: "wrap",
    cell: (rule) => (
      <>
        {rule.q ? <code>{rule.q}</code> : `All ${rule.source}`}
        <div className="faint">{fires(rule)}</div>
      </>
    ),
  },
  { title: "Posts to", kind: "extra", cell: ({ receiver }) => receiver },
  { title: "State", width: 6, cell: (rule) => <RuleState rule={rule} /> },
  {
    title: "Last delivery",
    width: 15,
    cell: ({ last_delivery: last }) =>
      last ? (
        <>
          <Time at={last.created_at} /> <Outcome delivery={last} />
        </>
      ) : (
        NONE
      ),
  },
];

export function Alerts(): ReactNode {
  const list = useList<AlertRule>("alerts", {}, 5_000);
  return (
    <Page title="Alerts" actions={<EditRule />}>
      <ListTable
        label="Alerts"
        list={list}
        columns={COLUMNS}
        rowKey={({ id }) => id}
        opens={({ id }) => rulePlace(id)}
        empty={
          <Empty title="No alerts yet">
            <p>An alert posts to Slack or to a webhook when a run fails or needs a person, or cost or errors rise.</p>
          </Empty>
        }
      />
    </Page>
  );
}
