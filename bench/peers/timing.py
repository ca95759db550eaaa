"""The timing loop of the Python drivers."""

import time
from collections.abc import Callable


def measure_min_seconds(
    run: Callable[[], object], min_total_seconds: float = 0.4, min_rounds: int = 3
) -> tuple[float, float, object]:
    """Returns the minimum time, the first call's time and the last result of run.

    The method is that of measureRounds in ../timing.go.
    """
    times: list[float] = []
    total_seconds, calls_per_round = 0.0, 1
    while total_seconds < min_total_seconds or (len(times) < min_rounds and total_seconds < 3):
        start = time.perf_counter()
        for _ in range(calls_per_round):
            result = run()
        elapsed = time.perf_counter() - start
        total_seconds += elapsed
        times.append(elapsed / calls_per_round)
        if elapsed < 0.002:
            calls_per_round *= 2
    return min(times), times[0], result
