import { ImageIcon } from "lucide-react";
import { type ReactNode, useState } from "react";

export const isInlineImage = (text: string): boolean => /^data:image\/[\w.+-]+;base64,/.test(text);

/** To load a remote image tells its host who is looking, and what is in its address. So that takes a click. */
export function Image({ url, alt }: { url: string; alt?: string }): ReactNode {
  const [allowed, allow] = useState("");
  if (isInlineImage(url) || allowed === url)
    return <img className="payload-image" src={url} alt={alt || "Attachment"} />;
  const remote = URL.parse(url);
  if (!remote || !/^https?:$/.test(remote.protocol)) return <code>{url.slice(0, 200)}</code>;
  return (
    <button type="button" title={url} onClick={() => allow(url)}>
      <ImageIcon /> Load image from {remote.host}
    </button>
  );
}
