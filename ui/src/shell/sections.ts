import {
  Activity,
  Bell,
  CalendarClock,
  ChartLine,
  CircleAlert,
  Cpu,
  GitCompareArrows,
  Inbox,
  ListTree,
  type LucideIcon,
  MessagesSquare,
  Play,
  ScrollText,
  Users,
  Workflow,
} from "lucide-react";

export interface Destination {
  to: string;
  label: string;
  icon: LucideIcon;
  /** Pressed after `g`. */
  key: string;
}

export const SECTIONS: Record<string, Destination[]> = {
  Observe: [
    { to: "/", label: "Overview", icon: ChartLine, key: "o" },
    { to: "/traces", label: "Traces", icon: ListTree, key: "t" },
    { to: "/sessions", label: "Sessions", icon: MessagesSquare, key: "s" },
    { to: "/users", label: "Users", icon: Users, key: "u" },
    { to: "/errors", label: "Errors", icon: CircleAlert, key: "e" },
    { to: "/logs", label: "Logs", icon: ScrollText, key: "l" },
    { to: "/series", label: "Metrics", icon: Activity, key: "m" },
    { to: "/compare", label: "Compare", icon: GitCompareArrows, key: "c" },
    { to: "/alerts", label: "Alerts", icon: Bell, key: "a" },
  ],
  Run: [
    { to: "/inbox", label: "Inbox", icon: Inbox, key: "i" },
    { to: "/runs", label: "Runs", icon: Play, key: "r" },
    { to: "/workflows", label: "Workflows", icon: Workflow, key: "w" },
    { to: "/workers", label: "Workers", icon: Cpu, key: "k" },
    { to: "/schedules", label: "Schedules", icon: CalendarClock, key: "d" },
  ],
};

export const DESTINATIONS = Object.values(SECTIONS).flat();
