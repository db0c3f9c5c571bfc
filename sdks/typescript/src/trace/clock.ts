const MAX_DRIFT_MS = 100;
let origin = performance.timeOrigin;

/**
 * The wall time, in milliseconds, of a reading that `performance.now()` has just given. It is finer than `Date.now()`,
 * so spans keep their order, and follows the wall clock when that is set or the machine has slept.
 */
export function wallTime(monotonic: number = performance.now()): number {
  const wall = Date.now();
  if (Math.abs(origin + monotonic - wall) > MAX_DRIFT_MS) origin = wall - monotonic;
  return origin + monotonic;
}

/** RFC 3339, to the microsecond. */
export function timestamp(ms: number = wallTime()): string {
  const micros = String(Math.floor((ms % 1) * 1000)).padStart(3, "0");
  return `${new Date(Math.floor(ms)).toISOString().slice(0, -1)}${micros}Z`;
}
