import type { StepContext } from "../worker/step.js";
import type {
  ChildOptions,
  CompensateOptions,
  Declared,
  Guarded,
  LoopOptions,
  MapOptions,
  SleepOptions,
  StepOptions,
  WaitOptions,
  WorkflowOptions,
} from "./options.js";
import { toWire } from "./options.js";
import type { After, Filled, InMap, InputOf, Nothing, OutputOf, Sight } from "./templates.js";

/** The code of a step. What it returns is the step's output, and must have a JSON form. */
export type StepBody<Input = unknown, Prior = Record<string, unknown>, Output = unknown> = (
  step: StepContext<Input, Prior>,
) => Output | PromiseLike<Output>;

/** A built workflow, known only by what goes in and comes out. */
export interface WorkflowOf<Input = never, Output = unknown> {
  readonly name: string;
  /** The bodies that were given, by step id. */
  readonly bodies: ReadonlyMap<string, StepBody>;
  /** Only for the compiler. */
  readonly types?: (input: Input) => Output;
  /** The definition, as the daemon takes it. */
  toJSON(): object;
}

/** Refuses a misspelt option, which inference would otherwise let through. */
type Exact<Options, Known> = Options & Record<Exclude<keyof Options, keyof Known>, never>;

type Then<S extends Sight, Id extends string, Options, Result> = Workflow<
  After<S, Id, OutputOf<Options, Result>>,
  OutputOf<Options, Result>
>;

type Body<S extends Sight, Options, Result> = StepBody<InputOf<Options, S>, S["prior"], Result>;

/** Adds a block's steps to an empty list. */
type Block<S extends Sight, Result = unknown> = (steps: Workflow<S, null>) => WorkflowOf<never, Result>;

type ResultOf<Built> = Built extends WorkflowOf<never, infer Result> ? Result : unknown;

/** Adds a step that a worker runs. One with no body is left to other workers, in any language. */
interface AddStep<S extends Sight> {
  <Id extends string, Result>(id: Id, body: Body<S, Nothing, Result>): Then<S, Id, Nothing, Result>;
  <Id extends string, const Options extends StepOptions, Result>(
    id: Id,
    options: Exact<Options, StepOptions>,
    body: Body<S, Options, Result>,
  ): Then<S, Id, Options, Result>;
  <Id extends string, const Options extends StepOptions = Nothing>(
    id: Id,
    options?: Exact<Options, StepOptions>,
  ): Then<S, Id, Options, Declared<Options>>;
}

type Definition = Readonly<Record<string, unknown>>;
type OptionsAndBody = [options?: object | StepBody, body?: StepBody];

/**
 * A workflow, or the steps of a block. Each method gives a new one with a step added, and carries that step's types to
 * the bodies and templates after it. Start one with {@link workflow}.
 */
export class Workflow<S extends Sight, Output> implements WorkflowOf<S["input"], Output> {
  declare readonly types?: (input: S["input"]) => Output;

  /** @internal */
  constructor(
    name: string,
    private readonly head: Definition = {},
    private readonly steps: readonly Definition[] = [],
    bodies: ReadonlyMap<string, StepBody> = new Map(),
  ) {
    this.name = name;
    this.bodies = bodies;
  }

  readonly name: string;
  readonly bodies: ReadonlyMap<string, StepBody>;

  /** Adds a step that a worker runs. One with no body is left to other workers, in any language. */
  readonly step = ((id: string, ...rest: OptionsAndBody) => this.#task("step", id, rest)) as AddStep<S>;

  /** Adds a step that is traced as an `agent_run`. */
  readonly agent = ((id: string, ...rest: OptionsAndBody) => this.#task("agent", id, rest)) as AddStep<S>;

  /** Says how to undo the step just added, should the run later fail or be cancelled. */
  compensate<const Options extends CompensateOptions>(
    id: string,
    options: Exact<Options, CompensateOptions>,
    body?: StepBody<Options extends { input: infer Template } ? Filled<Template, S> : unknown, Partial<S["prior"]>>,
  ): Workflow<S, Output> {
    const last = this.steps.at(-1);
    if (last?.type !== "step" && last?.type !== "agent") throw new TypeError(`${id} must follow a step or an agent`);
    const steps = this.steps.with(-1, { ...last, compensate: { id, ...toWire(options) } });
    return new Workflow(this.name, this.head, steps, this.#bodiesWith(body ? [[id, body as StepBody]] : []));
  }

  /** Waits for an event, whose payload is the output. */
  waitFor<Id extends string, const Options extends WaitOptions>(
    id: Id,
    options: Exact<Options, WaitOptions>,
  ): Then<S, Id, Options, Declared<Options>> {
    return this.#add("wait_for", id, options);
  }

  /** Waits for a time, with no worker held. */
  sleep<Id extends string>(id: Id, options: SleepOptions): Then<S, Id, Nothing, null> {
    return this.#add("sleep", id, options);
  }

  /** Runs the branches side by side. The output has each one's by its name. */
  parallel<Id extends string, Branches extends Record<string, Block<S>>, const Options extends Guarded = Nothing>(
    id: Id,
    branches: Branches,
    options?: Exact<Options, Guarded>,
  ): Then<S, Id, Options, { [Name in keyof Branches]: ResultOf<ReturnType<Branches[Name]>> }> {
    const built = Object.entries(branches).map(([name, block]) => [name, this.#block(block)] as const);
    const lists = Object.fromEntries(built.map(([name, { steps }]) => [name, steps]));
    const bodies = built.flatMap(([, branch]) => [...branch.bodies]);
    return this.#add("parallel", id, { ...options, branches: lists }, bodies);
  }

  /** Runs the block for each item, which is the input of its steps. The outputs keep the items' order. */
  map<Id extends string, const Options extends MapOptions, Result>(
    id: Id,
    options: Exact<Options, MapOptions>,
    block: Block<InMap<S, Filled<Options["items"], S>>, Result>,
  ): Then<S, Id, Options, Result[]> {
    const { steps, bodies } = this.#block(block);
    return this.#add("map", id, { ...options, steps }, bodies);
  }

  /** Runs the block until a predicate holds. The output is the last round's. */
  loop<Id extends string, const Options extends LoopOptions, Result>(
    id: Id,
    options: Exact<Options, LoopOptions>,
    block: Block<S, Result>,
  ): Then<S, Id, Options, Result> {
    const { steps, bodies } = this.#block(block);
    return this.#add("loop", id, { ...options, steps }, bodies);
  }

  /** Runs another workflow, which some worker must serve. */
  child<Id extends string, const Options extends ChildOptions>(
    id: Id,
    options: Exact<Options, ChildOptions>,
  ): Then<S, Id, Options, Options["workflow"] extends string ? Declared<Options> : ResultOf<Options["workflow"]>> {
    const child: ChildOptions["workflow"] = options.workflow;
    return this.#add("workflow", id, { ...options, workflow: typeof child === "string" ? child : child.name });
  }

  /** Finishes the workflow with a template for the run's output, which is otherwise the last step's. */
  output<const Template>(template: Template): WorkflowOf<S["input"], Filled<Template, S>> {
    return new Workflow(this.name, { ...this.head, output: template }, this.steps, this.bodies);
  }

  toJSON(): object {
    return { name: this.name, ...this.head, steps: this.steps };
  }

  #task(type: string, id: string, [first = {}, second]: OptionsAndBody): unknown {
    const [options, body] = typeof first === "function" ? [{}, first as StepBody] : [first, second];
    return this.#add(type, id, options, body ? [[id, body]] : []);
  }

  #add<Next extends Sight, Result>(
    type: string,
    id: string,
    options: object,
    bodies: Iterable<[string, StepBody]> = [],
  ): Workflow<Next, Result> {
    const steps = [...this.steps, { id, type, ...toWire(options) }];
    return new Workflow(this.name, this.head, steps, this.#bodiesWith(bodies));
  }

  #bodiesWith(more: Iterable<[string, StepBody]>): Map<string, StepBody> {
    return new Map([...this.bodies, ...more]);
  }

  #block<Inner extends Sight>(block: Block<Inner>): { steps: unknown; bodies: ReadonlyMap<string, StepBody> } {
    const built = block(new Workflow(this.name));
    const definition: { steps?: unknown } = built.toJSON();
    if ("output" in definition) throw new TypeError("a block cannot have an output: it gives that of its last step");
    return { steps: definition.steps, bodies: built.bodies };
  }
}

/**
 * Starts the definition of a workflow whose runs take an `Input`.
 *
 * @example
 * const greet = workflow<{ name: string }>("greet")
 *   .step("compose", ({ input }) => `Hello, ${input.name}`)
 *   .step("measure", ({ prior }) => prior.compose.length);
 */
export function workflow<Input = unknown>(
  name: string,
  options: WorkflowOptions = {},
): Workflow<{ input: Input; item: Input; steps: Nothing; prior: Nothing }, null> {
  return new Workflow(name, toWire(options));
}
