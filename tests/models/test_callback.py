"""`TrustCallback`'s first measurement, which is the baseline of the later ones."""

import pytest

import pytest_trust
from tests.run.test_training_loop import TASKS, trained
from tests.support.data_files import write_jsonl, write_pictures


@pytest.mark.parametrize(
    ("config", "settings"),
    [('budget = "0.001s"', {}), ("", {"baseline_strict": True})],
    ids=["budget", "strict"],
)
def test_the_start_is_measured_whole_whatever_is_set_for_the_checkpoints(
    tiny, tmp_path, monkeypatch, config, settings
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pyproject.toml").write_text(f"[tool.trust]\n{config}\n")
    names = [f"{k}.png" for k in range(40)]
    write_pictures(tmp_path, *names)
    rows = [{"image": name, "answer": "ab"[k % 2]} for k, name in enumerate(names)]
    data = write_jsonl(tmp_path / "fruit.jsonl", rows)
    callback = pytest_trust.TrustCallback(baseline="start", data=data, only="fruit", tasks=TASKS, **settings)

    trained(tiny("llava"), tmp_path, [callback])

    start, end = callback.reports.values()
    assert "budget" not in start.settings
    assert len(start.observations["fruit/all"]) == 40
    assert end.settings.get("budget") or end.settings["baseline_strict"]
