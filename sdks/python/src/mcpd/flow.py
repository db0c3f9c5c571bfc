"""Builds workflows. Each function makes one step, and a `Workflow` is a list of them.

    Workflow("support", [
        flow.agent(draft),
        flow.wait_for("approval", event="approved", key="${input.ticket}", timeout=timedelta(days=7)),
        flow.step(send, input="${steps.draft.output}", effect="at_most_once"),
    ])

Strings may hold `${path}` templates, which the daemon fills in. Durations are seconds or a `timedelta`.
"""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict

from mcpd import types
from mcpd._encode import encode
from mcpd._policies import Concurrency, Predicate, RateLimit, Retry, when, without_none
from mcpd._time import Duration, millis
from mcpd._wire import to_wire

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from mcpd._worker.step import AsyncStep, Step

__all__ = [
    "Body",
    "Concurrency",
    "Node",
    "Predicate",
    "RateLimit",
    "Retry",
    "Workflow",
    "agent",
    "child",
    "compensation",
    "loop",
    "map",
    "parallel",
    "sleep",
    "step",
    "wait_for",
    "when",
]

Body: TypeAlias = "Callable[[Step], object] | Callable[[AsyncStep], Awaitable[object]]"
"""What a worker runs for a step. Its result is the step's output."""

_OnFailure: TypeAlias = Literal["fail", "continue"]


@dataclass(frozen=True)
class Node:
    """One step of a definition, with the bodies of all the steps in it."""

    fields: Mapping[str, Any]
    bodies: Mapping[str, Body] = field(default_factory=dict)

    def __mcpd_json__(self) -> object:
        return self.fields


class Workflow:
    """A definition, and the bodies that a worker runs for it. Without `output`, a run gives its last step's."""

    def __init__(
        self,
        name: str,
        steps: Sequence[Node],
        *,
        output: object = None,
        budget: types.Budget | None = None,
        concurrency: Concurrency | int | None = None,
        rate_limit: RateLimit | None = None,
    ) -> None:
        self.name = name
        limits = {"budget": to_wire(budget), "concurrency": _limit(concurrency), "rate_limit": rate_limit}
        root = _node({"name": name, "steps": list(steps), "output": output, **limits}, steps)
        self.bodies = root.bodies
        self.definition: dict[str, Any] = json.loads(encode(root))
        """As the daemon takes it."""

    def __repr__(self) -> str:
        return f"<Workflow {self.name!r}>"

    def __mcpd_json__(self) -> object:
        return self.definition


class StepOptions(TypedDict, total=False):
    """What `step` and `agent` take."""

    input: object
    when: Predicate | None
    retry: Retry | int | None
    effect: types.Effect | None
    timeout: Duration | None
    lease: Duration | None
    on_failure: _OnFailure | None
    concurrency: Concurrency | int | None
    rate_limit: RateLimit | None
    compensate: Node | None


def step(id: str | Body, body: Body | None = None, /, **options: Unpack[StepOptions]) -> Node:
    """Runs a body. `step(send)` takes the function's name as its id, and `step("send")` is left to other workers.

    A number for `retry` is the most attempts, and for `concurrency` the limit. `compensate` takes a `compensation`.
    """
    return _work("step", id, body, options)


def agent(id: str | Body, body: Body | None = None, /, **options: Unpack[StepOptions]) -> Node:
    """Is a `step` that is traced as an agent's run."""
    return _work("agent", id, body, options)


def compensation(
    id: str | Body, body: Body | None = None, /, *, input: object = None, retry: Retry | int | None = None
) -> Node:
    """Undoes a completed step when its run fails or is cancelled."""
    return _work(None, id, body, {"input": input, "retry": retry})


def wait_for(
    id: str,
    *,
    event: str,
    key: object = None,
    timeout: Duration | None = None,
    on_timeout: _OnFailure | None = None,
    ask: str | None = None,
    details: object = None,
    when: Predicate | None = None,
) -> Node:
    """Waits for an event, and gives its payload. `ask` and its `details` put a question to a person."""
    question = without_none({"title": ask, "details": details}) or None
    waiting = {"event": event, "key": key, "timeout_ms": _millis(timeout), "on_timeout": on_timeout, "ask": question}
    return _node({"id": id, "type": "wait_for", **waiting, "when": when})


def sleep(
    id: str,
    duration: Duration | str | None = None,
    *,
    until: datetime | str | None = None,
    when: Predicate | None = None,
) -> Node:
    """Waits for a while or until a time. A template for `duration` gives milliseconds."""
    duration_ms = duration if isinstance(duration, str) else _millis(duration)
    return _node({"id": id, "type": "sleep", "duration_ms": duration_ms, "until": to_wire(until), "when": when})


def parallel(id: str, branches: Mapping[str, Sequence[Node]], *, when: Predicate | None = None) -> Node:
    """Runs the branches at once, and gives their outputs by name."""
    lists = {name: list(steps) for name, steps in branches.items()}
    inner = [node for steps in lists.values() for node in steps]
    return _node({"id": id, "type": "parallel", "branches": lists, "when": when}, inner)


def map(
    id: str, items: object, steps: Sequence[Node], *, concurrency: int | None = None, when: Predicate | None = None
) -> Node:
    """Runs the steps for each item, and gives their outputs in order."""
    fields = {"items": items, "steps": list(steps), "concurrency": concurrency, "when": when}
    return _node({"id": id, "type": "map", **fields}, steps)


def loop(
    id: str,
    steps: Sequence[Node],
    *,
    until: Predicate,
    max_iterations: int | None = None,
    when: Predicate | None = None,
) -> Node:
    """Repeats the steps until the predicate holds, and gives the last round's output."""
    fields = {"steps": list(steps), "until": until, "max_iterations": max_iterations, "when": when}
    return _node({"id": id, "type": "loop", **fields}, steps)


def child(
    id: str,
    workflow: Workflow | str,
    *,
    input: object = None,
    version: str | None = None,
    on_failure: _OnFailure | None = None,
    when: Predicate | None = None,
) -> Node:
    """Runs another workflow, and gives its output. Some worker must be given that workflow too."""
    name = workflow if isinstance(workflow, str) else workflow.name
    fields = {"workflow": name, "input": input, "version": version, "on_failure": on_failure, "when": when}
    return _node({"id": id, "type": "workflow", **fields})


def _work(kind: str | None, id: str | Body, body: Body | None, options: StepOptions) -> Node:
    if unknown := options.keys() - StepOptions.__annotations__.keys():
        raise TypeError(f"unknown option {min(unknown)!r}: expected one of {', '.join(StepOptions.__annotations__)}")
    if not isinstance(id, str):
        body = id
        id = str(getattr(body, "__name__", ""))
        if not id.isidentifier():
            raise TypeError(f"{body!r} has no name to use as an id: give one first, as in step('send', body)")
    retry, undo = options.get("retry"), options.get("compensate")
    fields = {"id": id, "type": kind, **options}
    fields |= {"timeout": None, "timeout_ms": _millis(options.get("timeout"))}
    fields |= {"lease": None, "lease_ms": _millis(options.get("lease"))}
    fields |= {"retry": Retry(retry) if isinstance(retry, int) else retry}
    fields |= {"concurrency": _limit(options.get("concurrency"))}
    own = Node({}, {id: body} if body else {})
    return _node(fields, [own, undo] if undo else [own])


def _node(fields: Mapping[str, Any], inner: Iterable[Node] = ()) -> Node:
    bodies: dict[str, Body] = {}
    for node in inner:
        if not isinstance(node, Node):
            raise TypeError(f"expected a step, such as flow.step(...) makes, got {node!r}")
        bodies.update(node.bodies)
    return Node(without_none(fields), bodies)


def _millis(duration: Duration | None) -> int | None:
    return None if duration is None else millis(duration)


def _limit(concurrency: Concurrency | int | None) -> Concurrency | None:
    return Concurrency(concurrency) if isinstance(concurrency, int) else concurrency
