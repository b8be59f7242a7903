"""A colour and a caption for each label. By default, Browser may caption with an embedding."""

from itertools import cycle

from graphstore.gateway import Gateway
from graphstore.introspection import GraphInspector
from graphstore.schema import LABELS

COLOURS = "#4c8eda #f79767 #8dcc93 #ffc454 #c990c0 #57c7e3 #f16667 #d9c8ae #da7194 #a5abb6".split()
OWNED_CAPTIONS = {"WalkloreRun": "model", "WalkloreGuess": "name", "WalkloreAttribute": "name"}


def build_style_sheet(gateway: Gateway) -> dict[str, dict[str, str]]:
    """Return Browser's GraSS, as the object that it stores."""
    schema = gateway.schema
    inspector = GraphInspector(gateway, sample_size=50)
    outline = inspector.read_outline()
    standard = {schema[label]: label for label in LABELS}
    node = {"diameter": "64px", "border-width": "0px", "font-size": "10px"}
    link = {"color": "#a5abb6", "shaft-width": "1px", "font-size": "8px", "padding": "3px"}
    link |= {"text-color-external": "#000000", "text-color-internal": "#ffffff"}
    rules = {
        "node": node | {"color": COLOURS[-1], "text-color-internal": "#1a1b1d"},
        "relationship": link | {"caption": "<type>"},
    }
    labels = sorted({node["name"] for node in outline["nodes"]} - standard.keys())
    for label, colour in zip([*standard, *labels], cycle(COLOURS), strict=False):
        properties = inspector.sample_nodes(label).properties
        readable = [schema[f"{standard.get(label)}.{name}"] for name in ("title", "name")]
        key = OWNED_CAPTIONS.get(label) or (inspector.find_key(label) if properties else None)
        caption = next((name for name in readable if name in properties), key)
        rules[f"node.{label}"] = {
            "color": colour,
            "border-color": colour,
            "text-color-internal": "#1a1b1d",
            # The nodes that draw the schema have nothing but a name.
            "caption": f"{{{caption}}}" + "{name}" * ("name" not in properties)
            if caption
            else "<id>",
        }
    for relationship in {link.type for link in outline["relationships"]}:
        if relationship not in {
            pattern[1] for pattern in inspector.relationship_samples
        }:  # It is one that walklore published.
            rules[f"relationship.{relationship}"] = {"color": "#e8590c", "shaft-width": "2px"}
    return rules
