import { randomFillSync } from "node:crypto";

// Asking for randomness costs far more than an id's worth of it, so it is drawn in bulk.
const pool = Buffer.alloc(4096);
let digits = "";
let used = 0;

function randomHex(length: number): string {
  if (used + length > digits.length) {
    digits = randomFillSync(pool).toString("hex");
    used = 0;
  }
  used += length;
  return digits.slice(used - length, used);
}

export const newTraceId = (): string => randomHex(32);
export const newSpanId = (): string => randomHex(16);

export const isTraceId = (id: unknown): boolean => typeof id === "string" && /^(?!0+$)[\da-f]{32}$/i.test(id);
export const isSpanId = (id: unknown): boolean => typeof id === "string" && /^(?!0+$)[\da-f]{16}$/i.test(id);

/** Keeps a trace when its id's last 14 digits are at least `(1 - rate) * 2^56`, as every mcpd SDK does. */
export function sampler(rate: number): (traceId: string) => boolean {
  if (rate >= 1 || rate <= 0) return () => rate >= 1;
  const threshold = BigInt(Math.ceil((1 - rate) * 2 ** 56));
  return (traceId) => BigInt(`0x${traceId.slice(-14)}`) >= threshold;
}
