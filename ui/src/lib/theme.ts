import { useSyncExternalStore } from "react";

type Theme = "light" | "dark";

const KEY = "mcpd.theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const changes = new EventTarget();

const current = (): Theme => (localStorage.getItem(KEY) as Theme | null) ?? (system.matches ? "dark" : "light");

function apply(): void {
  document.documentElement.dataset.theme = current();
  changes.dispatchEvent(new Event("change"));
}

system.addEventListener("change", apply);
apply();

export function toggleTheme(): void {
  localStorage.setItem(KEY, current() === "dark" ? "light" : "dark");
  apply();
}

function subscribe(listener: () => void): () => void {
  changes.addEventListener("change", listener);
  return () => changes.removeEventListener("change", listener);
}

export const useTheme = (): Theme => useSyncExternalStore(subscribe, current);
