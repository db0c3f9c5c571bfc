import { type UseQueryResult, useQuery, useQueryClient } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { get, route } from "../../api/client";
import type { HistoryEntry, History as Page, Run } from "../../api/types";
import { time } from "../../components/columns";
import { type Column, Table } from "../../components/Table";
import { Time, To } from "../../components/Values";
import { plural, sentence, shortId, words } from "../../lib/format";
import { useProject } from "../../lib/params";
import { places } from "../../lib/places";

const PAGE_SIZE = 1_000;
const AT_FIRST = 100;

/** A history only grows, so each read asks for what follows the last. */
export function useHistory(run: Run): UseQueryResult<Page> {
  const client = useQueryClient();
  const project = useProject();
  const path = route`runs/${run.run_id}/history`;
  return useQuery({
    queryKey: [path, project],
    queryFn: async ({ queryKey, signal }) => {
      const known = client.getQueryData<Page>(queryKey)?.items ?? [];
      const page = await get<Page>(path, { project, after: known.length, limit: PAGE_SIZE }, signal);
      return { ...page, items: [...known, ...page.items] };
    },
    refetchInterval: ({ state }) => !state.data?.finished && 1_000,
  });
}

function details(entry: HistoryEntry): ReactNode {
  const other = entry.child_run_id ?? entry.fork_run_id;
  const facts = [
    (entry.attempt ?? 1) > 1 && `attempt ${entry.attempt}`,
    entry.worker_id && `on ${entry.worker_id}`,
    entry.event && `“${entry.event}”`,
    entry.name,
    entry.by && `by ${entry.by}`,
    entry.reason && words(entry.reason),
  ];
  return (
    <>
      {facts.filter(Boolean).join(" ")} {other && <To place={places.run(other)}>{shortId(other)}</To>}
      {entry.until && (
        <>
          until <Time at={entry.until} />
        </>
      )}
      {entry.error && <div className="bad-text">{entry.error.message}</div>}
    </>
  );
}

const COLUMNS: Column<HistoryEntry>[] = [
  time("Time", (entry) => entry.time),
  {
    title: "What happened",
    kind: "wrap",
    cell: (entry) => (
      <>
        {sentence(words(entry.type))} <strong>{entry.path}</strong> <span className="faint">{details(entry)}</span>
      </>
    ),
  },
];

export function History({ entries }: { entries: HistoryEntry[] }): ReactNode {
  const [shown, setShown] = useState(AT_FIRST);
  return (
    <>
      {entries.length > shown && (
        <button type="button" className="more" onClick={() => setShown(shown * 5)}>
          Show more of {plural(entries.length - shown, "earlier event")}
        </button>
      )}
      <Table label="History" columns={COLUMNS} rows={entries.slice(-shown)} />
    </>
  );
}
