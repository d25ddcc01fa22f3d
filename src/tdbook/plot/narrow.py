"""Any figure, laid out again for a phone: panels one below another, and no tiny words."""

import copy
import textwrap

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.text import Text
from matplotlib.ticker import AutoLocator

WIDTH = 3.6  # inches, which a phone shows at about their real size
SMALLEST = 9.0  # points, or 12 pixels
PANEL_HEIGHT = 2.4  # inches
LINE_HEIGHT = 0.21
LETTERS = 52  # that fit across, in a legend


def _stack(figure: Figure, panels: list[Axes]) -> None:
    places = list(dict.fromkeys(ax.get_subplotspec() for ax in panels))  # twins share one
    grid = figure.add_gridspec(len(places), 1)
    for ax in panels:
        ax.set_subplotspec(grid[places.index(ax.get_subplotspec())])
        ax.tick_params(labelleft=True, labelbottom=True)
        ax.set_ylabel(ax.get_ylabel() or _shared(ax.get_shared_y_axes().get_siblings(ax), "y"))
        ax.set_xlabel(ax.get_xlabel() or _shared(ax.get_shared_x_axes().get_siblings(ax), "x"))


def _make_room(ax: Axes) -> None:
    """Break long labels, and thin out ticks that would run together."""
    if "$" not in ax.get_ylabel():
        ax.set_ylabel(textwrap.fill(ax.get_ylabel(), 24))
    if _has_named_rows(ax):
        names = [textwrap.fill(label.get_text(), 16) for label in ax.get_yticklabels()]
        ax.set_yticks(ax.get_yticks(), names)
    if isinstance(ticks := ax.xaxis.get_major_locator(), AutoLocator):
        ticks.set_params(nbins=4)


def _shared(siblings: list[Axes], axis: str) -> str:
    return max(getattr(ax, f"get_{axis}label")() for ax in siblings)


def _refit(owner: Figure | Axes, legend: Legend) -> int:
    """The same legend in as many columns as fit. Gives its number of rows."""
    labels = [text.get_text() for text in legend.get_texts()]
    columns = max(1, min(len(labels), LETTERS // (8 + max(map(len, labels), default=0))))
    title = legend.get_title().get_text() or None
    below: dict = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 3.6}
    place = {"loc": "outside lower center"} if isinstance(owner, Figure) else below
    owner.legend(
        list(filter(None, legend.legend_handles)), labels, title=title, ncols=columns, **place
    )
    return -(-len(labels) // columns)


def _height(ax: Axes) -> float:
    if ax.get_aspect() == 1:  # a map or a screen
        return 0.45 + min(PANEL_HEIGHT, 0.8 * WIDTH * ax.get_data_ratio())
    rows = sum(1 + label.get_text().count("\n") for label in ax.get_yticklabels())
    return max(PANEL_HEIGHT, 0.8 + LINE_HEIGHT * rows * _has_named_rows(ax))


def _has_named_rows(ax: Axes) -> bool:
    return ax.yaxis_inverted() and any(label.get_text() for label in ax.get_yticklabels())


def for_phones(wide: Figure) -> Figure:
    figure = copy.deepcopy(wide)
    panels = [ax for ax in figure.axes if ax.get_subplotspec()]
    _stack(figure, panels)
    for ax in panels:
        _make_room(ax)
    legends: list[tuple[Figure | Axes, Legend]] = [(figure, legend) for legend in figure.legends]
    legends += [(ax, legend) for ax in panels if (legend := ax.get_legend())]
    figure.legends.clear()
    rows = sum(_refit(*pair) for pair in legends)
    for text in figure.findobj(Text):
        text.set_fontsize(max(float(text.get_fontsize()), SMALLEST))
    figure.set_layout_engine("constrained")
    figure.set_size_inches(WIDTH, sum(map(_height, panels)) + LINE_HEIGHT * rows)
    return figure
