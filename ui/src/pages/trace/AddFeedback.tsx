import { type ReactNode, useState } from "react";
import type { IngestReply, Span } from "../../api/types";
import { Action } from "../../components/Dialog";
import { Input, Select, TextArea } from "../../components/Fields";

const KINDS = [
  ["thumbs", "Thumbs"],
  ["rating", "Rating"],
  ["comment", "Comment"],
  ["correction", "Correction"],
] as const;

const THUMBS = [
  ["up", "Up: it was good"],
  ["down", "Down: it was not"],
] as const;

export function AddFeedback({ traceId, span }: { traceId: string; span: Span }): ReactNode {
  const [kind, setKind] = useState("thumbs");
  return (
    <Action
      label="Add feedback"
      title={`Feedback on ${span.name}`}
      confirm="Save"
      act={async (send, { value, comment, author }) => {
        const feedback = {
          trace_id: traceId,
          span_id: span.span_id,
          kind,
          value: kind === "rating" ? Number(value) : value,
          comment: comment || undefined,
          author_id: author || undefined,
          author_type: "human",
        };
        const [refusal] = (await send<IngestReply>("POST", "ingest", { feedback: [feedback] })).rejected;
        if (refusal) throw new Error(refusal.message);
      }}
    >
      <Select label="Kind" options={KINDS} value={kind} onChange={({ target }) => setKind(target.value)} />
      {kind === "thumbs" && <Select label="Verdict" name="value" options={THUMBS} />}
      {kind === "rating" && <Input label="From 1 to 5" name="value" type="number" min={1} max={5} required />}
      {kind === "correction" && <TextArea label="What it should have said" name="value" required />}
      <TextArea
        label="Comment"
        name={kind === "comment" ? "value" : "comment"}
        rows={2}
        required={kind === "comment"}
      />
      <Input label="Your name" name="author" />
    </Action>
  );
}
