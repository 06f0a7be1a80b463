"""Each name in pytest_trust.vision."""

import json
from pathlib import Path

from toy_models import find_faces

from pytest_trust.vision import BaseModelWrapper, BiasReport, evaluate_task, image_data_loader_from_paths


class FaceFinder(BaseModelWrapper):
    def data_preprocessor(self, img_filepaths, **kwargs):
        return image_data_loader_from_paths(None, img_filepaths, batch_size=16, num_workers=0)

    def __call__(self, batch):
        found = [self.model(picture) for picture in batch["images"]]
        return [{"detections": boxes, "scores": [1.0] * len(boxes)} for boxes in found]


names = {"model_name": "toy", "task_name": "face_localization", "dataset_name": "fhibe"}
evaluate_task("people", model=FaceFinder(find_faces), attributes=["pronoun"], results_rootdir="sony", **names)
folder = Path("sony/face_localization/fhibe_downsampled/toy")
results = json.loads((folder / "intersectional_results_AR_IOU.json").read_text())
print({group: round(each["AR_IOU"], 6) for group, each in results["['pronoun']"].items()})
print(len(json.loads((folder / "model_outputs.json").read_text())))

report = BiasReport(data_rootdir="people", dataset_version="demo", results_base_dir="sony", **names)
print(report.generate_pdf_report(["pronoun"]).as_posix())
print(report.calculate_disparity(None, ["apparent_skin_color"], "AR_IOU", min_group_size=3).columns.tolist())
print(type(report.plot_metric_by_intersectional_group("AR_IOU", "pronoun")).__name__)
print(type(report.plot_iou_vs_threshold()).__name__)
