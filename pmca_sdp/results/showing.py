"""What every result offers: rows for a data frame, a display in notebooks, and a figure."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pmca_sdp.formats.wording import distinct
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.factors import Factors
from pmca_sdp.problem.plain import plain

if TYPE_CHECKING:
    import pandas
    import polars
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Row = dict[str, Any]

_MOST_ROWS, _MOST_COLUMNS = 30, 20
_DISPLAY = """<div>
{%- for text in notes %}<p>{{ text }}</p>{% endfor -%}
<table>
{%- if header %}<tr>{% for name in header %}<th>{{ name }}</th>{% endfor %}</tr>{% endif -%}
{%- for row in rows %}<tr>{% for cell in row -%}
<td{% if not header %} style="text-align: left"{% endif %}>{{ cell }}</td>
{%- endfor %}</tr>{% endfor -%}
</table></div>"""


class Framed(ABC):
    """Something with rows, which can leave as a data frame. Neither library is a dependency."""

    @abstractmethod
    def to_rows(self) -> list[Row]:
        """A new list of dicts, which a CSV writer takes as it is."""

    def to_pandas(self) -> "pandas.DataFrame":
        """The rows as a pandas frame. An entry of a dict gets a column such as `best.temp`."""
        import pandas

        return pandas.DataFrame(self._frame_rows())

    def to_polars(self) -> "polars.DataFrame":
        """The same as a Polars frame."""
        import polars

        return polars.DataFrame(self._frame_rows(), infer_schema_length=None, strict=False)

    def _frame_rows(self) -> list[Row]:
        return [dict(_flattened(row)) for row in self.to_rows()]


def _flattened(row: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in row.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


class Tabular(Framed):
    """A result with rows. By default there is one, of its fields."""

    def to_rows(self) -> list[Row]:
        return [dict(plain(self))]

    def _heading(self) -> list[str]:
        """What stands above the rows in a notebook."""
        return repr(self).splitlines()[:1]

    def _repr_html_(self) -> str:
        rows = self.to_rows()
        header, notes = list(rows[0])[:_MOST_COLUMNS] if rows else [], self._heading()
        if len(rows) > _MOST_ROWS or (rows and len(rows[0]) > _MOST_COLUMNS):
            notes = [*notes, f"Only a part is shown; to_rows() gives all {len(rows):,} rows."]
        cells = [[_cell(row[name]) for name in header] for row in rows[:_MOST_ROWS]]
        return as_html(notes, header, cells)


class Drawn(Tabular, ABC):
    """A result with a figure. Matplotlib is imported only when that is drawn."""

    def plot(self, ax: "Axes | None" = None) -> "Figure | Axes":
        """A new Matplotlib figure; or, given axes, the figure's main panel drawn on those."""
        from matplotlib.axes import Axes

        if ax is not None and not isinstance(ax, Axes):
            raise InputError("ax: expected Matplotlib axes; for a file, use `plot().savefig(path)`")
        figure = self._figure(ax)
        return figure if ax is None else ax

    @abstractmethod
    def _figure(self, ax: "Axes | None") -> "Figure":
        """Draw the whole figure, or its main panel on `ax`."""


def interval_figure(
    row: tuple[str, float, float | None, float], title: str, ax: "Axes | None"
) -> "Figure":
    """The figure of a result that is one interval: its label, its ends, and a point between."""
    from pmca_sdp.drawing.intervals import of_intervals

    return of_intervals([row], title, "", ax)


def as_html(notes: Sequence[str], header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Paragraphs and a table for a notebook. All of it stays text."""
    from jinja2 import Template

    return str(Template(_DISPLAY, autoescape=True).render(notes=notes, header=header, rows=rows))


def setting_rows(factors: Factors, points: Array, **columns: Iterable[Any]) -> list[Row]:
    """A row for each setting, with further columns. A factor keeps its name if one has it too."""
    names = distinct([*(factor.name for factor in factors), *columns])
    return [
        dict(zip(names, [*factors.shown(point), *rest], strict=True))
        for point, *rest in zip(points, *columns.values(), strict=True)
    ]


def _cell(value: Any) -> str:
    return "" if value is None else f"{value:.9g}" if isinstance(value, float) else str(value)
