"""Synthetic papers with a planted signal: each lab has its own vocabulary and members."""

import numpy as np
import pandas as pd

from learners.spec import SyntheticDataset

FIELDS = {
    "graphs": "graph network node edge community centrality path layout motif spectral",
    "language": "text parsing corpus translation grammar dialogue speech lexicon syntax summary",
    "vision": "image video camera pixel depth tracking texture scene shape lighting",
    "systems": "cache kernel storage scheduler compiler latency cluster memory thread protocol",
    "biology": "protein genome cell enzyme tissue sequence neuron species molecule pathway",
    "climate": "ocean rainfall carbon glacier forecast drought aerosol monsoon satellite soil",
}
ADJECTIVES = """adaptive sparse robust scalable bayesian causal federated incremental interactive
parallel probabilistic recursive stochastic temporal hierarchical neural symbolic approximate
distributed geometric greedy hybrid latent modular online private secure streaming""".split()
METHODS = """sampling clustering inference search ranking indexing compression simulation
alignment estimation filtering hashing matching planning pruning regression""".split()
FILLER = "we present a new method for the study of this problem and show results on data".split()
LAB_SIZE = 6


def generate_rows(seed: int, scale: float) -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng(seed)
    paper_count = int(900 * scale)
    lab_count = max(6, int(48 * scale))
    lab_terms = [
        (rng.choice(ADJECTIVES, 2, False), rng.choice(METHODS, 2, False)) for _ in range(lab_count)
    ]
    subjects = [
        rng.choice(list(FIELDS.values())[n % len(FIELDS)].split(), 3, False)
        for n in range(lab_count)
    ]
    lab_papers: list[list[str]] = [[] for _ in range(lab_count)]
    rows = []
    for number in range(1, paper_count + 6):
        lab = int(rng.integers(lab_count))
        field = list(FIELDS)[lab % len(FIELDS)]
        specific = [*lab_terms[lab][0], *lab_terms[lab][1], *subjects[lab]]
        common = [*ADJECTIVES, *METHODS, *FIELDS[field].split(), *FILLER * 3]
        title = [rng.choice(lab_terms[lab][0]), rng.choice(subjects[lab]), rng.choice(METHODS)]
        members = lab * LAB_SIZE + rng.choice(LAB_SIZE, rng.integers(2, 4), False)
        byline = dict.fromkeys(
            [*members, *rng.integers(lab_count * LAB_SIZE, size=rng.binomial(1, 0.3))]
        )
        sources = [lab_papers[lab], lab_papers[lab], lab_papers[rng.integers(lab_count)]]
        row = {
            "id": f"paper-{number}",
            "title": " ".join(title).capitalize(),
            "abstract": " ".join(
                rng.permutation([*rng.choice(specific, 4), *rng.choice(common, 30)])
            ),
            "authors": [
                {"id": f"author-{n}", "name": f"Author {n}", "org": f"Lab {n // LAB_SIZE}"}
                for n in byline
            ],
            "venue": f"Generated {field.title()}",
            "year": 2015 + 10 * min(number, paper_count - 1) // paper_count,
            "references": sorted(
                {papers[rng.integers(len(papers))] for papers in sources if papers}
            ),
        }
        if number > paper_count:
            row |= {"id": f"anonymous-{number - paper_count}", "authors": []}
        else:
            lab_papers[lab].append(f"paper-{number}")
        rows.append(row)
    return {"papers": pd.DataFrame(rows)}


DATASET = SyntheticDataset(
    generate_rows,
    demo_settings={},
    example_queries={
        "predicted_authors": {"paper": "anonymous-1", "top": 5},
        "similar_papers": {"paper": "anonymous-1", "top": 5},
        "reviewers": {"paper": "paper-500", "top": 5},
    },
    test_settings={"dimension": 16, "term_dimension": 48, "epochs": 4, "test_year": 2023},
    label_columns=("papers", "authors", "positions"),
    unknown_queries={"id": ["x"], "title": ["qq"], "abstract": [None], "references": [["y"]]},
)
