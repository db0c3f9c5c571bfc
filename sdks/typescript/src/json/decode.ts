import { randomUUID } from "node:crypto";

const MAY_HAVE_LONG_INTEGER = /(?:^|[\s:,[-])\d{16}/;

/** Decodes as `JSON.parse` does, except that an integer which a number cannot hold becomes a bigint. */
export function decode(json: string): unknown {
  if (!MAY_HAVE_LONG_INTEGER.test(json)) return JSON.parse(json);
  // A reviver cannot see a number's digits on Node 20, so they travel in a string that no document can have.
  const mark = randomUUID();
  return JSON.parse(quoteLongIntegers(json, mark), (key, value: unknown) => {
    if (typeof value !== "string" || !value.startsWith(mark)) return value;
    // The API declares this field a number, and it passes 2^53 after 104 days.
    return (key === "duration_ns" ? Number : BigInt)(value.slice(mark.length));
  });
}

function quoteLongIntegers(json: string, mark: string): string {
  let inString = false;
  return json.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
    if (token === '"') inString = !inString;
    return !inString && /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${mark}${token}"` : token;
  });
}
