import { useEffect, useState } from "react";
import { useProject } from "../lib/params";
import { apiUrl } from "./client";
import { parseExact } from "./json";

const KEPT = 200;
const DRAW_EVERY_MS = 250;
/** What arrives while a list is being read may not be in it. */
const READ_MS = 2_000;

/** The latest records to have arrived since `isOn`, newest first. A list read at `listedAt` has the earlier ones. */
export function useTail<T>(
  signal: string,
  q: string,
  isOn: boolean,
  listedAt = 0,
): { arrived: T[]; isConnected: boolean } {
  const project = useProject();
  const [arrived, setArrived] = useState<{ record: T; at: number }[]>([]);
  const [isConnected, setConnected] = useState(false);
  useEffect(() => {
    if (!isOn) return;
    const source = new EventSource(apiUrl("tail", { project, signal, q }));
    const waiting: string[] = [];
    source.onopen = () => setConnected(true);
    source.onerror = () => setConnected(false);
    source.onmessage = ({ data }) => waiting.push(data);
    const timer = setInterval(() => {
      const fresh = waiting
        .splice(0)
        .slice(-KEPT)
        .reverse()
        .map((text) => ({ record: parseExact(text) as T, at: Date.now() }));
      if (fresh.length) setArrived((earlier) => [...fresh, ...earlier].slice(0, KEPT));
    }, DRAW_EVERY_MS);
    return () => {
      source.close();
      clearInterval(timer);
      setArrived([]);
      setConnected(false);
    };
  }, [project, signal, q, isOn]);
  return { arrived: arrived.filter(({ at }) => at > listedAt - READ_MS).map(({ record }) => record), isConnected };
}
