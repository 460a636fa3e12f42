import runpy
import shutil
from pathlib import Path

import pytest

from longrein import ToolError

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("file", "good", "bad"),
    [
        ("orders.csv", "1001,2026-03-02", "1001,"),
        ("order_details.csv", "70.45,3,0.1", "NaN,3,0.1"),
        ("order_details.csv", "70.45,3,0.1", "70.45,3,10"),
    ],
)
def test_a_cell_that_would_spoil_the_totals_is_refused(
    file: str, good: str, bad: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    shutil.copytree(EXAMPLES / "sales-report/data", tmp_path, dirs_exist_ok=True)
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(good, bad))
    monkeypatch.setenv("SALES_DATA", str(tmp_path))
    monkeypatch.syspath_prepend(EXAMPLES / "python-analyst")
    with pytest.raises(ToolError, match=rf"{file}:\d+, "):
        runpy.run_path(str(EXAMPLES / "python-analyst/tools.py"))["weekly_sales"]()
