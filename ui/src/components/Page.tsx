import type { ReactNode } from "react";

interface Props {
  title: string;
  /** Beside the title. */
  status?: ReactNode;
  actions?: ReactNode;
  /** The page is as tall as the window, and its parts scroll. */
  fills?: boolean;
  children: ReactNode;
}

export function Page({ title, status, actions, fills, children }: Props): ReactNode {
  return (
    <div className={fills ? "page fills" : "page"}>
      <title>{`${title} · mcpd`}</title>
      <div className="page-head">
        <h1 title={title}>{title}</h1>
        {status}
        <div className="row end">{actions}</div>
      </div>
      {children}
    </div>
  );
}

export function Section({ title, children }: { title: string; children: ReactNode }): ReactNode {
  return (
    <section className="section">
      <h2>{title}</h2>
      {children}
    </section>
  );
}
