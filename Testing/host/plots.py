"""A plot view. Slicer's own is Qt, so this one draws the chart that the scene's plot view node shows."""

import numpy as np
import slicer
from PIL import Image, ImageDraw

MARGIN_PX = 34


class PlotView:
    def __init__(self):
        self.node = slicer.vtkMRMLPlotViewNode()
        self.node.SetLayoutName("PlotView1")
        slicer.mrmlScene.AddNode(self.node)
        slicer.modules.plots.logic = lambda: self

    def ShowChartInLayout(self, chart):
        """The real logic also changes the layout, which the host lacks."""
        self.node.SetPlotChartNodeID(chart.GetID())

    def series(self):
        """The points of each series on show."""
        chart = self.node.GetPlotChartNode()
        for each in map(chart.GetNthPlotSeriesNode, range(chart.GetNumberOfPlotSeriesNodes())) if chart else ():
            names = each.GetXColumnName(), each.GetYColumnName()
            points = np.column_stack([slicer.util.arrayFromTableColumn(each.GetTableNode(), name) for name in names])
            yield points[np.isfinite(points).all(1)]

    def picture(self, size):
        picture, shown = Image.new("RGB", size, "white"), [each for each in self.series() if len(each)]
        if shown:
            pen, chart, most = (
                ImageDraw.Draw(picture),
                self.node.GetPlotChartNode(),
                np.concatenate(shown).max(0) * 1.05,
            )
            pen.rectangle((MARGIN_PX, MARGIN_PX, size[0] - MARGIN_PX, size[1] - MARGIN_PX), outline="grey")
            pen.text((4, 12), f"{chart.GetYAxisTitle().replace('²', '2')}, 0 to {most[1]:.0f}", "black")
            pen.text((MARGIN_PX, size[1] - 26), f"{chart.GetXAxisTitle()}, 0 to {most[0]:.0f}", "black")
            for points in shown:
                places = MARGIN_PX + abs(points / most - (0, 1)) * (np.array(size) - 2 * MARGIN_PX)
                if len(places) > 1:
                    pen.line(places.ravel().tolist(), "navy", 2)
                else:
                    pen.circle(places[0].tolist(), 4, "orange")
        return picture
