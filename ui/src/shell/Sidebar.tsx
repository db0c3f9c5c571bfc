import { Link, useLocation } from "@tanstack/react-router";
import { Moon, Sun } from "lucide-react";
import type { ReactNode } from "react";
import { signOut, useIdentity } from "../api/identity";
import icon from "../icon.svg";
import { useKeys } from "../lib/keys";
import { linkTo, useGo, useProject } from "../lib/params";
import { toggleTheme, useTheme } from "../lib/theme";
import { useInbox } from "../pages/runs/useInbox";
import { Shortcuts } from "./Shortcuts";
import { DESTINATIONS, SECTIONS } from "./sections";

export function Sidebar({ projects }: { projects: string[] }): ReactNode {
  const go = useGo();
  const project = useProject();
  const section = useLocation({ select: ({ pathname }) => `/${pathname.split("/")[1]}` });
  const key = useIdentity().data?.key;
  const isDark = useTheme() === "dark";
  useKeys(Object.fromEntries(DESTINATIONS.map(({ key, to }) => [`g ${key}`, () => go({ to })])));
  return (
    <header className="sidebar">
      <div className="brand">
        <img src={icon} alt="" width={22} height={22} /> mcpd
      </div>
      <select
        aria-label="Project"
        value={project}
        onChange={({ target }) => go({ to: section, search: { project: target.value } })}
      >
        {[...new Set([...projects, project])].sort().map((name) => (
          <option key={name}>{name}</option>
        ))}
      </select>
      <nav aria-label="Pages">
        {Object.entries(SECTIONS).map(([title, destinations]) => (
          <div key={title}>
            <div className="nav-title">{title}</div>
            {destinations.map(({ to, label, icon: Icon }) => (
              <Link key={to} {...linkTo({ to })} activeOptions={{ exact: to === "/", includeSearch: false }}>
                <Icon /> {label} {to === "/inbox" && <InboxCount />}
              </Link>
            ))}
          </div>
        ))}
      </nav>
      <div className="row">
        <button
          type="button"
          className="quiet"
          aria-label={isDark ? "Light theme" : "Dark theme"}
          onClick={toggleTheme}
        >
          {isDark ? <Sun /> : <Moon />}
        </button>
        <Shortcuts />
        {key && (
          <button
            type="button"
            className="quiet end"
            title={`${key.name ?? key.id}: ${key.roles.join(", ")}`}
            onClick={signOut}
          >
            Sign out
          </button>
        )}
      </div>
    </header>
  );
}

function InboxCount(): ReactNode {
  const first = useInbox().data?.pages[0];
  if (!first?.items.length) return null;
  return <span className="pill">{`${first.items.length}${first.next_cursor ? "+" : ""}`}</span>;
}
