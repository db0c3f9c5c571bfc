import type { Usage } from "../generated/types.js";

type Counts = { [name: string]: unknown };

export const add = (a: number, b: number): number => a + b;
export const override = (_: number, b: number): number => b;

export const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0;

/**
 * A new usage, with `join` applied to the counts that both have. Whatever in `b` is not a count is left out, since the
 * daemon would refuse the whole record for it. The result is undefined if it has no counts.
 */
export function combineUsage(a: Usage | undefined, b: Usage | null | undefined, join: typeof add): Usage | undefined {
  return combine(a as Counts | undefined, b as Counts | undefined, join, true);
}

function combine(a: Counts | undefined, b: Counts | undefined, join: typeof add, isTop: boolean): Counts | undefined {
  let result = a && { ...a };
  for (const name in b) {
    const [old, given] = [a?.[name], b[name]];
    let value: unknown;
    if (isTop && name.endsWith("_details")) value = combine(old as Counts, given as Counts, join, false);
    else if (isCount(given)) value = isCount(old) ? join(old, given) : given;
    if (value === undefined) continue;
    result ??= {};
    result[name] = value;
  }
  return result;
}
