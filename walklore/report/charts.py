"""Draw the report's charts as SVG."""

import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import matplotlib
import networkx as nx
import numpy as np
import pandas as pd
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.manifold import TSNE
from sklearn.preprocessing import normalize

from learners.charts import Chart
from walklore.runs import Run

COLOURS = "#1c7ed6 #e8590c #2f9e44 #9c36b5 #f2b705 #0c8599 #c2255c #795548".split()
GREY = "#adb5bd"
MIN_GROUP_SIZE = 5


@dataclass(frozen=True)
class SvgFigure:
    title: str
    caption: str
    svg: str


@contextmanager
def apply_style() -> Iterator[None]:
    """Labels are neither parsed as mathematics nor converted to outlines."""
    settings = {
        "svg.fonttype": "none",
        "text.parse_math": False,
        "axes.prop_cycle": cycler(color=COLOURS),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
    }
    with matplotlib.rc_context(settings), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # The reader's own fonts draw it.
        yield


def draw_scores(rows: pd.DataFrame) -> SvgFigure:
    axes = _create_axes()
    metric = rows.columns[2]
    half_widths = 1.96 * rows["se"].astype(float).fillna(0)
    colours = np.where(rows["baseline"], GREY, COLOURS[0])
    bars = axes.barh(rows["scorer"], rows[metric], 0.6, xerr=half_widths, color=colours, capsize=3)
    axes.bar_label(bars, fmt="%.3f", padding=4)
    axes.set(xlabel=metric, xlim=(0, 1.15 * max((rows[metric] + half_widths).max(), 1e-3)))
    axes.invert_yaxis()
    caption = "On the same held-out cases, with 95% confidence intervals. Higher is better."
    return _render_figure(axes, "The model beside its baselines", caption)


def draw_curves(curve: pd.DataFrame) -> Iterator[SvgFigure]:
    training = curve[curve["phase"] == "training"].reset_index(drop=True)
    captions = {
        "loss": ("Training loss", "After each epoch of the first fit. Lower is better."),
        "validation": ("Validation score", "Higher is better. The ring marks the epoch kept."),
    }
    for column, (title, caption) in captions.items():
        if (values := training[column].astype(float)).notna().any():
            axes = _create_axes()
            axes.plot(values.index + 1, values, marker="o")
            if column == "validation":
                axes.scatter(values.argmax() + 1, values.max(), 220, "none", edgecolors=COLOURS[1])
            axes.set(xlabel="epoch", ylabel=column)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            yield _render_figure(axes, title, caption)


def draw_vector_map(run: Run) -> Iterator[SvgFigure]:
    sample = pd.read_parquet(run.path / "map.parquet")
    if len(sample) < 10:
        return
    parts = sample.groupby("label", sort=False)["row"]
    vectors = np.vstack([run.vectors(label).to_numpy()[rows] for label, rows in parts])
    tsne = TSNE(perplexity=min(30, len(sample) / 4), max_iter=500, init="random", random_state=0)
    x, y = tsne.fit_transform(normalize(vectors)).T
    counts = sample["group"].value_counts()
    axes = _create_axes()
    named = counts[counts >= MIN_GROUP_SIZE].index[: len(COLOURS)]
    names = list(map(_shorten_label, named))
    positions = named.get_indexer(sample["group"])
    draw_points = partial(axes.scatter, s=9, linewidths=0)
    handles = [draw_points(x[positions == n], y[positions == n]) for n in range(len(named))]
    if (positions < 0).any():
        handles.append(draw_points(x[positions < 0], y[positions < 0], c="#dee2e6", zorder=0))
        names.append("other or unknown")
    axes.legend(handles, names, loc="center left", bbox_to_anchor=(1, 0.5), markerscale=2)
    axes.set_axis_off()
    labels = " and ".join(sample["label"].unique())
    caption = f"{len(sample):,} {labels} vectors by t-SNE, coloured by {run.metadata.map}."
    yield _render_figure(axes, "A map of the vectors", f"{caption} Only nearness means anything.")


def draw_chart(chart: Chart) -> SvgFigure:
    axes = _create_axes()
    if chart.kind == "graph":
        _draw_graph(axes, chart)
        return _render_figure(axes, chart.title, chart.caption)
    rows = pd.DataFrame(chart.rows, columns=["series", "x", "y"])
    if chart.kind == "bars":
        axes.figure.set_figheight(max(4, 0.22 * len(rows)))  # type: ignore[union-attr]
        colours = [COLOURS[n % len(COLOURS)] for n in pd.factorize(rows["series"])[0]]
        axes.barh(
            range(len(rows)), rows["y"], color=colours, tick_label=rows["x"].map(_shorten_label)
        )
        axes.set(xlabel=chart.y, ylim=(len(rows) - 0.4, -0.6))
        return _render_figure(axes, chart.title, chart.caption)
    series = dict(list(rows.groupby("series", sort=False)))
    lines = [axes.plot(part["x"], part["y"], marker="o", ms=4)[0] for part in series.values()]
    axes.legend(lines, list(map(_shorten_label, series)))
    axes.set(xlabel=chart.x, ylabel=chart.y, ylim=(0, None))
    if chart.kind == "calibration":
        axes.plot([0, 1], [0, 1], "--", color=GREY, zorder=0)
        axes.set(xlim=(0, 1), ylim=(0, 1.02))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _render_figure(axes, chart.title, chart.caption)


def _draw_graph(axes: Axes, chart: Chart) -> None:
    graph = nx.DiGraph([row[:2] for row in chart.rows])
    positions = nx.circular_layout(list(nx.dfs_preorder_nodes(graph.to_undirected())))
    max_weight = max(row[2] for row in chart.rows)
    nx.draw_networkx_nodes(graph, positions, ax=axes, node_size=120, node_color=COLOURS[0])
    nx.draw_networkx_edges(
        graph,
        positions,
        [row[:2] for row in chart.rows],
        ax=axes,
        node_size=200,
        width=[0.8 + 2.5 * row[2] / max_weight for row in chart.rows],
        edge_color=[COLOURS[1] if row[3] else GREY for row in chart.rows],
        connectionstyle="arc3,rad=0.15",
    )
    for name, (x, y) in positions.items():
        side = "center" if abs(x) < 0.1 else "left" if x > 0 else "right"
        axes.text(1.1 * x, 1.14 * y, _shorten_label(name, 22), ha=side, va="center", fontsize=9)
    axes.set(xlim=(-2, 2), ylim=(-1.25, 1.25))
    axes.set_axis_off()


def _shorten_label(name: object, width: int = 34) -> str:
    text = " ".join("".join(c if c.isprintable() else " " for c in str(name)).split())
    return text if len(text) <= width else textwrap.wrap(text, width - 1)[0] + "…"


def _create_axes() -> Axes:
    return Figure(figsize=(6.4, 4), layout="constrained").subplots()


def _render_figure(axes: Axes, title: str, caption: str) -> SvgFigure:
    svg = io.StringIO()
    metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    axes.figure.savefig(svg, format="svg", metadata=metadata)  # type: ignore[union-attr]
    return SvgFigure(title, caption, svg.getvalue()[svg.getvalue().index("<svg") :])
