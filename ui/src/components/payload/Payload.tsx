import { Wrench } from "lucide-react";
import { createElement, Fragment, type ReactNode, useMemo, useState } from "react";
import { plural } from "../../lib/format";
import { Image, isInlineImage } from "./Image";
import { Json } from "./Json";
import { Markdown } from "./Markdown";
import { type Message, messagesOf, type Part, stretches } from "./messages";

/** An input or output. Messages that are also in `earlier` are folded. */
export function Payload({ value, earlier }: { value: unknown; earlier?: Message[] }): ReactNode {
  const cut = useMemo(() => {
    const messages = messagesOf(value);
    return messages && stretches(messages, earlier ?? []);
  }, [value, earlier]);
  if (!cut) return <Value value={value} />;
  const parts = cut.map(({ messages, isRepeated }) => {
    const shown = (): ReactNode => createElement(Fragment, null, ...messages.map(bubble));
    return isRepeated ? fold(`${plural(messages.length, "message")} repeated from the call before`, shown) : shown();
  });
  return createElement("div", { className: "conversation" }, ...parts);
}

function Value({ value }: { value: unknown }): ReactNode {
  if (typeof value !== "string") return <Json value={value} />;
  return isInlineImage(value) ? <Image url={value} /> : <Markdown text={value} />;
}

const bubble = ({ role, parts }: Message): ReactNode =>
  createElement(
    "div",
    { className: "message", "data-role": role },
    <div className="role">{role}</div>,
    ...parts.map(part),
  );

const fold = (summary: string, content: () => ReactNode): ReactNode => <Fold summary={summary} content={content} />;

/** Draws its content only once it is opened, since a history may be long. */
function Fold({ summary, content }: { summary: string; content: () => ReactNode }): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <details className="fold" onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>{summary}</summary>
      {isOpen && <div className="conversation">{content()}</div>}
    </details>
  );
}

function part(shown: Part): ReactNode {
  switch (shown.type) {
    case "text":
    case "other":
      return <Value value={shown.type === "other" ? shown.value : shown.text} />;
    case "reasoning":
      return fold("Reasoning", () => <Markdown text={shown.text} />);
    case "image":
      return <Image url={shown.url} />;
    case "result":
      return <Value value={shown.value} />;
    case "call":
      return (
        <div className="tool-call">
          <div className="row">
            <Wrench /> <code>{shown.name}</code>
          </div>
          <Value value={shown.input} />
          {shown.result && <div className="role">result</div>}
          {shown.result && <Value value={shown.result.value} />}
        </div>
      );
  }
}
