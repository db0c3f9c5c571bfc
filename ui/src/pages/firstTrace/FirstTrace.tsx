import type { ReactNode } from "react";
import { ROOT } from "../../api/client";
import { useIdentity } from "../../api/identity";
import { type Page as Listed, useGet } from "../../api/queries";
import type { Trace } from "../../api/types";
import { Page } from "../../components/Page";
import { Loaded } from "../../components/States";
import { Tabs } from "../../components/Tabs";
import { CopyButton } from "../../components/Values";
import { useProject } from "../../lib/params";
import { snippets } from "./snippets";

/** Stands in for its children until the project has a trace. */
export function FirstTrace({ children }: { children: ReactNode }): ReactNode {
  const latest = useGet<Listed<Trace>>("traces", { limit: 1 }, { refreshMs: (page) => !page?.items.length && 1_000 });
  return <Loaded query={latest}>{({ items }) => (items.length ? children : <Instructions />)}</Loaded>;
}

function Instructions(): ReactNode {
  const project = useProject();
  const tabs = snippets(ROOT.href.replace(/\/$/, ""), project).map(([name, snippet]) => [
    name,
    Object.entries(snippet).map(([part, code]) => (
      <div key={part} className="code">
        <pre>{code}</pre>
        <CopyButton label={`Copy the ${part} part`} text={() => code} />
      </div>
    )),
  ]);
  return (
    <Page title="Send your first trace">
      <div className="card stack narrow">
        <p role="status">
          <span className="badge busy">listening</span> The project <strong>{project}</strong> is empty. This page
          changes when a trace arrives.
        </p>
        <Tabs of={Object.fromEntries(tabs)} />
        {useIdentity().data?.key && (
          <p>
            This daemon needs a key with the role <code>ingest</code>: set <code>MCPD_API_KEY</code>, or for
            OpenTelemetry the header <code>Authorization: Bearer KEY</code>.
          </p>
        )}
        <p className="faint">
          To look around first, start the daemon with <code>mcpd serve --demo</code>.
        </p>
      </div>
    </Page>
  );
}
