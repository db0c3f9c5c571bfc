import { TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { route } from "../../api/client";
import { useGet } from "../../api/queries";
import type { Summary } from "../../api/types";
import { Action } from "../../components/Dialog";
import { Amount, readNumber } from "../../components/Fields";
import { plural } from "../../lib/format";
import type { Selection } from "../../lib/params";

const MODELS_SHOWN = 5;

export function Unpriced({ selection }: { selection: Selection }): ReactNode {
  const { data } = useGet<Summary>("analytics/summary", { ...selection, group_by: "model" });
  const unpriced = data?.groups
    .filter((group) => group.unpriced_count)
    .sort((a, b) => b.unpriced_count - a.unpriced_count);
  return unpriced?.slice(0, MODELS_SHOWN).map(({ key, unpriced_count }) => (
    <div key={key ?? ""} className="notice held">
      <TriangleAlert />
      <span className="grow">
        The cost leaves out {plural(unpriced_count, "call")}{" "}
        {key ? (
          <>
            to <strong>{key}</strong>, which has no price.
          </>
        ) : (
          "with no model named."
        )}
      </span>
      {key && <SetPrice model={key} />}
    </div>
  ));
}

function SetPrice({ model }: { model: string }): ReactNode {
  return (
    <Action
      label="Set a price"
      title={`Price ${model}`}
      confirm="Save"
      act={async (send, { reprice, ...rates }) => {
        const price = Object.entries(rates).map(([name, rate]) => [`${name}_per_million`, readNumber(rate)]);
        await send("PUT", route`prices/${model}`, Object.fromEntries(price));
        if (reprice) await send("POST", "prices/reprice");
      }}
    >
      <p className="faint">In US dollars a million tokens. The cache rates default to that of input.</p>
      <div className="pair">
        <Amount label="Input" name="input" required />
        <Amount label="Output" name="output" required />
        <Amount label="Cache read" name="cache_read" />
        <Amount label="Cache write" name="cache_write" />
      </div>
      <label className="row">
        <input type="checkbox" name="reprice" defaultChecked /> Reprice the project's history
      </label>
    </Action>
  );
}
