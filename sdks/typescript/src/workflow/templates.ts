// Works out, for the compiler alone, what the daemon will make of a template. A path that cannot be followed, such as
// one with an index, is `unknown`.

type Field<Value, Key> = Value extends null | undefined ? null : Key extends keyof Value ? Value[Key] : unknown;

type At<Value, Path> = Path extends `${infer Key}.${infer Rest}` ? At<Field<Value, Key>, Rest> : Field<Value, Path>;

type Whole<Path, Root> = Path extends `${string}}${string}`
  ? string
  : Path extends `${infer Optional}?`
    ? Exclude<At<Root, Optional>, undefined> | null
    : At<Root, Path>;

/** The type of `Template` once each `${path}` in it is filled in from `Root`. */
export type Expanded<Template, Root> = Template extends `\${${infer Path}}`
  ? Whole<Path, Root>
  : Template extends `${string}\${${string}`
    ? string
    : Template extends object
      ? { -readonly [Key in keyof Template]: Expanded<Template[Key], Root> }
      : Template;

/** What a place in a workflow can see. */
export interface Sight {
  /** The run's input. */
  input: unknown;
  /** What a step with no `input` gets: the run's input, or in a map its item. */
  item: unknown;
  /** The outputs that templates see, by id. */
  steps: object;
  /** The outputs that bodies see. In a map, they are only its own item's. */
  prior: object;
}

/** What a template at this place expands to. */
export type Filled<Template, S extends Sight> = Expanded<
  Template,
  {
    input: S["input"];
    item: S["item"];
    index: number;
    run: { id: string; scheduled_for: string | null };
    steps: { [Id in keyof S["steps"]]: { output: S["steps"][Id]; status: string } };
  }
>;

type Flat<T> = { [Key in keyof T]: T[Key] } & {};

/** The sight past a step. */
export type After<S extends Sight, Id extends string, Output> = {
  input: S["input"];
  item: S["item"];
  steps: Flat<S["steps"] & Record<Id, Output>>;
  prior: Flat<S["prior"] & Record<Id, Output>>;
};

export type Nothing = Record<never, never>;

/** The sight at the start of a map's steps. */
export type InMap<S extends Sight, Items> = {
  input: S["input"];
  item: Items extends readonly (infer Item)[] ? Item : Items extends null ? never : unknown;
  steps: S["steps"];
  prior: Nothing;
};

/** What a step with these options is given. */
export type InputOf<Options, S extends Sight> = Options extends { input: infer Template }
  ? Filled<Template, S>
  : S["item"];

type MayBeNull = { when: object } | { onFailure: "continue" } | { onTimeout: "continue" };

/** What later steps see of a result. Nothing is null on the wire, and so is a step that was skipped or passed over. */
export type OutputOf<Options, Result> =
  (unknown extends Result ? Result : Result extends void ? null : Result) | (Options extends MayBeNull ? null : never);
