"""What a group of comparisons says of its kernels, and how many kernels a run checked."""

from collections.abc import Set

import pyarrow as pa

from sweep.analysis.arrays import count_values
from sweep.analysis.compare.kernel_changes import CHANGE_WORDS
from sweep.rows.kernel_names import is_convolution
from sweep.wording import count


def changes_text(changes: pa.ChunkedArray) -> str:
    """Of the column `kernel_change`. Empty for a single row, whose own line says more."""
    numbers = count_values(changes.drop_null())
    if len(changes) < 2 or not numbers:
        return ""
    if len(numbers) == 1 and not changes.null_count:
        return f"Against the base, each runs {CHANGE_WORDS[next(iter(numbers))]}."
    parts = (f"{n:,} {'runs' if n == 1 else 'run'} {CHANGE_WORDS[each]}" for each, n in numbers.most_common())
    return f"Against the base, {'; '.join(parts)}."


def checked_text(checked: Set[str], held: Set[str] | None = None) -> str:
    """`held` is the library's own list, which lacks cuBLAS's kernels and those compiled at run time."""
    text = count(len(checked), "distinct kernel")
    if not held:
        return text
    own = checked & held
    some, every = (sum(map(is_convolution, kernels)) for kernels in (own, held))
    return (
        f"{text}, among them {len(own):,} of the {len(held):,} that the library holds for this GPU, "
        f"and {some:,} of its {every:,} convolution kernels"
    )
