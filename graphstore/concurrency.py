"""Overlap write transactions, without reading ahead of them."""

from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor


def run_concurrently[T](
    function: Callable[[T], Counter[str]], parts: Iterable[T], thread_count: int
) -> Counter[str]:
    """Return the sum of `function` over `parts`. A part is taken only when a thread is free."""
    counts: Counter[str] = Counter()
    with ThreadPoolExecutor(thread_count) as pool:
        futures = []
        for part in parts:
            futures.append(pool.submit(function, part))
            if len(futures) == thread_count:
                counts.update(futures.pop(0).result())
        for future in futures:
            counts.update(future.result())
    return counts
