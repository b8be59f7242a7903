"""The extracted papers as matrices, and their split into a training corpus and queries."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from learners.arrays import Array, State, Tables, to_object_array
from learners.camel import paths
from learners.key_index import KeyIndex
from learners.matrices import (
    build_incidence_matrix,
    get_row_indices,
    index_distinct_keys,
    replace_values,
    select_entries,
)
from learners.serialization import dump_matrix, load_matrix
from learners.spec import Pattern

HALF_LIFE_YEARS = 4.0
"""The age at which a paper has half its weight as evidence about its authors."""

_ARRAY_FIELDS = ("papers", "authors", "texts", "years")
_MATRIX_FIELDS = ("positions", "cites", "venues", "members")


@dataclass(frozen=True)
class QueryBatch:
    """Papers whose authors are to be predicted."""

    texts: Array
    references: sparse.csr_array
    """Queries × papers of the training corpus."""

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, rows: slice | Array) -> "QueryBatch":
        return QueryBatch(self.texts[rows], self.references[rows])

    def drop_references(self) -> "QueryBatch":
        return QueryBatch(self.texts, sparse.csr_array(self.references.shape, dtype=np.float32))


@dataclass(frozen=True)
class AuthorshipCases:
    queries: QueryBatch
    authors: sparse.csr_array
    """Queries × authors of the training corpus, with a 1 for each true author."""


@dataclass(frozen=True)
class Corpus:
    papers: Array
    authors: Array
    texts: Array
    years: Array
    """NaN where unknown."""
    positions: sparse.csr_array
    """Papers × authors: the position in the byline from 1, or −1 where that is unknown."""
    cites: sparse.csr_array
    venues: sparse.csr_array
    members: sparse.csr_array
    """Authors × organizations: the first year there, or −1 where that is unknown."""

    @classmethod
    def from_tables(cls, tables: Tables) -> "Corpus":
        table = tables["papers"]
        papers = KeyIndex(table["paper"])
        authors = index_distinct_keys(table["authors"])
        cites = build_incidence_matrix(table["references"], papers)
        affiliations = tables["affiliations"]
        organizations = affiliations["organizations"]
        members = build_incidence_matrix(
            organizations, index_distinct_keys(organizations), affiliations["since"]
        )
        affiliation_rows = build_incidence_matrix(
            [[key] for key in authors.keys], KeyIndex(affiliations["author"])
        )
        return cls(
            papers.keys,
            authors.keys,
            build_paper_texts(table),
            pd.to_numeric(table["year"], errors="coerce").to_numpy(float, na_value=np.nan),
            build_incidence_matrix(table["authors"], authors, table["positions"]),
            select_entries(cites, cites.indices != get_row_indices(cites)),
            build_incidence_matrix(table["venues"], index_distinct_keys(table["venues"])),
            affiliation_rows @ members,
        )

    @classmethod
    def from_state(cls, state: State) -> "Corpus":
        arrays = (state[f"corpus.{name}"] for name in _ARRAY_FIELDS)
        return cls(*arrays, *(load_matrix(state, f"corpus.{name}") for name in _MATRIX_FIELDS))

    def get_state(self) -> State:
        state = {f"corpus.{name}": getattr(self, name) for name in _ARRAY_FIELDS}
        for name in _MATRIX_FIELDS:
            state |= dump_matrix(getattr(self, name), f"corpus.{name}")
        return state

    def split_papers(self, training: Array, held_out: Array) -> tuple["Corpus", AuthorshipCases]:
        """Return the corpus of the `training` papers, and the `held_out` papers as cases.

        The corpus has no author, citation or later affiliation from any other paper.
        """
        authors = np.flatnonzero(self.wrote[training].sum(0))
        members = self.members[authors]
        corpus = Corpus(
            self.papers[training],
            self.authors[authors],
            self.texts[training],
            self.years[training],
            self.positions[training][:, authors],
            self.cites[training][:, training],
            self.venues[training],
            select_entries(members, members.data <= np.nanmax(self.years[training], initial=-1)),
        )
        queries = QueryBatch(self.texts[held_out], self.cites[held_out][:, training])
        return corpus, AuthorshipCases(queries, self.wrote[held_out][:, authors])

    def select_predictable(self, training: Array, held_out: Array) -> Array:
        """Return the `held_out` papers that share an author with the `training` papers."""
        return held_out[self.wrote[held_out] @ self.wrote[training].sum(0) > 0]

    def get_query_limit(self) -> int:
        """Return the most queries for the ranker or a test. Each is compared with every paper."""
        return int(np.clip(1.5e8 / len(self.papers), 1000, 5000))

    def weight_authorships(self, half_life: float = HALF_LIFE_YEARS) -> sparse.csr_array:
        """Return papers × authors, with each paper weighted by its recency."""
        return replace_values(
            self.wrote, 0.5 ** (self.ages[get_row_indices(self.wrote)] / half_life)
        )

    def get_relations(self) -> dict[Pattern, sparse.csr_array]:
        return {
            paths.WROTE: self.wrote.T.tocsr(),
            paths.CITES: self.cites,
            paths.PUBLISHED_IN: self.venues,
            paths.AFFILIATED_WITH: self.members,
        }

    @cached_property
    def wrote(self) -> sparse.csr_array:
        """Papers × authors, with a 1 for each authorship."""
        return replace_values(self.positions, np.ones(self.positions.nnz)).copy()

    @cached_property
    def ages(self) -> Array:
        """Each paper's years before the 99th percentile, which a few mistyped years cannot move."""
        if not len(years := self.years[~np.isnan(self.years)]):
            return np.zeros(len(self.years), np.float32)
        present = np.quantile(years, 0.99, method="higher")
        ages = present - np.nan_to_num(self.years, nan=np.median(years))
        return ages.clip(0, 60).astype(np.float32)


def build_paper_texts(table: pd.DataFrame) -> Array:
    """Return each paper's title, a line break, and its abstract."""
    titles, abstracts = (table[name].astype(object).fillna("") for name in ("title", "abstract"))
    return to_object_array(
        f"{' '.join(str(title).split())}\n{abstract}"
        for title, abstract in zip(titles, abstracts, strict=True)
    )
