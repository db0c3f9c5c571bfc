/** Leaves room, within the daemon's limit of 128, for the record around a value. */
const MAX_DEPTH = 120;

/** Text that is already JSON, and goes into a document as it is. */
export class RawJson {
  constructor(readonly json: string) {}
}

/**
 * Encodes as `JSON.stringify` does, and also a bigint, `Map`, `Set`, `Error` or typed array. It throws where that would
 * write a wrong `null`, and as soon as the text passes `maxBytes`.
 */
export function encode(value: unknown, maxBytes = 256 << 20, maxDepth = MAX_DEPTH): string {
  const json = new Encoder(maxBytes, maxDepth).value(value ?? null, 0);
  if (json === undefined) throw new TypeError(`a ${typeof value} has no JSON form`);
  if (json.length * 3 > maxBytes && Buffer.byteLength(json) > maxBytes) throw tooLarge(maxBytes);
  return json;
}

const tooLarge = (maxBytes: number) => new RangeError(`larger than ${maxBytes} bytes`);

class Encoder {
  /** An object that is met again is not walked again, or `x = [x, x]` would take exponential time. Null means open. */
  readonly #seen = new Map<object, { json: string; depth: number } | null>();
  #length = 0;

  constructor(
    private readonly maxBytes: number,
    private readonly maxDepth: number,
  ) {}

  value(value: unknown, depth: number): string | undefined {
    switch (typeof value) {
      case "string":
        this.#spend(value.length + 2);
        return JSON.stringify(value);
      case "number":
        if (!Number.isFinite(value)) throw new TypeError(`${value} has no JSON form`);
        return this.#counted(String(value));
      case "bigint":
      case "boolean":
        return this.#counted(String(value));
      case "object":
        return value === null ? this.#counted("null") : this.#once(value, depth);
      default:
        return undefined;
    }
  }

  #once(value: object, depth: number): string | undefined {
    if (value instanceof RawJson) return this.#counted(value.json);
    const known = this.#seen.get(value);
    if (known === null) throw new TypeError("a cycle has no JSON form");
    if (known && depth <= known.depth) return this.#counted(known.json);
    if (depth >= this.maxDepth) throw new RangeError(`nested deeper than ${this.maxDepth} levels`);
    this.#seen.set(value, null);
    const plain = simplify(value);
    const json = typeof plain === "object" && plain !== null ? this.#container(plain, depth) : this.value(plain, depth);
    if (json === undefined) this.#seen.delete(value);
    else this.#seen.set(value, { json, depth });
    return json;
  }

  #container(value: object, depth: number): string {
    let members = "";
    this.#spend(1);
    if (Array.isArray(value)) {
      for (const item of value) {
        this.#spend(1);
        members += (members && ",") + (this.value(item, depth + 1) ?? this.#counted("null"));
      }
      return `[${members}]`;
    }
    for (const key of Object.keys(value)) {
      const json = this.value((value as Record<string, unknown>)[key], depth + 1);
      if (json === undefined) continue;
      this.#spend(key.length + 4);
      members += `${members && ","}${JSON.stringify(key)}:${json}`;
    }
    return `{${members}}`;
  }

  #counted(json: string): string {
    this.#spend(json.length);
    return json;
  }

  #spend(length: number): void {
    this.#length += length;
    if (this.#length > this.maxBytes) throw tooLarge(this.maxBytes);
  }
}

function simplify(value: object): unknown {
  if (value instanceof Uint8Array) return Buffer.from(value.buffer, value.byteOffset, value.length).toString("base64");
  if ("toJSON" in value && typeof value.toJSON === "function") return value.toJSON();
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set || ArrayBuffer.isView(value)) return Array.from(value as Iterable<unknown>);
  if (value instanceof Error) return { ...value, name: value.name, message: value.message };
  if (value instanceof String || value instanceof Number || value instanceof Boolean) return value.valueOf();
  return value;
}
