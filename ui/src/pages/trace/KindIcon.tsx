import {
  Bot,
  Brain,
  Circle,
  ClipboardCheck,
  Diamond,
  Grid3x3,
  type LucideIcon,
  Plug,
  Search,
  Shield,
  Sparkles,
  StepForward,
  Workflow,
  Wrench,
} from "lucide-react";
import type { ReactNode } from "react";
import type { Span } from "../../api/types";
import { words } from "../../lib/format";

const ICONS: Record<string, LucideIcon> = {
  agent_run: Bot,
  model_generation: Sparkles,
  embedding: Grid3x3,
  tool_call: Wrench,
  mcp_tool_call: Plug,
  retrieval: Search,
  guardrail: Shield,
  memory: Brain,
  evaluation: ClipboardCheck,
  workflow_run: Workflow,
  workflow_step: StepForward,
  event: Diamond,
};

export function KindIcon({ kind }: { kind: Span["kind"] }): ReactNode {
  const Icon = ICONS[kind ?? ""] ?? Circle;
  return <Icon className="kind" role="img" aria-label={words(kind ?? "generic")} />;
}
