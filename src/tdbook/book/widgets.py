"""The data of the site's interactive figures."""

import base64
import io
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.colors import to_rgba_array
from PIL import Image

from tdbook.book.outputs import emit
from tdbook.plot.style import COLOURS, INK
from tdbook.records import marks

ACROSS = 30


def _hand_over(name: str, text: str, checked: Mapping[str, Any]) -> None:
    shown = [marks.of_data(f"{name} widget {k}", value, "either") for k, value in checked.items()]
    notice = "This figure is interactive in the online book."
    emit({"text/plain": notice}, shown, widget=name, json=text)


def widget(name: str, /, **data: Any) -> None:
    """Hand the site the data for the interactive figure drawn by site/widgets/NAME.js."""

    def plain(array: np.ndarray | np.generic) -> Any:
        return (array.astype(float).round(4) if array.dtype.kind == "f" else array).tolist()

    text = json.dumps(data, default=plain, allow_nan=False, separators=(",", ":"))
    _hand_over(name, text, checked=json.loads(text))


def beside_live(samples: np.ndarray, label: str, x: str, y: str) -> None:
    """The book's runs, as (runs, points), to draw behind the page's live experiment."""
    low, high = np.quantile(samples, [0.1, 0.9], axis=0)
    band = {"first": samples[0], "mean": samples.mean(axis=0), "low": low, "high": high}
    widget("experiment", label=label, x=x, y=y, runs=len(samples), **band)


def painted(screens: np.ndarray) -> np.ndarray:
    """A film in red, green and blue. Small numbers are kinds of object, and others are greys."""
    palette = (255 * to_rgba_array([INK, *COLOURS])[:, :3]).round().astype(np.uint8)
    return palette[screens] if screens.max() < len(palette) else np.stack([screens] * 3, axis=-1)


def play_films(films: Mapping[str, np.ndarray], per_second: int) -> None:
    """Play games' screens, each (steps, rows, columns), in the online book."""
    reels = {}
    for name, screens in films.items():
        steps, rows, columns = screens.shape
        # Browsers refuse a very tall picture, so each line of this one holds several screens.
        padded = np.pad(screens.astype(np.uint8), [(0, -steps % ACROSS), (0, 0), (0, 0)])
        lines = padded.reshape(-1, ACROSS, rows, columns).swapaxes(1, 2)
        picture = Image.fromarray(lines.reshape(-1, ACROSS * columns))
        # Its own colours, since Pillow's `quantize` may merge some.
        picture.putpalette(painted(np.arange(int(screens.max()) + 1, dtype=np.uint8)).tobytes())
        picture.save(sheet := io.BytesIO(), "png")
        png = base64.b64encode(sheet.getvalue()).decode()
        reels[name] = {"steps": steps, "rows": rows, "columns": columns, "png": png}
    # The bytes of a PNG vary with the library that wrote it, so the screens are checked instead.
    checked = {name: screens.mean(axis=0).tolist() for name, screens in films.items()}
    _hand_over("films", json.dumps({"reels": reels, "per_second": per_second}), checked)
