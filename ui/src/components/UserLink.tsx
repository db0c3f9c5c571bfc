import type { ReactNode } from "react";
import { term } from "../lib/filter";
import { places } from "../lib/places";
import { To } from "./Values";

export function UserLink({ id }: { id: string }): ReactNode {
  return <To place={places.traces({ q: term("user", id) })}>{id}</To>;
}
