// Markdown becomes React elements, never HTML, so that nothing in it can run. HTML in it is shown as text.

import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { createElement, Fragment, memo, type ReactNode } from "react";
import { Boundary } from "../Boundary";
import { Image } from "./Image";
import { LongText } from "./LongText";

/** The lexer's time grows faster than some texts, and its stack with their nesting. */
const MOST_CHARACTERS = 20_000;
const MOST_MARKS = 1_500;

export const Markdown = memo(function Markdown({ text }: { text: string }): ReactNode {
  if (text.length > MOST_CHARACTERS || (text.match(/[*_[>+-]|\d[.)] /g)?.length ?? 0) > MOST_MARKS)
    return <LongText text={text} />;
  return (
    <Boundary key={text} instead={<LongText text={text} />}>
      <Formatted text={text} />
    </Boundary>
  );
});

function Formatted({ text }: { text: string }): ReactNode {
  return <div className="markdown">{all(Lexer.lex(text, { gfm: true, breaks: true }))}</div>;
}

const each = <T,>(items: T[], show: (item: T) => ReactNode): ReactNode =>
  createElement(Fragment, null, ...items.map(show));

const all = (tokens: Token[] = []): ReactNode => each(tokens as MarkedToken[], one);

function one(token: MarkedToken): ReactNode {
  switch (token.type) {
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "heading":
      return <p className="heading">{all(token.tokens)}</p>;
    case "strong":
    case "em":
    case "del":
    case "blockquote":
      return createElement(token.type, null, all(token.tokens));
    case "br":
    case "hr":
      return createElement(token.type);
    case "code":
      return <pre>{token.text}</pre>;
    case "codespan":
      return <code>{token.text}</code>;
    case "list": {
      const items = each(token.items, (item) => <li>{all(item.tokens)}</li>);
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case "table":
      return table(token);
    case "image":
      return <Image url={token.href} alt={token.text} />;
    case "link":
      if (!/^(https?|mailto):/i.test(token.href)) return token.raw;
      return (
        <a href={token.href} title={token.href} target="_blank" rel="noreferrer">
          {all(token.tokens)}
        </a>
      );
    case "text":
      return token.tokens ? all(token.tokens) : token.raw;
    case "escape":
      return token.text;
    case "space":
      return null;
    default:
      return <span className="verbatim">{token.raw}</span>;
  }
}

function table({ header, rows }: Tokens.Table): ReactNode {
  const line = (tag: "th" | "td", cells: Tokens.TableCell[]): ReactNode => (
    <tr>{each(cells, (cell) => createElement(tag, null, all(cell.tokens)))}</tr>
  );
  return (
    <table>
      <thead>{line("th", header)}</thead>
      <tbody>{each(rows, (row) => line("td", row))}</tbody>
    </table>
  );
}
