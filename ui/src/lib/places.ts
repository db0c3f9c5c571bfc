import type { Place, Search } from "./params";

export const places = {
  traces: (search: Search): Place => ({ to: "/traces", search }),
  trace: (id: string, span?: string | null): Place => ({ to: "/traces/$id", id, search: { span: span ?? undefined } }),
  session: (id: string): Place => ({ to: "/sessions/$id", id }),
  runs: (q: string): Place => ({ to: "/runs", search: { q } }),
  run: (id: string): Place => ({ to: "/runs/$id", id }),
  workflow: (id: string, version?: string): Place => ({ to: "/workflows/$id", id, search: { version } }),
};
