"""`BiasReport` and its plots, with the arguments of FHIBE's own API."""

import os
from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from pytest_trust.compat.fhibe.evaluation import CHOICES_FILE, Evaluation, crossings, result_folder
from pytest_trust.data.people.labels import label_order, plain_label
from pytest_trust.data.tables.records import read_json
from pytest_trust.errors import UsageError
from pytest_trust.report.model import Disparity, Gate, Report
from pytest_trust.report.render import render_bias_report
from pytest_trust.stats.groups import CROSSED, rows_by_group
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.statistic import POINTS


def _figure(height: float) -> Any:
    from matplotlib.figure import Figure

    return Figure(figsize=(8, height), layout="constrained")


def groups_figure(report: Report, *, medians: bool, significance: bool) -> Any:
    gates = [gate for gate in report.gates if gate.attribute]
    heights = [1.2 + 0.3 * len(gate.groups) for gate in gates]
    figure = _figure(sum(heights))
    panels = figure.subplots(len(gates), squeeze=False, height_ratios=heights)[:, 0]
    for axes, gate in zip(panels, gates, strict=True):
        behind = {pair.worst for pair in report.disparities if significance and pair.gate == gate.id}
        _draw_groups(axes, gate, report.observations.get(gate.series, ()) if medians else (), behind)
    return figure


def _draw_groups(axes: Any, gate: Gate, observations: Sequence[Observation], behind: set[str]) -> None:
    groups = sorted(
        gate.groups, key=lambda estimate: [label_order(part) for part in estimate.group.split(CROSSED)]
    )
    rows, names = rows_by_group(observations, gate.attribute), []
    for place, group in enumerate(groups):
        colour = "tab:red" if group.group in behind else "tab:blue" if group.gated else "tab:gray"
        axes.plot([group.low, group.high], [place, place], color=colour)
        axes.plot(group.value, place, "o", color=colour)
        if observations:
            median = np.median([observations[row].score for row in rows[group.group]])
            axes.plot(median * (POINTS if gate.unit == "points" else 1), place, "k|", markersize=12)
        names.append(f"{CROSSED.join(map(plain_label, group.group.split(CROSSED)))} ({group.clusters})")
    keys = ["mean and 95% interval (subjects)", "grey: too small to judge"]
    if observations:
        keys.append("black: median")
    if behind:
        keys.append("red: significantly behind")
    axes.set_yticks(range(len(groups)), names, parse_math=False)
    axes.set_ylim(len(groups) - 0.5, -0.5)
    axes.set_title(gate.id, parse_math=False)
    axes.set_xlabel(f"{gate.unit}\n{'; '.join(keys)}", fontsize="small")


def curve_figure(metric: str, observations: Sequence[Observation]) -> Any:
    thresholds = sorted(observations[0].details["curve"], key=float)
    means = np.mean(
        [[observation.details["curve"][name] for name in thresholds] for observation in observations], axis=0
    )
    figure = _figure(4.5)
    axes = figure.subplots()
    axes.plot([float(name) for name in thresholds], POINTS * means, "o-")
    axes.set(title=f"{metric} against threshold", xlabel="threshold", ylabel="points", ylim=(0, POINTS + 2))
    return figure


class BiasReport:
    """Scores the stored outputs on the current data, so nothing is stale and no withdrawn subject counts."""

    def __init__(
        self,
        model_name: str,
        task_name: str,
        data_rootdir: str | os.PathLike[str],
        dataset_version: str,
        results_base_dir: str | os.PathLike[str],
        dataset_name: str,
        results_dir: str | os.PathLike[str] | None = None,
        downsampled: bool = False,
        use_mini_dataset: bool = False,
    ) -> None:
        usual = result_folder(results_base_dir, task_name, dataset_name, model_name, use_mini_dataset)
        self.results_dir = Path(results_dir or usual)
        if not self.results_dir.is_dir():
            raise UsageError(f"there are no results in {self.results_dir}. Call evaluate_task first.")
        self.model_name, self.task_name, self._data = model_name, task_name, data_rootdir
        self._choices = {**self._earlier_choices(use_mini_dataset), "release": str(dataset_version)}

    def _earlier_choices(self, mini: bool) -> dict[str, Any]:
        if (self.results_dir / CHOICES_FILE).is_file():
            return read_json(self.results_dir / CHOICES_FILE)
        files = sorted(self.results_dir.glob("intersectional_results_*.json"))  # a folder from Sony's API
        return {
            "metrics": [file.stem.removeprefix("intersectional_results_") for file in files] or None,
            "custom_keypoints": read_json(files[0]).get("custom_keypoints") if files else None,
            "mini_dataset_size": 50 if mini else None,
        }

    def _measure(
        self,
        attributes: Sequence[str],
        regions: bool,
        metric: str | None = None,
        min_subjects: int | None = None,
    ) -> Report:
        choices = dict(self._choices)
        if metric:
            earlier = choices.get("metrics")
            choices["metrics"] = {metric: earlier.get(metric.upper()) if isinstance(earlier, dict) else None}
        evaluation = Evaluation(self._data, self.task_name, self.model_name, self.results_dir, choices)
        report = evaluation.measure(evaluation.task(attributes, min_subjects), attributes, regions)
        evaluation.raise_errors(report)
        return report

    def generate_pdf_report(
        self,
        attributes: Sequence[str],
        group_largest_regions: bool = True,
        show_significance_on_plots: bool = True,
        report_savename: str = "bias_report.pdf",
    ) -> Path:
        """Writes the report as PDF and HTML to the result folder's bias_report/. Returns the PDF's path."""
        report = self._measure(attributes, group_largest_regions)
        path = self.results_dir / "bias_report" / (report_savename.removesuffix(".pdf") + ".pdf")
        render_bias_report(report, path)
        render_bias_report(report, path.with_suffix(".html"))
        return path

    def calculate_disparity(
        self,
        intersectional_results: Any,
        attributes_to_consider: Sequence[str],
        metric_name: str,
        group_largest_regions: bool = True,
        k: int = 0,
        min_group_size: int = 20,
    ) -> Any:
        """Returns a DataFrame of significant pairs, largest first. `k` attributes are crossed (0: any).

        `min_group_size` counts subjects. `intersectional_results` is not read: it does not say who is who.
        """
        import pandas

        if not 0 <= k <= len(attributes_to_consider):
            raise UsageError(f"k must be from 0 to the number of attributes, not {k}")
        attributes = ["*".join(crossing) for crossing in crossings(attributes_to_consider, k)]
        report = self._measure(attributes, group_largest_regions, metric_name, max(min_group_size, 2))
        return pandas.DataFrame(
            map(asdict, report.disparities), columns=[field.name for field in fields(Disparity)]
        )

    def plot_metric_by_intersectional_group(
        self,
        metric_name: str,
        attr_name: str | Sequence[str],
        intersectional_results: Any = None,
        group_largest_regions: bool = True,
        show_medians: bool = False,
        show_significance: bool = False,
        savefig: bool = False,
        fig_savename: str | None = None,
    ) -> Any:
        """Returns a matplotlib figure of each group's mean with its 95% interval."""
        attribute = attr_name if isinstance(attr_name, str) else "*".join(attr_name)
        report = self._measure([attribute], group_largest_regions, metric_name)
        figure = groups_figure(report, medians=show_medians, significance=show_significance)
        return self._kept(figure, savefig, fig_savename or f"{metric_name}_{attribute.replace('*', '_')}.png")

    def plot_iou_vs_threshold(self, savefig: bool = False, fig_savename: str | None = None) -> Any:
        return self._curve(
            "AR_MASK" if self.task_name == "person_parsing" else "AR_IOU", savefig, fig_savename
        )

    def plot_oks_vs_threshold(self, savefig: bool = False, fig_savename: str | None = None) -> Any:
        return self._curve("AR_OKS", savefig, fig_savename)

    def plot_pck_vs_threshold(self, savefig: bool = False, fig_savename: str | None = None) -> Any:
        return self._curve("PCK", savefig, fig_savename)

    def _curve(self, metric: str, save: bool, name: str | None) -> Any:
        observations = self._measure(["pronoun"], True, metric).observations[f"{self.task_name}/{metric}"]
        return self._kept(curve_figure(metric, observations), save, name or f"{metric}_vs_threshold.png")

    def _kept(self, figure: Any, save: bool, name: str) -> Any:
        if save:
            path = self.results_dir / "bias_report" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            figure.savefig(path, dpi=150)
        return figure
