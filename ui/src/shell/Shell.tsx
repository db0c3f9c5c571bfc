import { Outlet } from "@tanstack/react-router";
import { type ReactNode, useEffect } from "react";
import { useIdentity } from "../api/identity";
import { type Page, useGet } from "../api/queries";
import type { Project } from "../api/types";
import { Loading, Problem } from "../components/States";
import { useParam, useSetParams } from "../lib/params";
import { Sidebar } from "./Sidebar";

export function Shell(): ReactNode {
  const named = useParam("project");
  const setParams = useSetParams();
  const projects = useGet<Page<Project>>(
    "projects",
    { project: null },
    { refreshMs: (page) => (page?.items.length ? 30_000 : 1_000) },
  );
  const identity = useIdentity();
  const own = identity.data?.key?.project;
  const names = own ? [own] : (projects.data?.items.map(({ name }) => name) ?? []);
  // With no project in the address and nothing in the default one, a newcomer wants the one that has data.
  const better = named || names.includes("default") ? undefined : names[0];
  useEffect(() => {
    if (better) setParams({ project: better }, { replace: true });
  }, [better, setParams]);

  const isChosen = named || (projects.data && identity.data && !better);
  return (
    <div className="shell">
      <button type="button" className="skip" onClick={() => document.querySelector("main")?.focus()}>
        Skip to the content
      </button>
      <Sidebar projects={names} />
      <main tabIndex={-1} key={named}>
        {isChosen ? (
          <Outlet />
        ) : projects.error ? (
          <Problem error={projects.error} retry={projects.refetch} />
        ) : (
          <Loading />
        )}
      </main>
    </div>
  );
}
