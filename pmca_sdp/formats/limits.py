"""The sizes past which input is refused at once, before memory or time is spent on it."""

from pmca_sdp.problem.errors import InputError

#: Variables in a set.
DIMENSION = 4_000
#: Features, which is the length of θ.
FEATURES = 5_000
#: The degree of a term or a formula. That of a constraint is at most two.
DEGREE = 4
#: Levels of one factor that is a number, and of one that is text.
LEVELS, NAMES = 1_000_000, 200
#: Pieces of a union.
PIECES = 1_000
#: Entries of `constraints` in one set.
CONSTRAINTS = 10_000
#: Coefficients in all of a set's `constraints`: d for a linear one, d² + d for a quadratic one.
COEFFICIENTS = 50_000_000
#: Bytes in a file, and in the unzipped contents of a workbook.
FILE_BYTES = 250_000_000
#: Columns, rows and cells in a table, empty ones included.
COLUMNS = 16_384
ROWS = 5_000_000
CELLS = 25_000_000
#: Characters in a formula.
FORMULA_LENGTH = 200_000
#: Levels of sums, signs, products and powers in a formula. A sum of any length is one level.
FORMULA_DEPTH = 100
#: Products of two terms that it takes to multiply a formula out.
FORMULA_PRODUCTS = 300_000
#: Comparisons in one chain.
FORMULA_COMPARISONS = 100
#: The size of an exponent in a formula.
EXPONENT = 1_000


def check(size: int, limit: int, key: str, unit: str) -> None:
    """Refuse `size` of `unit` if that is more than `limit`."""
    if size > limit:
        raise InputError(f"{key}: {size:,} {unit} are more than the limit of {limit:,}")
