"""The choices that a table cannot always make for itself."""

from dataclasses import dataclass

from pmca_sdp.formats import values
from pmca_sdp.problem.arrays import as_choice
from pmca_sdp.problem.errors import InputError

#: The two readings of 68.4%: as 68.4, and as 0.684.
POINTS, FRACTION = "points", "fraction"


@dataclass(frozen=True)
class ReadOptions:
    """A workbook's sheet, a text file's encoding, and the reading of percentages.

    Each is worked out from the table if it is None.
    """

    worksheet: str | None = None
    encoding: str | None = None
    percent: str | None = None

    def __post_init__(self) -> None:
        if self.worksheet is not None:
            values.name(self.worksheet, "worksheet")
        if self.percent is not None:
            as_choice(self.percent, "percent", (POINTS, FRACTION))
        if self.encoding is not None:
            name = values.name(self.encoding, "encoding")
            try:
                "a".encode(name)
            except (LookupError, ValueError):
                raise InputError(
                    f"encoding: `{name}` is not an encoding; some are utf-8, cp1251 and gbk"
                ) from None


AUTOMATIC = ReadOptions()
