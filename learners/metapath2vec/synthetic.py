"""metapath2vec takes any graph, so it uses Camel's synthetic papers."""

from learners.camel.synthetic import generate_rows
from learners.spec import SyntheticDataset

DATASET = SyntheticDataset(
    generate_rows,
    demo_settings={"meta_paths": "(:Paper)<-[:WROTE]-(:Author); (:Paper)-[:CITES]-(:Paper)"},
    example_queries={"nearest": {"label": "Paper", "id": "paper-500", "among": "Author", "top": 5}},
    test_settings={"dimension": 32, "epochs": 4, "meta_paths": "(:Paper)<-[:WROTE]-(:Author)"},
    label_columns=("Author WROTE Paper", "targets"),
    unknown_queries={"id": ["x", "paper-1"]},
)
