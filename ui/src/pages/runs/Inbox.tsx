import type { ReactNode } from "react";
import { route } from "../../api/client";
import { useGet } from "../../api/queries";
import type { Run } from "../../api/types";
import { Page } from "../../components/Page";
import { Empty, Loaded } from "../../components/States";
import { More } from "../../components/Table";
import { Badge, Cost, Time, To } from "../../components/Values";
import { shortId } from "../../lib/format";
import { places } from "../../lib/places";
import { useInbox } from "./useInbox";
import { Waits } from "./Waits";

export function Inbox(): ReactNode {
  const inbox = useInbox();
  return (
    <Page title="Inbox">
      <Loaded query={inbox}>
        {({ pages }) =>
          pages[0]?.items.length ? (
            <div className="stack narrow">
              {pages.flatMap(({ items }) => items.map((run) => <Item key={run.run_id} run={run} />))}
              <More of={inbox} />
            </div>
          ) : (
            <Empty title="No run waits for a person">
              <p>Runs come here when they ask for an approval, have an unknown outcome, or pass their budget.</p>
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function Item({ run }: { run: Run }): ReactNode {
  // As text, so that the digits of a number in an ask are kept.
  const outline = useGet<Run>(route`runs/${run.run_id}`, { payloads: "false" }, { refreshMs: 10_000 });
  return (
    <article className="card stack tight">
      <div className="row">
        <To place={places.run(run.run_id)}>
          <strong>{run.workflow}</strong> {shortId(run.run_id)}
        </To>
        <Badge status={run.status} />
        <span className="faint end">
          <Time at={run.created_at} /> · <Cost of={run} />
        </span>
      </div>
      <Loaded query={outline}>{(whole) => <Waits run={whole} />}</Loaded>
    </article>
  );
}
