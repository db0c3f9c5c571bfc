import { type ReactNode, useMemo } from "react";
import { pretty } from "../../api/json";
import { CopyButton } from "../Values";
import { Image, isInlineImage } from "./Image";
import { LongText } from "./LongText";

const MOST_IMAGES = 20;

/** Inline images are drawn below, in place of their text. */
export function Json({ value }: { value: unknown }): ReactNode {
  const { text, images } = useMemo(() => {
    const images = new Set<string>();
    const withoutImages = (_key: string, inner: unknown): unknown => {
      if (typeof inner !== "string" || !isInlineImage(inner) || images.size === MOST_IMAGES) return inner;
      images.add(inner);
      return `${inner.slice(0, 40)}…`;
    };
    return { text: JSON.stringify(value ?? null, withoutImages, 2), images };
  }, [value]);
  return (
    <div className="code">
      <LongText as="pre" text={text} />
      <CopyButton label="Copy JSON" text={() => pretty(value)} />
      {[...images].map((url) => (
        <Image key={url} url={url} />
      ))}
    </div>
  );
}
