from collections.abc import Callable, Mapping

Progress = Callable[[int, int], None]  # files done, and all


def in_batches(sizes: Mapping[str, int], target: int) -> list[list[str]]:
    """In order of path: neighbours share words, which keeps segments small and lets a query skip some."""
    batches: dict[int, list[str]] = {}
    before = 0
    for path in sorted(sizes):
        batches.setdefault(before // target, []).append(path)
        before += sizes[path]
    return list(batches.values())
