import type { ReactNode } from "react";
import { asText } from "../../api/json";
import type { Span } from "../../api/types";
import { Section } from "../../components/Page";
import { Json } from "../../components/payload/Json";
import { Facts, Time, To } from "../../components/Values";
import { duration, sentence, shortId, words } from "../../lib/format";
import { places } from "../../lib/places";

export function SpanDetails({ span }: { span: Span }): ReactNode {
  const parameters = Object.entries(span.model_parameters ?? {}).map(([name, value]) => [
    sentence(words(name)),
    asText(value),
  ]);
  const objects = {
    Attributes: span.attributes,
    Metadata: span.metadata,
    Events: span.events,
    Resource: span.resource,
  };
  return (
    <>
      <Facts
        of={{
          Kind: words(span.kind ?? "generic"),
          Started: <Time at={span.start_time} />,
          Ended: span.end_time && <Time at={span.end_time} />,
          Model: span.model,
          Provider: span.provider,
          ...Object.fromEntries(parameters),
          "First token": span.time_to_first_token_ms != null && duration(span.time_to_first_token_ms),
          "Response id": span.response_id,
          Entity: span.entity?.name ?? span.entity?.id,
          Tags: span.tags?.join(", "),
          Step: span.step_id,
          "Span id": <code>{span.span_id}</code>,
          Links: span.links?.map(({ trace_id, span_id }) => (
            <div key={`${trace_id}${span_id}`}>
              <To place={places.trace(trace_id, span_id)}>Trace {shortId(trace_id)}</To>
            </div>
          )),
        }}
      />
      {Object.entries(objects).map(
        ([title, value]) =>
          value != null && (
            <Section key={title} title={title}>
              <Json value={value} />
            </Section>
          ),
      )}
    </>
  );
}
