import type { ReactNode } from "react";
import { LongText } from "./LongText";

interface Props {
  of: { message: string; kind?: string | null; stack?: string | null };
}

export function Failure({ of: { message, kind, stack } }: Props): ReactNode {
  return (
    <div className="notice bad failure">
      {kind && <strong>{kind}</strong>}
      <LongText text={message} />
      {stack && (
        <details open>
          <summary>Stack</summary>
          <LongText as="pre" text={stack} />
        </details>
      )}
    </div>
  );
}
