import { type ReactNode, useState } from "react";
import { exists, route } from "../../api/client";
import type { AlertRule } from "../../api/types";
import { Action, Dialog, type Fields } from "../../components/Dialog";
import { Amount, Input, readNumber, Select } from "../../components/Fields";
import { CopyButton } from "../../components/Values";
import { useProject } from "../../lib/params";
import { READY_RULES, type ReadyRule } from "./ready";

const STARTS = [["", "nothing"], ...READY_RULES.map(({ id, title }) => [id, title] as const)] as const;

const SOURCES = [
  ["runs", "runs"],
  ["traces", "traces"],
] as const;

const MEASURES = [
  ["", "for each that comes to match"],
  ["count", "when there are too many"],
  ["cost", "when they cost too much"],
  ["error_rate", "when too many of them fail"],
] as const;

const FORMATS = [
  ["standard", "signed JSON"],
  ["slack", "Slack message"],
] as const;

const SECRETS = [
  ["", "keep it"],
  ["rotate", "make a new one"],
] as const;

const ABOVE: Record<string, string> = { count: "Above", cost: "Above ($)", error_rate: "Above (%)" };
const MINUTE_MS = 60_000;

/** People type a rate as a percentage. */
const scaleOf = (measure?: string): number => (measure === "error_rate" ? 100 : 1);
const withoutNoise = (value: number): number => Number(value.toPrecision(12));

function requestOf({ source, q, url, format, cooldown, secret, measure, above, minutes, min_count }: Fields): unknown {
  const threshold = {
    measure,
    above: withoutNoise(Number(above) / scaleOf(measure)),
    window_ms: Math.round(Number(minutes) * MINUTE_MS),
    min_count: readNumber(min_count),
  };
  return {
    source,
    q,
    threshold: measure ? threshold : undefined,
    url: url || undefined,
    format,
    cooldown_ms: Math.round(Number(cooldown) * 1000),
    rotate_secret: Boolean(secret),
  };
}

export function EditRule({ rule }: { rule?: AlertRule }): ReactNode {
  const project = useProject();
  const [secret, setSecret] = useState<string | null>();
  return (
    <>
      <Action
        label={rule ? "Edit" : "New alert"}
        title={rule ? `Edit ${rule.id}` : "New alert"}
        confirm="Save"
        act={async (send, { id = "", ...fields }) => {
          if (!rule && (await exists(route`alerts/${id}`, { project })))
            throw new Error(`There is an alert named ${id} already.`);
          setSecret((await send<AlertRule>("PUT", route`alerts/${id}`, requestOf(fields))).secret);
        }}
      >
        {rule ? <Condition of={rule} isStored /> : <NewCondition />}
        <Input
          label="Webhook URL"
          name="url"
          type="url"
          required={!rule}
          placeholder={rule ? `Leave empty to keep ${rule.receiver}/…` : "https://"}
        />
        <div className="pair">
          <Select label="Format" name="format" options={FORMATS} defaultValue={rule?.format} />
          <Amount
            label="Seconds between webhooks"
            name="cooldown"
            required
            defaultValue={(rule?.cooldown_ms ?? MINUTE_MS) / 1000}
          />
          {rule?.format === "standard" && <Select label="Signing secret" name="secret" options={SECRETS} />}
        </div>
      </Action>
      {secret && (
        <Dialog title="Signing secret" onClose={() => setSecret(null)}>
          <div className="stack">
            <p>The receiver checks each webhook with it. It is not shown again.</p>
            <div className="row">
              <code className="verbatim">{secret}</code>
              <CopyButton label="Copy the secret" text={() => secret} />
            </div>
          </div>
        </Dialog>
      )}
    </>
  );
}

function NewCondition(): ReactNode {
  const [start, setStart] = useState("");
  return (
    <>
      <Select label="Start from" options={STARTS} value={start} onChange={(event) => setStart(event.target.value)} />
      <Condition key={start} of={READY_RULES.find(({ id }) => id === start)} />
    </>
  );
}

function Condition({ of, isStored }: { of?: Omit<ReadyRule, "title">; isStored?: boolean }): ReactNode {
  const threshold = of?.threshold;
  const [measure, setMeasure] = useState<string>(threshold?.measure ?? "");
  return (
    <>
      <div className="pair">
        <Input label="Name" name="id" required readOnly={isStored} defaultValue={of?.id} />
        <Select label="Watches" name="source" options={SOURCES} defaultValue={of?.source} />
      </div>
      <Input label="Filter" name="q" className="mono" placeholder="Empty for all" defaultValue={of?.q ?? ""} />
      <div className="pair">
        <Select
          label="Fires"
          name="measure"
          options={MEASURES}
          value={measure}
          onChange={(event) => setMeasure(event.target.value)}
        />
        {measure && (
          <>
            <Amount
              key={measure}
              label={ABOVE[measure] ?? ""}
              name="above"
              required
              defaultValue={threshold?.measure === measure ? withoutNoise(threshold.above * scaleOf(measure)) : ""}
            />
            <Amount
              label="In the last minutes"
              name="minutes"
              required
              defaultValue={threshold ? threshold.window_ms / MINUTE_MS : 60}
            />
            <Amount label="Only with at least" name="min_count" step={1} defaultValue={threshold?.min_count ?? ""} />
          </>
        )}
      </div>
    </>
  );
}
