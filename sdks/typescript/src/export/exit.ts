/** Something that has work to finish before the process ends. */
export interface Unfinished {
  /** Ends any open spans, before the queues have their turn. */
  abandon?(): void;
  /** The event loop has run dry, and goes on if this gives it more to do. */
  beforeExit?(): Promise<void>;
  /** The process is ending now, by `process.exit` or an uncaught error. */
  exit?(): void;
}

// Members leave when they have nothing left to do, so this keeps no idle client from being collected.
const unfinished = new Set<Unfinished>();
let isListening = false;
let lastFlushes = 0;

/** Whether only the SDK's last flushes are keeping the process alive. */
export const isExiting = (): boolean => lastFlushes > 0;

export function finishAtExit(work: Unfinished): void {
  unfinished.add(work);
  if (isListening) return;
  isListening = true;
  process.on("beforeExit", () => {
    for (const each of unfinished) each.abandon?.();
    const flushes = Array.from(unfinished, (each) => each.beforeExit?.());
    lastFlushes++;
    void Promise.all(flushes).finally(() => lastFlushes--);
  });
  process.on("exit", () => {
    for (const each of unfinished) each.abandon?.();
    for (const each of unfinished) each.exit?.();
  });
}

export function forgetAtExit(work: Unfinished): void {
  unfinished.delete(work);
}
