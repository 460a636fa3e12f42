"""Tells the harness how much memory a worker holds while it still can: a kill at the cap gives no warning."""

import resource
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from traceback import walk_stack

SAMPLE_SECONDS = 0.01
NEAR_CAP = 0.5
MB = 2**20


def _resident_bytes() -> int:
    if sys.platform == "linux":
        with open("/proc/self/statm", "rb") as statm:
            return int(statm.read().split()[1]) * resource.getpagesize()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


class MemoryWatch(threading.Thread):
    """Charges growth to the tool's line that is running. tracemalloc would itself push a tool over its cap."""

    def __init__(self, folder: Path, cap_bytes: int, report: Callable[[dict[str, object]], None]) -> None:
        super().__init__(daemon=True)
        self._folder, self._cap_bytes, self._report = f"{folder}/", cap_bytes, report
        self._growth: Counter[str] = Counter()
        self._last_bytes = self._peak_bytes = 0

    def _running_line(self) -> str | None:
        for frame, line in walk_stack(sys._current_frames()[threading.main_thread().ident or 0]):
            file = frame.f_code.co_filename
            if file.startswith(self._folder) and "site-packages" not in file:
                return f"{file.removeprefix(self._folder)}:{line}"
        return None

    def sample(self) -> None:
        now = _resident_bytes()
        grown, self._last_bytes = now - self._last_bytes, now
        if grown > 0 and (line := self._running_line()):
            self._growth[line] += grown
        if now < self._peak_bytes + MB:
            return
        self._peak_bytes = now
        most = self._growth.most_common(3) if now > NEAR_CAP * self._cap_bytes else []
        lines = ", ".join(f"{line} ({size // MB} MB)" for line, size in most if size >= MB)
        self._report({"type": "memory", "peakBytes": now, "lines": lines})

    def run(self) -> None:
        while True:
            time.sleep(SAMPLE_SECONDS)
            self.sample()
