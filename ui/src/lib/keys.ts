import { useEffect, useEffectEvent } from "react";

let previousKey = "";
let currentKey = "";

addEventListener(
  "keydown",
  (event) => {
    previousKey = currentKey;
    currentKey = isShortcut(event) && previousKey !== "g" ? event.key : "";
  },
  { capture: true },
);

function isShortcut({ ctrlKey, metaKey, altKey, target }: KeyboardEvent): boolean {
  const isTyping = target instanceof Element && target.closest("input, textarea, select, dialog");
  return !(ctrlKey || metaKey || altKey || isTyping);
}

/** Shortcuts for the whole page, each a key, or `g` and a key, as in `g t`. */
export function useKeys(actions: Record<string, () => void>): void {
  const onKey = useEffectEvent((event: KeyboardEvent) => {
    const action = isShortcut(event) && actions[previousKey === "g" ? `g ${event.key}` : event.key];
    if (!action) return;
    event.preventDefault();
    action();
  });
  useEffect(() => {
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
}
