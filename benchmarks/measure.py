import compileall
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

REPOSITORY = Path(__file__).parents[1]
MENTAT = """import sys
from mentat_hf.cli.main import main
sys.exit(main())"""
# The process's own figure, since the one that `wait4` gives starts from the peak of its parent.
_SAVE_PEAK_MEMORY = """import atexit
atexit.register(lambda: open("status", "w").write(open("/proc/self/status").read()))
"""
_SUCCESS_OR_A_VERDICT = (0, 3, 4, 5)
_LAST_RELEASE = "77b75ae"


@dataclass(frozen=True)
class Measurement:
    """`ours / theirs` must be at most `most`. For a speed-up of 1.3, that is 1 / 1.3."""

    name: str
    ours: float
    peer: str
    theirs: float
    most: float
    unit: str = "s"

    @property
    def is_met(self) -> bool:
        return self.ours / self.theirs <= self.most

    def __str__(self) -> str:
        return (
            f"{'met   ' if self.is_met else 'MISSED'} {self.name}: {self.ours:.2f} {self.unit}, beside {self.peer}: "
            f"{self.theirs:.2f} {self.unit}. Ratio {self.ours / self.theirs:.3f}, target at most {self.most:.3f}."
        )


def timed(
    work: Callable[[], Any], repeats: int = 1, clock: Callable[[], float] = time.perf_counter
) -> tuple[float, Any]:
    """The best of `repeats`, and what the work returned."""
    times = []
    for _ in range(repeats):
        start = clock()
        outcome = work()
        times.append(clock() - start)
    return min(times), outcome


class Usage(NamedTuple):
    seconds: float
    megabytes: float


def usage_of(folder: Path, script: str, *arguments: str, code: Path = REPOSITORY) -> Usage:
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": str(code)}
    command, log = [sys.executable, "-c", _SAVE_PEAK_MEMORY + script, *arguments], folder / "log"
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=environment, cwd=folder)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in _SUCCESS_OR_A_VERDICT:
        raise SystemExit(f"A timed command failed, so the timing means nothing:\n{log.read_text()[-2000:]}")
    kilobytes = (folder / "status").read_text().partition("VmHWM:")[2].split()[0]
    return Usage(usage.ru_utime + usage.ru_stime, int(kilobytes) / 1000)


def compiled(code: Path) -> Path:
    """As pip leaves a package, `datasets` included. Python may have been told not to save its bytecode."""
    for package in ("mentat_hf", "hbt_pyro"):
        compileall.compile_dir(code / package, quiet=1)
    return code


def last_release(folder: Path) -> Path:
    archive, code = folder / "release.tar", folder / "release"
    subprocess.run(["git", "archive", "--output", str(archive), _LAST_RELEASE], cwd=REPOSITORY, check=True)
    shutil.unpack_archive(archive, code)
    return compiled(code)


def require_close(difference: float, what: str) -> None:
    if not difference <= 1e-4:
        raise SystemExit(f"{what} differ from the peer's by {difference:.1e}, so the timing means nothing.")
    print(f"       ({what} differ from the peer's by at most {difference:.1e})")
