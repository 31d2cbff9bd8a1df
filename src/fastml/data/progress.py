"""Progress bars."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(
    show: bool | None, total: int | None, unit: str
) -> Iterator[Callable[[int], object]]:
    """Yields a function that advances the bar. With None, it appears after two seconds."""
    if show is False:
        yield int
        return
    from tqdm import tqdm

    options = {"delay": 2, "leave": False} if show is None else {}
    with tqdm(total=total, unit=f" {unit}", unit_scale=True, **options) as bar:
        yield bar.update
