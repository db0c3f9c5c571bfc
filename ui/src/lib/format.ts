import { rounded } from "../api/json";

type Maybe = number | null | undefined;

export const NONE = "–";

const formatter = (options: Intl.NumberFormatOptions): ((value: Maybe) => string) => {
  const { format } = new Intl.NumberFormat("en-US", options);
  return (value) => (value == null ? NONE : format(rounded(value)));
};

export const count = formatter({});
export const compact = formatter({ notation: "compact", maximumSignificantDigits: 3 });
export const decimal = formatter({
  maximumSignificantDigits: 3,
  maximumFractionDigits: 0,
  roundingPriority: "morePrecision",
});
export const percent = formatter({ style: "percent", maximumFractionDigits: 1 });

const USD = { style: "currency", currency: "USD" } as const;
/** To the nano-dollar, in which costs are kept. */
export const exactMoney = formatter({ ...USD, maximumFractionDigits: 9 });
const dollars = formatter(USD);
const cents = formatter({ ...USD, minimumFractionDigits: 4 });

export function money(usd: Maybe): string {
  if (usd == null || usd >= 1) return dollars(usd);
  return usd === 0 ? "$0" : usd < 0.00005 ? "<$0.0001" : cents(usd);
}

export function duration(ms: Maybe): string {
  if (ms == null) return NONE;
  if (ms === 0) return "0";
  if (ms < 1) return `${decimal(Math.round(ms * 1000))} µs`;
  if (ms < 1000) return `${decimal(ms)} ms`;
  if (ms < 60_000) return `${decimal(ms / 1000)} s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  const pair = (large: string, small: number, unit: string): string => (small ? `${large} ${small} ${unit}` : large);
  if (hours < 1) return pair(`${minutes} min`, seconds % 60, "s");
  return hours < 24 ? pair(`${hours} h`, minutes % 60, "min") : pair(`${Math.floor(hours / 24)} d`, hours % 24, "h");
}

export const nanos = (ns: Maybe): string => duration(ns == null ? ns : rounded(ns) / 1e6);

const DAY_AND_TIME = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" } as const;
const toTheMinute = new Intl.DateTimeFormat(undefined, DAY_AND_TIME);
const toTheSecond = new Intl.DateTimeFormat(undefined, { ...DAY_AND_TIME, second: "2-digit" });
const withYear = new Intl.DateTimeFormat(undefined, { ...DAY_AND_TIME, year: "numeric" });

export function localTime(time: string | number, precision: "minute" | "second" = "second"): string {
  const date = new Date(time);
  if (date.getFullYear() !== new Date().getFullYear()) return withYear.format(date);
  return (precision === "minute" ? toTheMinute : toTheSecond).format(date);
}

export const utcTime = (time: string): string => time.replace("T", " ").replace("Z", " UTC");

export const plural = (amount: number, noun: string): string => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** A word of the API, such as `needs_attention`, for people. */
export const words = (name: string): string => name.replaceAll("_", " ");

export const sentence = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export const shortId = (id: string): string => id.slice(0, 8);
