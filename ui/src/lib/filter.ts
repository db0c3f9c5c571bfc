// Writes the filter language, so that a user's text stays one value.

export const quote = (value: string): string =>
  /^[\w./@-]+$/.test(value) ? value : `"${value.replace(/["\\]/g, "\\$&")}"`;

export const term = (field: string, value: string): string => `${field}:${quote(value)}`;

export function allOf(...filters: (string | undefined | false)[]): string {
  const given = filters.filter((filter): filter is string => Boolean(filter));
  return given.map((filter) => (given.length > 1 && /\bOR\b/.test(filter) ? `(${filter})` : filter)).join(" ");
}
