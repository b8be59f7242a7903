"""A meta-path, defined once for the walks that Cypher draws and those that DGL draws."""

import re
from dataclasses import dataclass

from learners.spec import Pattern

MAX_STEPS = 16
_NAME = r"\s*\w*\s*:\s*(\w+|`(?:[^`]|``)+`)\s*"
_NODE = re.compile(rf"\s*\({_NAME}\)\s*")
_HOP = re.compile(rf"(<?)-\[{_NAME}\]-(>?){_NODE.pattern}")


@dataclass(frozen=True)
class Step:
    """A move to a uniformly drawn neighbour."""

    source: str
    relationship: str
    target: str
    outgoing: bool | None = True
    """None follows relationships in both directions."""
    optional: bool = False
    """Whether a walk stays at a node that has no such neighbour. Otherwise it ends there."""
    node_time: str | None = None
    """The target's property that must be before a cutoff, or be missing."""
    relationship_time: str | None = None
    """The same for the relationship."""

    def list_directions(self) -> list[tuple[Pattern, bool]]:
        """Return each pattern that the step follows, and whether it follows it forwards."""
        pattern = (self.source, self.relationship, self.target)
        directions = [(pattern, True), (pattern[::-1], False)]
        return [direction for direction in directions if self.outgoing in (None, direction[1])]

    def reverse_direction(self) -> "Step":
        outgoing = None if self.outgoing is None else not self.outgoing
        return Step(self.target, self.relationship, self.source, outgoing)


MetaPath = tuple[Step, ...]
"""Steps that end on the label where they began, so that they can repeat."""


def parse_meta_path(pattern: str) -> MetaPath:
    """Parse a Cypher pattern. One that ends on another label is followed by its reverse."""
    steps: list[Step] = []
    match = _NODE.match(pattern)
    label = _unquote_name(match[1]) if match else ""
    while match and match.end() < len(pattern) and len(steps) <= MAX_STEPS:
        if match := _HOP.match(pattern, match.end()):
            incoming, relationship, outgoing, target = map(_unquote_name, match.groups())
            direction = None if bool(incoming) == bool(outgoing) else bool(outgoing)
            steps.append(Step(label, relationship, label := target, direction))
    if not match or not 1 <= len(steps) <= MAX_STEPS:
        raise ValueError(
            f"a meta-path has 1 to {MAX_STEPS} steps, each with a type and a label, "
            "as in (:Customer)-[:BOUGHT]->(:Product)<-[:BOUGHT]-(:Customer)"
        )
    reverse = [] if label == steps[0].source else [s.reverse_direction() for s in reversed(steps)]
    return (*steps, *reverse)


def format_meta_path(path: MetaPath) -> str:
    hops = (
        f"{'<' * (step.outgoing is False)}-[:{_quote_name(step.relationship)}]-"
        f"{'>' * bool(step.outgoing)}(:{_quote_name(step.target)})"
        for step in path
    )
    return f"(:{_quote_name(path[0].source)}){''.join(hops)}"


def _unquote_name(name: str) -> str:
    return name[1:-1].replace("``", "`") if name.startswith("`") else name


def _quote_name(name: str) -> str:
    return name if name.isidentifier() else "`" + name.replace("`", "``") + "`"
