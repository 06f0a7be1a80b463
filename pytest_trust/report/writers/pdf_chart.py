"""Draws a chart's shapes on a PDF page."""

from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.platypus import Flowable

from pytest_trust.report.drawing import Dot, Graphic, Label, Rectangle, Stroke
from pytest_trust.report.writers.pdf_text import REGULAR, colour

_POINTS_PER_PIXEL = 0.7
_LABEL_SIZE = 7.5


class Chart(Flowable):
    def __init__(self, drawing: Graphic) -> None:
        super().__init__()
        self.drawing = drawing
        self.height = drawing.height * _POINTS_PER_PIXEL

    def wrap(self, width: float, height: float) -> tuple[float, float]:
        self.width = width
        return self.width, self.height

    def at(self, x: float, y: float) -> tuple[float, float]:
        return x * self.width, self.height - y * _POINTS_PER_PIXEL

    def draw(self) -> None:
        canvas = self.canv
        canvas.setLineJoin(1)
        for shape in self.drawing.shapes:
            match shape:
                case Rectangle():
                    left, bottom = self.at(shape.left, shape.bottom)
                    right, top = self.at(shape.right, shape.top)
                    canvas.setFillColor(colour(shape.paint))
                    canvas.rect(left, bottom, right - left, top - bottom, stroke=0, fill=1)
                case Stroke():
                    self.pen(shape.paint, shape.width, dashed=shape.dashed)
                    path = canvas.beginPath()
                    path.moveTo(*self.at(*shape.points[0]))
                    for point in shape.points[1:]:
                        path.lineTo(*self.at(*point))
                    canvas.drawPath(path)
                case Dot():
                    self.pen(shape.paint, 1)
                    canvas.setFillColor(colour("page" if shape.hollow else shape.paint))
                    canvas.circle(*self.at(shape.x, shape.y), shape.radius * _POINTS_PER_PIXEL, fill=1)
                case Label():
                    x, y = self.at(shape.x, shape.y)
                    shift = {"start": 0, "middle": 0.5, "end": 1}[shape.anchor]
                    canvas.setFont(REGULAR, _LABEL_SIZE)
                    canvas.setFillColor(colour("muted"))
                    canvas.drawString(
                        x - shift * stringWidth(shape.text, REGULAR, _LABEL_SIZE), y, shape.text
                    )

    def pen(self, paint: str, width: float, *, dashed: bool = False) -> None:
        self.canv.setStrokeColor(colour(paint))
        self.canv.setLineWidth(width * _POINTS_PER_PIXEL)
        self.canv.setDash([3, 3] if dashed else [])
