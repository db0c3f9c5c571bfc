export const MAX_BATCH_BYTES = 8 << 20;

/** The list of a batch that a record belongs in. Those of `otlp` are OTLP/JSON `ResourceSpans`. */
export type ListName = "spans" | "logs" | "metrics" | "scores" | "feedback" | "otlp";

export interface EncodedRecord {
  list: ListName;
  json: string;
}

export interface EncodedBatch {
  /** The same for every try, so that the daemon stores the batch once. */
  key: string;
  records: EncodedRecord[];
}

/** What became of a batch that was not given up as a whole. */
export interface Outcome {
  failed: number;
  cause?: unknown;
}

/** Where a queue's batches go. */
export interface Exporter {
  export(batch: EncodedBatch, signal: AbortSignal): Promise<Outcome>;
  /** Makes one blocking try, for a process that is exiting and will run no more callbacks. */
  exportSync?(batches: EncodedBatch[]): void;
}

/** The JSON object that has `resource`, and each record in its list. */
export function batchJson(resource: object, records: EncodedRecord[]): string {
  const lists: Partial<Record<ListName, string[]>> = {};
  for (const { list, json } of records) {
    lists[list] ??= [];
    lists[list].push(json);
  }
  const members = Object.entries(lists).map(([list, items]) => `,"${list}":[${items.join(",")}]`);
  return `{"resource":${JSON.stringify(resource)}${members.join("")}}`;
}
