import { Search } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useId, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { ApiError } from "../../api/client";
import { useGet } from "../../api/queries";
import { useSettled } from "../../lib/debounce";
import { useKeys } from "../../lib/keys";
import { useParam, useSelection, useSetParams } from "../../lib/params";
import { lastWord, useSuggestions } from "./suggestions";
import { type Field, TRACE_FIELDS } from "./vocabulary";

interface Props {
  /** The list whose rules the filter is checked by. */
  list?: string;
  fields?: Field[];
  param?: string;
  label?: string;
  placeholder?: string;
}

/** A list of no time at all costs the daemon only the parsing. */
const NO_TIME = { from: "1970-01-01", to: "1970-01-01", limit: 1 };

export function SearchBar(props: Props): ReactNode {
  const { list = "traces", fields = TRACE_FIELDS, param = "q", label = "Filter" } = props;
  const applied = useParam(param);
  const setParams = useSetParams();
  const [draft, setDraft] = useState({ of: applied, text: applied, caret: 0 });
  if (draft.of !== applied) setDraft({ of: applied, text: applied, caret: applied.length });
  const { text, caret } = draft;
  const [isOpen, setOpen] = useState(false);
  const [active, setActive] = useState(-1);
  const [scrolled, setScrolled] = useState(0);
  const input = useRef<HTMLInputElement>(null);
  const id = useId();
  useKeys(param === "b_q" ? {} : { "/": () => input.current?.focus() });

  const word = lastWord(text.slice(0, caret));
  const suggestions = useSuggestions(word, fields, useSelection("-7d"), isOpen);
  const checked = useSettled(text, 300);
  const { error } = useGet(list, { q: checked, ...NO_TIME }, { enabled: checked !== "" });
  const mistake = checked === text && !suggestions.length && error instanceof ApiError && error.place ? error : null;

  const edit = (text: string, caret: number): void => {
    setDraft({ of: applied, text, caret });
    setActive(-1);
    setOpen(true);
  };
  const accept = (completion: string): void => {
    const before = text.slice(0, caret - word.length) + completion;
    flushSync(() => edit(before + text.slice(caret), before.length));
    input.current?.setSelectionRange(before.length, before.length);
    if (completion.endsWith(" ")) setOpen(false);
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const chosen = suggestions[active] ?? (event.key === "Tab" && word ? suggestions[0] : undefined);
    if (event.nativeEvent.isComposing || (event.key === "Tab" && event.shiftKey)) return;
    if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      setOpen(true);
      setActive(Math.max(-1, Math.min(suggestions.length - 1, active + (event.key === "ArrowDown" ? 1 : -1))));
    } else if (chosen && (event.key === "Enter" || event.key === "Tab")) {
      accept(chosen.text);
    } else if (event.key === "Enter") {
      setOpen(false);
      setParams({ [param]: text.trim() });
    } else if (event.key === "Escape") {
      if (suggestions.length) setOpen(false);
      else input.current?.blur();
    } else {
      return;
    }
    event.preventDefault();
  };

  return (
    <search className="search" aria-label={label}>
      <Search />
      <input
        ref={input}
        role="combobox"
        aria-label={label}
        aria-expanded={suggestions.length > 0}
        aria-controls={id}
        aria-activedescendant={suggestions[active] && `${id}-${active}`}
        aria-invalid={mistake !== null}
        placeholder={props.placeholder ?? 'status:error model:gpt-4o* cost>0.05 "a phrase"'}
        spellCheck={false}
        autoComplete="off"
        value={text}
        onChange={({ target }) => edit(target.value, target.selectionStart ?? 0)}
        onSelect={({ currentTarget }) => setDraft((now) => ({ ...now, caret: currentTarget.selectionStart ?? 0 }))}
        onScroll={({ currentTarget }) => setScrolled(currentTarget.scrollLeft)}
        onClick={() => setOpen(true)}
        onBlur={() => setOpen(false)}
        onKeyDown={onKeyDown}
      />
      {mistake && <Underline text={text} mistake={mistake} scrolled={scrolled} />}
      {mistake && text.trim() !== applied && (
        <div className="search-mistake" role="alert">
          {mistake.message}
        </div>
      )}
      <div id={id} role="listbox" aria-label="Completions" className="menu" hidden={!suggestions.length}>
        {suggestions.map(({ text, hint }, index) => (
          <div
            key={text}
            id={`${id}-${index}`}
            role="option"
            tabIndex={-1}
            aria-selected={index === active}
            onMouseDown={(event) => {
              event.preventDefault();
              accept(text);
            }}
          >
            <code>{text}</code> <span className="faint">{hint}</span>
          </div>
        ))}
      </div>
    </search>
  );
}

/** An unseen copy of the text over the input, whose mistake has a visible line. */
function Underline({ text, mistake, scrolled }: { text: string; mistake: ApiError; scrolled: number }): ReactNode {
  const { start = 0, end = 0 } = mistake.place ?? {};
  const characters = [...text];
  return (
    <div className="search-underline" aria-hidden="true">
      <span style={{ marginLeft: -scrolled }}>{characters.slice(0, start).join("")}</span>
      <u>{characters.slice(start, end).join("") || "_"}</u>
    </div>
  );
}
