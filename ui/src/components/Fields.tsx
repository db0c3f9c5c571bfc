import type { ComponentProps, ReactNode } from "react";
import { parseExact, pretty } from "../api/json";

export function Input({ label, ...input }: { label: string } & ComponentProps<"input">): ReactNode {
  return (
    <label className="field">
      {label}
      <input autoComplete="off" {...input} />
    </label>
  );
}

export function Amount(props: { label: string } & ComponentProps<"input">): ReactNode {
  return <Input type="number" min={0} step="any" {...props} />;
}

interface SelectProps extends ComponentProps<"select"> {
  label: string;
  /** Values, with what each is called. */
  options: readonly (readonly [string, string])[];
  inline?: boolean;
}

export function Select({ label, options, inline, ...select }: SelectProps): ReactNode {
  return (
    <label className={inline ? "field inline" : "field"}>
      {label}
      <select {...select}>
        {options.map(([value, name]) => (
          <option key={value} value={value}>
            {name}
          </option>
        ))}
      </select>
    </label>
  );
}

export function TextArea({ label, ...area }: { label: string } & ComponentProps<"textarea">): ReactNode {
  return (
    <label className="field">
      {label}
      <textarea rows={4} {...area} />
    </label>
  );
}

export function JsonInput({ label, name, value }: { label: string; name: string; value?: unknown }): ReactNode {
  const text = value == null ? "" : pretty(value);
  return <TextArea label={`${label} (JSON)`} name={name} className="mono" spellCheck={false} defaultValue={text} />;
}

export function readJson(label: string, text = ""): unknown {
  try {
    return text.trim() ? parseExact(text) : undefined;
  } catch (cause) {
    throw new Error(`The ${label} is not JSON. Text needs double quotes. ${(cause as Error).message}`);
  }
}

export const readNumber = (text?: string): number | undefined => (text ? Number(text) : undefined);
