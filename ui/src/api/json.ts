// JSON whose numbers keep their digits: one that a double cannot hold stays raw text, which `stringify` writes back.

declare global {
  interface JSON {
    rawJSON(text: string): object;
    isRawJSON(value: unknown): value is { rawJSON: string };
  }
}

function keepDigits(_key: string, value: unknown, context?: { source?: string }): unknown {
  if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER || !context?.source) return value;
  return JSON.rawJSON(context.source);
}

export const parseExact = (text: string): unknown => JSON.parse(text, keepDigits);

export const pretty = (value: unknown): string => JSON.stringify(value ?? null, null, 2);

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON(value);
}

export const asText = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value ?? null));

/** For arithmetic on a number of the API that may have been kept as raw text. */
export const rounded = (value: number): number => (JSON.isRawJSON(value) ? Number(value.rawJSON) : value);
