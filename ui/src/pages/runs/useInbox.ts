import { type List, useList } from "../../api/queries";
import type { Run } from "../../api/types";

const WAITS_FOR_A_PERSON =
  "has:ask OR status:needs_attention OR status:paused (reason:budget_exceeded OR reason:unpriced_model)";

export const useInbox = (): List<Run> =>
  useList<Run>("runs", { q: WAITS_FOR_A_PERSON, sort: "time", limit: 20 }, 5_000);
