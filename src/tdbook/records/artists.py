"""What a figure shows, read from its Matplotlib artists, whoever drew them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count, groupby
from typing import Any

import numpy as np
from matplotlib import colors
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import Collection, FillBetweenPolyCollection, LineCollection, QuadMesh
from matplotlib.figure import Figure, FigureBase
from matplotlib.image import AxesImage, FigureImage
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.quiver import Quiver
from matplotlib.spines import Spine
from matplotlib.table import Cell
from matplotlib.text import Annotation, Text
from matplotlib.ticker import FixedLocator

from tdbook.records import marks

LEVEL_MARGIN = 0.005  # of the axis, for a reference line among trained results


@dataclass
class Drawn:
    """One artist. Arrays whose names begin with _ are checked, but left out of its description."""

    what: str
    look: str
    arrays: dict[str, Any] = field(default_factory=dict)
    estimate: tuple[Any, Any] | None = None  # values, and half the width of each one's interval


def _floats(array: Any) -> np.ndarray:
    return np.ma.filled(np.ma.asarray(array, dtype=float), np.nan).ravel()


def _colour(colour: Any) -> str:
    return colors.to_hex(colour, keep_alpha=True).removesuffix("ff")


def _named(what: str, artist: Artist) -> str:
    label = str(artist.get_label() or "_")
    return what if label.startswith("_") else f"{what} {label}"


def _points(points: Any, ax: Axes | None) -> dict[str, Any]:
    x, y = np.ma.asarray(points, dtype=float).reshape(-1, 2).T
    arrays = {"x": x, "y": y}
    for name, axis in {"x": ax.xaxis, "y": ax.yaxis}.items() if ax else ():
        if axis.get_scale() != "linear":  # there a small number can matter as much as a large one
            low, high = sorted(axis.get_view_interval())
            inside = np.clip(arrays[name], low, high)
            arrays[f"_scaled {name}"] = axis.get_transform().transform(_floats(inside))
    return arrays


def _shading(artist: Any) -> dict[str, Any]:
    if artist.get_array() is None:
        return {}
    shades = artist.get_cmap()(np.linspace(0, 1, 9))
    return {"shade": artist.get_array(), "_limits": artist.get_clim(), "_colours": shades}


def _interval(line: Line2D, other: Artist) -> tuple[Any, Any] | None:
    """The line's values and margins, if `other` is its band or its whiskers."""
    points = np.asarray(line.get_xydata())
    if isinstance(other, FillBetweenPolyCollection) and len(other.get_paths()) == 1:
        edge = np.asarray(other.get_paths()[0].vertices)
        n = len(points)
        ends = edge[1 : n + 1], edge[-2 : n + 1 : -1]
    elif isinstance(other, LineCollection) and {len(s) for s in other.get_segments()} == {2}:
        ends = tuple(np.transpose(other.get_segments(), (1, 0, 2)))
    else:
        return None
    for fixed, varies in [(0, 1), (1, 0)]:
        if all(np.array_equal(end[:, fixed], points[:, fixed]) for end in ends):
            return points[:, varies], np.abs(ends[1] - ends[0])[:, varies] / 2
    return None


def _line(line: Line2D, ax: Axes | None, neighbours: list[Artist]) -> Drawn:
    style = line.get_linestyle(), line.get_marker(), line.get_linewidth(), line.get_alpha()
    look = " ".join([_colour(line.get_color()), *(str(s) for s in style if str(s) != "None")])
    if line.get_drawstyle() != "default":
        look += f" {line.get_drawstyle()}"
    points = np.asarray(line.get_xydata())
    drawn = Drawn(_named("line", line), look, _points(points, ax))
    for i, axis in enumerate([ax.xaxis, ax.yaxis] if ax else []):
        across = axis.axes.get_yaxis_transform() if i else axis.axes.get_xaxis_transform()
        if line.get_transform() is across:  # an axvline or axhline
            drawn.estimate = points[:1, i], [LEVEL_MARGIN * np.ptp(axis.get_view_interval())]
    for other in neighbours if line.get_marker() not in ("|", "_") else ():  # not a whisker's cap
        drawn.estimate = drawn.estimate or _interval(line, other)
    return drawn


def _collection(shapes: Collection, ax: Axes | None) -> Drawn:
    paints: Any = shapes.get_facecolor(), shapes.get_edgecolor()
    arrays = _shading(shapes) or {"_faces": paints[0], "_edges": paints[1]}
    if isinstance(shapes, Quiver):
        arrows = {"right": shapes.U, "up": shapes.V, **_points(shapes.get_offsets(), ax)}
        look = f"{shapes.pivot} {shapes.angles if isinstance(shapes.angles, str) else ''}"
        return Drawn(_named("arrows", shapes), look, arrows | arrays)
    if isinstance(shapes, QuadMesh):
        return Drawn(_named("mesh", shapes), "", arrays | {"_corners": shapes.get_coordinates()})
    outlines = np.concatenate([np.empty((0, 2)), *(p.vertices for p in shapes.get_paths())])
    if np.any(shapes.get_offsets()) or len(np.asarray(shapes.get_offsets())) > 1:
        sizes: Any = getattr(shapes, "get_sizes", list)()
        arrays |= {**_points(shapes.get_offsets(), ax), "_shapes": outlines, "_sizes": sizes}
        return Drawn(_named("markers", shapes), "", arrays)
    what = {FillBetweenPolyCollection: "band", LineCollection: "segments"}.get(type(shapes))
    return Drawn(_named(what or "shapes", shapes), "", _points(outlines, ax) | arrays)


def _text(text: Text, placed: bool) -> Drawn:
    words, numbers = marks.split_numbers(text.get_text())
    if not placed:  # a title, whose place the layout chose
        return Drawn("title", text.get_text())
    arrays = {"numbers": numbers, "_place": text.get_unitless_position()}
    if isinstance(text, Annotation) and text.arrow_patch:
        head = type(text.arrow_patch.get_arrowstyle()).__name__
        tip = [text.convert_xunits(text.xy[0]), text.convert_yunits(text.xy[1])]
        return Drawn("arrow", f"{words} {head}", arrays | {"tip": tip})
    return Drawn("text", words, arrays)


def _axis(axis: Axis) -> Drawn:
    ticks = " | ".join(label.get_text() for label in axis.get_ticklabels())
    chosen = isinstance(axis.get_major_locator(), FixedLocator) or axis.have_units()
    words = [axis.get_label_text(), axis.get_scale(), "inverted" * bool(axis.get_inverted())]
    arrays = {"view": axis.get_view_interval(), "_ticks": list(ticks.encode())}
    return Drawn(
        type(axis).__name__[0].lower() + " axis", " ".join(words + [ticks] * chosen), arrays
    )


def _legend(legend: Legend) -> Drawn:
    keys = [_colour(h.get_color()) if isinstance(h, Line2D) else "" for h in legend.legend_handles]
    labels = [f"{text.get_text()} {key}" for text, key in zip(legend.texts, keys, strict=False)]
    return Drawn("legend", " ".join([legend.get_title().get_text(), " | ".join(labels)]))


def _read(artist: Artist, ax: Axes | None, neighbours: list[Artist]) -> Iterator[Drawn]:
    if isinstance(artist, Line2D):
        yield _line(artist, ax, neighbours)
    elif isinstance(artist, Collection):
        yield _collection(artist, ax)
    elif isinstance(artist, AxesImage | FigureImage):
        extent = {"_extent": artist.get_extent(), "_size": artist.get_size()}
        yield Drawn("image", artist.origin, _shading(artist) | extent)
    elif isinstance(artist, Text):
        if artist.get_text() or isinstance(artist, Annotation):
            yield _text(artist, placed=ax is not None and artist in ax.texts)
    elif isinstance(artist, Cell):
        yield _text(artist.get_text(), placed=False)
    elif isinstance(artist, Patch):
        outline = artist.get_patch_transform().transform(artist.get_path().vertices)
        arrays = _points(outline, ax) | {"_face": artist.get_facecolor()}
        yield Drawn(_named(type(artist).__name__.lower(), artist), "", arrays)
    elif isinstance(artist, Axis):
        yield from [_axis(artist)] if ax and (ax.axison or ax.name == "3d") else []
    elif isinstance(artist, Legend):
        yield _legend(artist)
    else:
        for child in artist.get_children():
            yield from _read(child, ax, [])


def _merged(alike: list[Drawn]) -> Drawn:
    """Many artists of one look as one, such as a bar chart's bars or a curve for each run."""
    first = alike[0]
    if len(alike) == 1:
        return first
    joined = {k: np.concatenate([_floats(d.arrays[k]) for d in alike]) for k in first.arrays}
    merged = Drawn(first.what, first.look, joined)
    if first.what == "line" and len(alike) >= 8 and len({len(d.arrays["y"]) for d in alike}) == 1:
        runs = joined["y"].reshape(len(alike), -1)
        merged.estimate = runs.mean(axis=0), 2 * runs.std(axis=0, ddof=1) / len(runs) ** 0.5
    return merged


def _contents(owner: Any, panels: Iterator[int], panel: str = "") -> Iterator[tuple[str, Drawn]]:
    """All that a figure or a panel holds, each with its panel's name."""
    ax = owner if isinstance(owner, Axes) else None
    children = [child for child in owner.get_children() if child.get_visible()]
    found: list[Drawn] = []
    for i, child in enumerate(children):
        if isinstance(child, Axes | FigureBase):
            yield from _contents(child, panels, f"panel {next(panels)}")
        elif child is not owner.patch and not isinstance(child, Spine):
            found += _read(child, ax, children[i + 1 : i + 2] + children[max(i - 1, 0) : i])

    def likeness(drawn: Drawn) -> object:
        return id(drawn) if drawn.estimate else (drawn.what, drawn.look, list(drawn.arrays))

    for _, alike in groupby(found, likeness):
        yield panel, _merged(list(alike))


def _usual_margin(panel: list[Drawn]) -> float:
    margins = np.concatenate([_floats(drawn.estimate[1]) for drawn in panel if drawn.estimate])
    return float(margins[margins > 0].mean()) if (margins > 0).any() else 0.0


def read(figure: Figure, name: str, kind: str) -> list[marks.Mark]:
    """A mark of this kind for each thing in a figure that has been drawn."""
    width, height = figure.get_size_inches()
    found = [marks.mark(name, f"figure {width:.3g} by {height:.3g} inches")]
    contents = list(_contents(figure, count(1)))
    for panel, drawn in contents:
        arrays = {key: _floats(array).tolist() for key, array in drawn.arrays.items()}
        mark = marks.mark(f"{name} {panel} {drawn.what}", drawn.look, arrays, kind)
        if kind == "trained" and drawn.estimate and np.isfinite(drawn.estimate).all():
            values, margins = (_floats(array).tolist() for array in drawn.estimate)
            if not any(margins):  # no run differed, but in another study one may
                margins = [_usual_margin([d for p, d in contents if p == panel])] * len(values)
            mark = mark._replace(values=values, margins=margins)
        found.append(mark)
    return found
