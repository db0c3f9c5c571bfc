import { type ReactNode, useState } from "react";
import { plural } from "../../lib/format";

const AT_FIRST = 20_000;

/** Shows the start of a text that would take long to lay out, and more on request. */
export function LongText({ text, as: Tag = "div" }: { text: string; as?: "div" | "pre" }): ReactNode {
  const [shown, setShown] = useState(AT_FIRST);
  return (
    <>
      <Tag className="verbatim">{text.slice(0, shown)}</Tag>
      {text.length > shown && (
        <button type="button" className="more" onClick={() => setShown(shown * 10)}>
          Show more of {plural(text.length - shown, "further character")}
        </button>
      )}
    </>
  );
}
