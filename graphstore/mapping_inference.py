"""Infer walklore.toml from a live graph, by its names or else by its property values."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

from graphstore.introspection import (
    CONVERTIBLE_TIME_TYPES,
    NUMBER_TYPES,
    GraphInspector,
    Pattern,
    PropertyStats,
    SampleStats,
)
from graphstore.mapping import FORMAT
from graphstore.schema import LABELS, RELATIONSHIPS

HEADER = """\
# What this graph calls the parts of walklore's standard schema. These are guesses: read them,
# then run `walklore doctor`. Whatever is left out keeps its standard name.
"""
# The most distinctive come first, and the later ones depend on the labels that those matched.
STANDARD_PATTERNS = (
    ("Author", "WROTE", "Paper"),
    ("User", "CHECKED_IN", "POI"),
    ("User", "RATED", "Item"),
    ("User", "INTERACTED", "Item"),
    ("Paper", "CITES", "Paper"),
    ("Paper", "PUBLISHED_IN", "Venue"),
    ("Author", "AFFILIATED_WITH", "Organization"),
    ("POI", "IN_CATEGORY", "Category"),
    ("Item", "IN_CATEGORY", "Category"),
)
NAME_PATTERNS = {
    "User": "user|customer|person|member|account|client|shopper|visitor|viewer|reader",
    "Item": "item|product|movie|film|book|song|track|article|video|game|sku",
    "POI": "poi|place|venue|location|spot|business|shop",
    "Category": "categor|genre|kind|type|tag|topic",
    "Author": "author|researcher|writer|scientist|scholar",
    "Paper": "paper|article|publication|work|document",
    "Venue": "venue|journal|conference",
    "Organization": "org|institut|universit|company|lab",
    "WROTE": "wrote|author|writ",
    "CHECKED_IN": "check|visit|went",
    "RATED": "rate|rating|review|score",
    "INTERACTED": "interact|click|view|bought|buy|purchas|order|watch|listen|play|like|read",
    "CITES": "cit|refer",
    "PUBLISHED_IN": "publish|appear|venue|present",
    "AFFILIATED_WITH": "affiliat|works|member|employ",
    "IN_CATEGORY": "categor|genre|kind|type|tag|belong",
    "time": "time|date|when|created|at$|^ts$",
    "rating": "rating|star|score",
    "action": "action|event|type|kind",
    "clicked": "click",
    "position": "position|order|rank|seq",
    "title": "title|name|headline",
    "abstract": "abstract|summary|text|body",
    "name": "name",
    "year": "year",
    "since": "since",
}
TEMPORAL_TYPES = {"ZONED DATETIME", "LOCAL DATETIME", "DATE"}
VALUE_TESTS: dict[str, Callable[[PropertyStats], bool]] = {
    "time": lambda p: p.types <= TEMPORAL_TYPES or (p.types <= NUMBER_TYPES and p.mean_size > 1e8),
    "rating": lambda p: p.types <= NUMBER_TYPES and p.distinct_count <= 21 and p.mean_size <= 10,
    "location": lambda p: p.types == {"POINT"},
    "abstract": lambda p: p.types == {"STRING"} and p.mean_size > 150,
    "title": lambda p: p.types == {"STRING"} and p.distinct_count > 0.5 * p.count,
    "year": lambda p: p.types == {"INTEGER"} and 1500 < p.mean_size < 2100,
}


def infer_mapping(inspector: GraphInspector) -> str:
    sections: dict[str, dict[str, Any]] = {}
    unassigned = dict(inspector.relationship_samples)
    sample_nodes = cache(inspector.sample_nodes)
    for pattern in STANDARD_PATTERNS:
        source, name, target = pattern
        if name in sections:
            continue
        options = [
            (
                _score_match(pattern, ends, candidate[1], sample, sample_nodes, sections),
                not is_reversed,
                sample.count,
                candidate,
            )
            for candidate, sample in unassigned.items()
            for is_reversed, ends in enumerate(
                [(candidate[0], candidate[2]), (candidate[2], candidate[0])]
            )
        ]
        score, is_forward, _, candidate = max(options, default=(0, True, 0, ("", "", "")))
        if score < 2:
            continue
        sample = unassigned.pop(candidate)
        for standard, label in zip(
            (source, target), candidate[:: 2 if is_forward else -2], strict=True
        ):
            key, *others = LABELS[standard]
            actual = inspector.find_key(label)
            matched = _match_properties(others, sample_nodes(label), excluded=actual)
            sections.setdefault(standard, {"label": label, key: actual or key, **matched})
        sections[name] = {"type": candidate[1], **_match_properties(RELATIONSHIPS[name], sample)}
        if not is_forward:
            sections[name]["reversed"] = True
        if sample[sections[name].get("time", "")].types & CONVERTIBLE_TIME_TYPES:
            sections[name]["convert_time"] = True
    labels = sorted(
        {label for candidate in inspector.relationship_samples for label in candidate[::2]}
    )
    sections["keys"] = {label: actual for label in labels if (actual := inspector.find_key(label))}
    return "\n".join(_format_lines(sections, inspector.relationship_samples))


def _score_match(
    pattern: Pattern,
    ends: tuple[str, str],
    relationship: str,
    sample: SampleStats,
    sample_nodes: Callable[[str], SampleStats],
    sections: dict[str, dict[str, Any]],
) -> int:
    """Return 2 each for a matching type name and matching values, and 1 for each matching label."""
    source, name, target = pattern
    matched = {s: section["label"] for s, section in sections.items() if "label" in section}
    for standard, label in zip((source, target), ends, strict=True):
        shared = {"User", "Author"}  # One label may be both.
        roles = {s for s in matched if matched[s] == label} - {standard}
        if matched.get(standard, label) != label or (roles and roles | {standard} != shared):
            return 0
    if (ends[0] == ends[1]) != (source == target):
        return 0
    properties = {*_match_properties(("rating", "time"), sample)}
    properties |= {*_match_properties(("location", "abstract", "year"), sample_nodes(ends[1]))}
    value_matches = {
        "WROTE": "abstract" in properties and not properties & {"rating", "time"},
        "CHECKED_IN": {"time", "location"} <= properties,
        "RATED": "rating" in properties,
        "INTERACTED": "time" in properties,
    }
    is_named = _matches_name(name, relationship)
    if name in value_matches:
        required = {"RATED": "rating", "CHECKED_IN": "time"}.get(name)
        if not (is_named or value_matches[name]) or (required and required not in properties):
            return 0
        if name == "CHECKED_IN" and not (value_matches[name] or _matches_name(target, ends[1])):
            return 0
    elif source not in matched:
        return 0
    label_score = sum(
        _matches_name(s, label) for s, label in zip((source, target), ends, strict=True)
    )
    return 2 * is_named + 2 * value_matches.get(name, False) + label_score + (source in matched)


def _match_properties(
    standard_names: Iterable[str], sample: SampleStats, excluded: str | None = None
) -> dict[str, str]:
    """Match each standard property by an equal name, else a similar name, else its values."""
    unmatched = [name for name in sample.properties if name != excluded and "Embedding" not in name]
    matched: dict[str, str] = {}
    matchers: tuple[Callable[[str, str], bool], ...] = (
        lambda standard, actual: standard == actual,
        _matches_name,
        lambda standard, actual: standard in VALUE_TESTS and VALUE_TESTS[standard](sample[actual]),
    )
    for matcher in matchers:
        for standard in sorted(set(standard_names) - matched.keys()):
            if actual := next((name for name in unmatched if matcher(standard, name)), None):
                matched[standard] = actual
                unmatched.remove(actual)
    return matched


def _matches_name(standard: str, actual: str) -> bool:
    return standard in NAME_PATTERNS and bool(
        re.search(NAME_PATTERNS[standard], actual, re.IGNORECASE)
    )


def _format_lines(
    sections: dict[str, dict[str, Any]], relationship_samples: dict[Pattern, SampleStats]
) -> Iterator[str]:
    def format_value(value: Any) -> str:
        return json.dumps(value, ensure_ascii=False)

    yield f'{HEADER}format = {FORMAT}\nopt_out = "optOut"\n'
    for name, section in sections.items():
        yield f"[{name}]"
        for key, value in section.items():
            yield f"{format_value(key) if name == 'keys' else key} = {format_value(value)}"
        yield ""
    yield "# The graph has:"
    for candidate, sample in relationship_samples.items():
        start, relationship, end, *names = (
            format_value(name)[1:-1] for name in (*candidate, *sample.properties)
        )
        properties = f" {{{', '.join(names)}}}" if names else ""
        yield f"#   (:{start})-[:{relationship}{properties}]->(:{end})"
    yield ""
