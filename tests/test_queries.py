"""The query loader, and every shipped statement against the real server."""

import neo4j
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from graphstore import StoreError
from graphstore.queries import ROOT, Query, parse_query
from graphstore.schema import Schema

FILES = sorted(str(path.relative_to(ROOT).with_suffix("")) for path in ROOT.rglob("*.cypher"))


def test_statements_are_valid_and_return_declared_columns(gateway):
    for name in FILES:
        query = Schema().load_query(name)
        result = gateway.execute_cypher(f"EXPLAIN\n{query.text}", query.examples, write=True)
        assert tuple(result.columns) == query.columns, name
        assert query.purpose[0].isupper(), name


@pytest.fixture(params=[5, 25], name="default_language")
def set_default_language(request, lore, pytestconfig):
    """Set the default Cypher version of the suite's database for one test."""
    if request.param == 5:
        yield 5
        return
    if pytestconfig.getoption("neo4j_lts"):
        pytest.skip("Neo4j 5.26 has Cypher 5 only.")
    lore.query("ALTER DATABASE neo4j SET DEFAULT LANGUAGE CYPHER 25", write=True)
    yield 25
    lore.query("ALTER DATABASE neo4j SET DEFAULT LANGUAGE CYPHER 5", write=True)


@pytest.fixture(name="get_deprecations")
def create_deprecation_finder(suite_server):
    """Yield a function that plans a statement and returns the server's deprecation notices.

    It has its own driver, because the gateway turns notifications off.
    """
    address = suite_server.get_address()
    with neo4j.GraphDatabase.driver(
        address.uri, auth=(address.username, address.password), telemetry_disabled=True
    ) as driver:

        def find_deprecations(text, parameters):
            summary = driver.execute_query(f"EXPLAIN\n{text}", dict(parameters)).summary
            return [
                status.status_description
                for status in summary.gql_status_objects
                if status.raw_classification == "DEPRECATION"
            ]

        yield find_deprecations


def test_no_statement_is_deprecated(default_language, get_deprecations):
    # Controls: notices do arrive, and the default language has taken effect.
    assert get_deprecations("MATCH (n) RETURN id(n)", {})
    search = "CALL db.index.vector.queryNodes('index', 1, [1.0]) YIELD node RETURN node"
    assert bool(get_deprecations(search, {})) == (default_language == 25)
    for query in map(Schema().load_query, FILES):
        assert get_deprecations(query.text, query.examples) == [], query.name


def test_every_statement_selects_cypher_5():
    for query in map(Schema().load_query, FILES):
        first_line = next(line for line in query.text.splitlines() if not line.startswith("//"))
        assert first_line == "CYPHER 5", query.name


@pytest.mark.parametrize(
    "preamble", ["", "// Purpose.\n", "// Purpose.\nCYPHER 5\n", "cypher 5 runtime=slotted "]
)
def test_limit_to_first_row_keeps_options_outside_subquery(gateway, preamble):
    query = Query("numbers", f"{preamble}UNWIND [1, 2] AS number RETURN number\n")
    assert gateway.read_rows(query.limit_to_first_row()) == [{"number": 1}]


def test_header_must_match_statement():
    with pytest.raises(StoreError, match=r"disagree on \$top"):
        parse_query("q", "// Purpose.\nRETURN $top")
    with pytest.raises(StoreError, match=r"disagree on \$top"):
        parse_query("q", "// Purpose.\n// Default: :param top => 1\nRETURN 1")


def test_property_is_mapped_by_its_owner():
    text = (
        Schema({"Organization.name": "label", "Author": "Person"})
        .load_query("extract/affiliations")
        .text
    )
    assert "organization.`label`" in text and "(author:`Person`)" in text
    text = Schema({"Organization.name": "label"}).load_query("explore/reviewers").text
    assert "node.`name`" in text and "`label`" not in text


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text("a `$'\\/\n{})é", min_size=1, max_size=8))
def test_any_name_is_quoted(gateway, name):
    schema = Schema({"Paper": name, "Paper.paperId": "id" + name, "Paper.title": name})
    row = {"id": ["1"], "title": ["T"], "abstract": [None], "year": [None], "references": [None]}
    gateway.execute_cypher("MATCH (n) DELETE n", {}, write=True)
    gateway.write_queries([schema.load_query("ingest/papers")], row)
    stored = gateway.execute_cypher(
        "MATCH (n) RETURN labels(n) AS l, properties(n) AS n", {}, write=False
    ).rows
    assert stored == [{"l": [name], "n": {"id" + name: "1", name: "T"}}]
    assert gateway.read_rows(schema.load_query("extract/papers"))[0]["title"] == "T"


def test_unquotable_name_is_refused():
    with pytest.raises(StoreError, match="cannot quote"):
        Schema({"Paper": "a\\u0060b"}).load_query("extract/papers")
