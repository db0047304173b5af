"""Rows of measures as table nodes, and a profile as a plot."""

import math
from collections.abc import Mapping, Sequence

import slicer
import vtk

from spinalseg.scene.frames import Node


def owned_node(owner: Node, role: str, node_class: str) -> Node:
    """The node that `owner` keeps for a role, made on first use."""
    node = owner.GetNodeReference(f"SpinalSeg.{role}")
    if node is None:
        node = slicer.mrmlScene.AddNewNodeByClass(node_class, f"{owner.GetName()} {role}")
        owner.SetNodeReferenceID(f"SpinalSeg.{role}", node.GetID())
    return node


def put_table(
    owner: Node, role: str, rows: Sequence[Mapping[str, object]], titles: Mapping[str, str] | None = None
) -> Node:
    """`titles` are shown in the place of the columns' names."""
    table = vtk.vtkTable()
    for name in rows[0] if rows else ():
        is_text = any(isinstance(row[name], str) for row in rows)
        column = vtk.vtkStringArray() if is_text else vtk.vtkDoubleArray()
        column.SetName(name)
        for value in (row[name] for row in rows):
            column.InsertNextValue(
                str(value) if is_text else round(value, 3) if isinstance(value, int | float) else math.nan
            )
        table.AddColumn(column)
    node = owned_node(owner, role, "vtkMRMLTableNode")
    node.SetAndObserveTable(table)
    for name, title in (titles or {}).items():
        node.SetColumnTitle(name, title)
    node.SetUseColumnTitleAsColumnHeader(True)
    node.SetLocked(True)
    return node


def chart_of(owner: Node) -> Node:
    """The chart node that belongs to a segmentation. It is made on first use."""
    return owned_node(owner, "plot", "vtkMRMLPlotChartNode")


def put_chart(owner: Node, profile_table: Node) -> Node:
    """Area against distance, with a marker for where the views are."""
    chart = chart_of(owner)
    chart.SetXAxisTitle("Distance from the upper end (mm)")
    chart.SetYAxisTitle("Area (mm²)")
    chart.SetLegendVisibility(False)
    for role, table, marker in (
        ("area", profile_table, "None"),
        ("position", mark_position(owner, math.nan, math.nan), "Circle"),
    ):
        series = owned_node(owner, f"{role} series", "vtkMRMLPlotSeriesNode")
        series.SetAndObserveTableNodeID(table.GetID())
        series.SetPlotType(series.PlotTypeScatter)
        series.SetXColumnName("distance_mm")
        series.SetYColumnName("area_mm2")
        series.SetMarkerStyle(getattr(series, f"MarkerStyle{marker}"))
        if not chart.HasPlotSeriesNodeID(series.GetID()):
            chart.AddAndObservePlotSeriesNodeID(series.GetID())
    return chart


def mark_position(owner: Node, distance_mm: float, area_mm2: float) -> Node:
    """Moves the plot's marker to a point of the profile."""
    return put_table(owner, "position", [{"distance_mm": distance_mm, "area_mm2": area_mm2}])
