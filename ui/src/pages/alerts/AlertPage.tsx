import type { ReactNode } from "react";
import { route } from "../../api/client";
import { useGet } from "../../api/queries";
import type { AlertDelivery, AlertRule } from "../../api/types";
import { Action, QuickAction } from "../../components/Dialog";
import { Page, Section } from "../../components/Page";
import { Loaded } from "../../components/States";
import { Facts, To } from "../../components/Values";
import { duration } from "../../lib/format";
import { useGo, usePathId } from "../../lib/params";
import { Deliveries } from "./Deliveries";
import { EditRule } from "./EditRule";
import { fires, matchesPlace, RuleState } from "./values";

export function AlertPage(): ReactNode {
  const id = usePathId();
  const query = useGet<AlertRule>(route`alerts/${id}`, {}, { refreshMs: 3_000 });
  return (
    <Page
      title={id}
      status={query.data && <RuleState rule={query.data} />}
      actions={query.data && <Controls rule={query.data} />}
    >
      <Loaded query={query}>
        {(rule) => (
          <>
            <Facts
              inline
              of={{
                Watches: (
                  <To place={matchesPlace(rule)}>{rule.q ? `${rule.source}: ${rule.q}` : `all ${rule.source}`}</To>
                ),
                Fires: fires(rule),
                "Posts to": rule.receiver,
                Format: rule.format === "slack" ? "Slack message" : "signed JSON",
                Cooldown: duration(rule.cooldown_ms),
              }}
            />
            <Section title="Deliveries">
              <Deliveries id={id} />
            </Section>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Controls({ rule }: { rule: AlertRule }): ReactNode {
  const go = useGo();
  const path = route`alerts/${rule.id}`;
  const label = rule.paused ? "Resume" : "Pause";
  return (
    <>
      <QuickAction
        label="Test"
        act={async (send) => {
          const { error } = await send<AlertDelivery>("POST", `${path}/test`);
          if (error) throw new Error(`It was not delivered: ${error}.`);
        }}
      />
      <QuickAction label={label} act={(send) => send("POST", `${path}/${label.toLowerCase()}`)} />
      <EditRule rule={rule} />
      <Action
        label="Delete"
        title={`Delete ${rule.id}?`}
        tone="danger"
        act={(send) => send("DELETE", path).then(() => go({ to: "/alerts" }))}
      >
        <p>Its deliveries go with it, the pending ones too.</p>
      </Action>
    </>
  );
}
