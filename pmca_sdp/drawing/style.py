"""What every figure shares: colours, axes, labels and saving. No global setting is touched."""

import io
import warnings
from pathlib import Path
from typing import Any, cast

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pmca_sdp.formats import files
from pmca_sdp.formats.wording import shorten
from pmca_sdp.problem.errors import InputError

# From Okabe and Ito's palette, which readers with colour blindness can tell apart.
BLUE, ORANGE, GREEN, YELLOW = "#0072b2", "#d55e00", "#009e73", "#f0e442"
#: For lines that stand for levels.
LINES = (BLUE, GREEN, "#cc79a7", "#e69f00", "#56b4e9", "#222222", "#8c8c8c", "#882255", "#999933")
INK, GREY, PALE = "#222222", "#8c8c8c", "#dddddd"

# Without their dates, the same figure gives the same file.
_METADATA: dict[str, dict[str, None]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}


class Picture(Figure):
    """A figure that shows itself in a notebook, although pyplot does not know of it."""

    def _repr_png_(self) -> bytes:
        return rendered(self, "png")


def new_figure(width: float, height: float, title: str) -> Figure:
    """An empty figure of this size in inches, which lays itself out."""
    figure = Picture(figsize=(width, height), dpi=110, layout="constrained", facecolor="white")
    figure.suptitle(title, color=INK, parse_math=False)
    return figure


def new_panels(count: int, title: str, given: Axes | None = None) -> tuple[Figure, list[Axes]]:
    """A figure with so many panels, in rows; or else a user's own axes, as the only panel."""
    if given is not None:
        return cast(Figure, given.get_figure(root=True)), [given]
    columns = min(count, 2) if count <= 4 else 3 if count <= 9 else 4
    rows = -(-count // columns)
    figure = new_figure(
        10.4 if count > 1 else 7.0, 1.2 + (3.2 if columns <= 2 else 2.8) * rows, title
    )
    panels = list(figure.subplots(rows, columns, squeeze=False).flat)
    for axes in panels[count:]:
        axes.remove()
    return figure, panels[:count]


def dress(axes: Axes, x: str, y: str, title: str = "") -> None:
    """Label a panel and quieten its frame. Labels are plain text, so a `$` in a name is safe."""
    axes.set_xlabel(shorten(x, 48), parse_math=False)
    axes.set_ylabel(shorten(y, 40), parse_math=False)
    axes.set_title(title, loc="left", fontsize="medium", parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(color=GREY, labelsize="small")


def legend(figure: Figure, given: Axes | None = None) -> None:
    """One legend with each label once: below all the panels, or within a user's own axes."""
    entries: dict[str, Any] = {}
    for axes in figure.axes if given is None else [given]:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if not entries:
        return
    # An entry takes about half an inch, and a fourteenth more for each letter.
    fits = sum(0.5 + len(label) / 14 for label in entries) < figure.get_figwidth()
    columns = len(entries) if fits and len(entries) <= 6 else 3 + (figure.get_figwidth() > 8)
    below = {"loc": "outside lower center", "ncols": columns}
    place: dict[str, Any] = below | {"frameon": False} if given is None else {}
    drawn = (given or figure).legend(list(entries.values()), list(entries), **place)
    for handle in drawn.legend_handles:
        if handle is not None and hasattr(handle, "set_sizes"):
            handle.set_sizes([70])
            if handle.get_alpha() is not None:
                handle.set_alpha(1.0)
    for text in drawn.get_texts():
        text.set(parse_math=False, fontsize="small")


def format_of(path: files.PathLike) -> str:
    """The format that a file's extension stands for."""
    extension = Path(path).suffix.lower().removeprefix(".")
    if extension not in _METADATA:
        raise InputError(f"{path}: a plot's name must end in .png, .svg or .pdf")
    return extension


def save(figure: Figure, path: files.PathLike) -> None:
    """Write a figure atomically, in the format of the file's extension."""
    files.write_atomically(path, rendered(figure, format_of(path)))


def rendered(figure: Figure, kind: str, dpi: float | None = None) -> bytes:
    """A figure as the contents of a file of this format."""
    content = io.BytesIO()
    # The salt fixes the names of an SVG's parts, which are otherwise random.
    with warnings.catch_warnings(), rc_context({"svg.hashsalt": "pmca"}):
        # A name in a script that the font lacks is drawn as boxes, which says as much.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(content, format=kind, dpi=dpi, metadata=_METADATA[kind])
    return content.getvalue()


def mark_star(axes: Axes, label: str, x: Any, y: Any) -> None:
    """The star of a recommendation."""
    axes.scatter(x, y, 190, YELLOW, marker="*", edgecolors=INK, zorder=6, label=label)
