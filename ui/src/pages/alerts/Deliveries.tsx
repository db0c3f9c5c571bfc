import type { ReactNode } from "react";
import { route } from "../../api/client";
import { useList } from "../../api/queries";
import type { AlertDelivery } from "../../api/types";
import { number, time } from "../../components/columns";
import { type Column, ListTable } from "../../components/Table";
import { To } from "../../components/Values";
import { count, sentence, shortId } from "../../lib/format";
import { places } from "../../lib/places";
import { amount, Outcome } from "./values";

const COLUMNS: Column<AlertDelivery>[] = [
  time("Time", (delivery) => delivery.created_at),
  { title: "Event", kind: "wrap", cell: (delivery) => <News delivery={delivery} /> },
  {
    title: "Outcome",
    kind: "wrap",
    cell: (delivery) => (
      <>
        <Outcome delivery={delivery} /> {delivery.error}
      </>
    ),
  },
  number("Attempts", (delivery) => count(delivery.attempts)),
  { ...time("Next attempt", (delivery) => delivery.next_attempt_at), kind: "extra" },
];

export function Deliveries({ id }: { id: string }): ReactNode {
  const list = useList<AlertDelivery>(route`alerts/${id}/deliveries`, {}, 3_000);
  return (
    <ListTable
      label="Deliveries"
      list={list}
      columns={COLUMNS}
      rowKey={(delivery) => delivery.id}
      empty={<p className="faint">It has sent nothing yet.</p>}
    />
  );
}

function News({ delivery: { type, event } }: { delivery: AlertDelivery }): ReactNode {
  const { threshold, value, matches } = event;
  if (threshold && value != null) return `${sentence(type)} at ${amount(threshold.measure, value)}`;
  if (!matches.length) return sentence(type);
  return (
    <>
      {matches.map(({ run_id, trace_id, name }, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: a run may be in it twice, and the list never changes.
        <div key={index}>
          <To place={run_id ? places.run(run_id) : places.trace(trace_id)}>
            {name} <code>{shortId(run_id ?? trace_id)}</code>
          </To>
        </div>
      ))}
      {event.count > matches.length && <div className="faint">and {count(event.count - matches.length)} more</div>}
    </>
  );
}
