"""Camel's meta-paths, abbreviated as in the paper: A author, P paper, V venue, O organization."""

from itertools import pairwise

from learners.metapath import MetaPath, Step

WROTE, CITES = ("Author", "WROTE", "Paper"), ("Paper", "CITES", "Paper")
PUBLISHED_IN = ("Paper", "PUBLISHED_IN", "Venue")
AFFILIATED_WITH = ("Author", "AFFILIATED_WITH", "Organization")

STEPS = {
    "AP": Step("Author", "WROTE", "Paper", node_time="year"),
    "PA": Step("Paper", "WROTE", "Author", outgoing=False),
    "PP": Step("Paper", "CITES", "Paper", optional=True, node_time="year"),
    "PV": Step("Paper", "PUBLISHED_IN", "Venue"),
    "VP": Step("Venue", "PUBLISHED_IN", "Paper", outgoing=False, node_time="year"),
    "AO": Step("Author", "AFFILIATED_WITH", "Organization", relationship_time="since"),
    "OA": Step(
        "Organization", "AFFILIATED_WITH", "Author", outgoing=False, relationship_time="since"
    ),
}


def parse_letter_path(letters: str) -> MetaPath:
    """Return the meta-path that `letters`, such as APVPA, abbreviate."""
    pairs = [source + target for source, target in pairwise(letters)]
    if not pairs or letters[0] + letters[-1] != "AA" or not STEPS.keys() >= set(pairs):
        raise ValueError(f"a meta-path goes from A to A by the steps {', '.join(STEPS)}")
    return tuple(STEPS[pair] for pair in pairs)
