import { useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import { useSetParams } from "../lib/params";
import { ApiError, get } from "./client";
import type { Page } from "./queries";
import type { Project } from "./types";

/** A link need not name its project. When `error` says that this one lacks the record, moves to one that has it. */
export function useFindElsewhere(list: "traces" | "runs", q: string, error: Error | null): void {
  const setParams = useSetParams();
  const { data: project } = useQuery({
    queryKey: ["elsewhere", list, q],
    enabled: error instanceof ApiError && error.status === 404,
    queryFn: async ({ signal }) => {
      for (const { name } of (await get<Page<Project>>("projects", {}, signal)).items) {
        if ((await get<Page<unknown>>(list, { project: name, q, limit: 1 }, signal)).items.length) return name;
      }
      return null;
    },
  });
  useEffect(() => {
    if (project && error) setParams({ project }, { replace: true });
  }, [project, error, setParams]);
}
