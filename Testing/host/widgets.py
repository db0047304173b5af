"""The four Slicer and CTK widgets that the panels use, and a loader of Designer forms that knows them."""

from pathlib import Path
from xml.etree import ElementTree

import vtk
from PySide6 import QtCore, QtGui, QtUiTools, QtWidgets

from host.pythonqt import NAMES, members, wrap


def _holding(widget, child):
    child.is_private = True
    layout = QtWidgets.QHBoxLayout(widget)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.addWidget(child)
    return child


class qMRMLNodeComboBox(QtWidgets.QWidget):
    currentNodeChanged = QtCore.Signal(object)
    nodeAboutToBeRemoved = QtCore.Signal(object)

    def __init__(self, parent):
        super().__init__(parent)
        self.values = {
            "nodeTypes": [],
            "showChildNodeTypes": True,
            "noneEnabled": False,
            "noneDisplay": "None",
            "currentNodeID": "",
        }
        self.values |= {"addEnabled": True, "removeEnabled": True}
        self.scene, self.node, self.listed = None, None, []
        self.box = _holding(self, QtWidgets.QComboBox())
        self.box.activated.connect(lambda row: self.setCurrentNode(self.listed[row]))

    def changed(self, name):
        self.setCurrentNode(self.node)

    def setMRMLScene(self, scene):
        self.scene = scene
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent):
            scene.AddObserver(event, lambda *_: scene.IsBatchProcessing() or self.changed("scene"))
        scene.AddObserver(scene.NodeAboutToBeRemovedEvent, self._on_leaving)
        self.changed("scene")

    @property
    def _on_leaving(self):
        @vtk.calldata_type(vtk.VTK_OBJECT)
        def on_leaving(scene, event, node):
            if node in self.listed and not scene.IsBatchProcessing():
                self.nodeAboutToBeRemoved.emit(node)
                if node is self.node:  # As in any combo box, the next row takes its place, or else the one before.
                    row = self.listed.index(node)
                    self.setCurrentNode(next(iter(self.listed[row + 1 :] or self.listed[:row][::-1]), None))

        return on_leaving

    def currentNode(self):
        return self.node

    def setCurrentNode(self, node):
        def is_listed(each):
            kinds = self.values["nodeTypes"]
            fits = any(map(each.IsA, kinds)) if self.values["showChildNodeTypes"] else each.GetClassName() in kinds
            return fits and not each.GetHideFromEditors()

        self.listed = [None] * self.values["noneEnabled"] + list(
            filter(is_listed, self.scene.GetNodes() if self.scene else ())
        )
        node = node if node in self.listed else next(iter(self.listed), None)
        self.box.clear()
        self.box.addItems([each.GetName() if each else self.values["noneDisplay"] for each in self.listed])
        self.box.setCurrentIndex(self.listed.index(node) if self.listed else -1)
        if node is not self.node:
            self.node, self.values["currentNodeID"] = node, node.GetID() if node else ""
            self.currentNodeChanged.emit(node)


class ctkCollapsibleButton(QtWidgets.QWidget):
    def __init__(self, parent):
        super().__init__(parent)
        self.values = {"text": "", "collapsed": False}
        self.setContentsMargins(0, 24, 0, 0)

    def changed(self, name):
        self.setMaximumHeight(24 if self.values["collapsed"] else 9999)
        self.setMinimumHeight(24 if self.values["collapsed"] else 0)

    def mousePressEvent(self, event):
        wrap(self).collapsed = not self.values["collapsed"]

    def paintEvent(self, event):
        painter, bar = QtGui.QPainter(self), QtCore.QRect(0, 0, self.width(), 24)
        painter.fillRect(bar, self.palette().midlight())
        painter.drawText(
            bar, QtCore.Qt.AlignVCenter, f" {'+' if self.values['collapsed'] else '-'} {self.values['text']}"
        )


class ctkPathLineEdit(QtWidgets.QWidget):
    currentPathChanged = QtCore.Signal(str)
    validInputChanged = QtCore.Signal(bool)

    def __init__(self, parent):
        super().__init__(parent)
        self.values = {"currentPath": "", "filters": "", "nameFilters": []}
        self.edit = _holding(self, QtWidgets.QLineEdit())

    def changed(self, name):
        """An empty path is announced only as a change of validity, if it is one."""
        path, was_valid = self.values["currentPath"], bool(self.edit.text()) and Path(self.edit.text()).exists()
        self.edit.setText(path)
        if path:
            self.currentPathChanged.emit(path)
        if (is_valid := bool(path) and Path(path).exists()) != was_valid:
            self.validInputChanged.emit(is_valid)


class qMRMLTableView(QtWidgets.QWidget):
    selectionChanged = QtCore.Signal()

    def __init__(self, parent):
        super().__init__(parent)
        self.view = _holding(self, QtWidgets.QTableWidget())
        self.view.itemSelectionChanged.connect(self.selectionChanged)
        self.currentIndex, self.resizeColumnsToContents = self.view.currentIndex, self.view.resizeColumnsToContents

    def setMRMLTableNode(self, node):
        self.view.setRowCount(node.GetNumberOfRows())
        self.view.setColumnCount(node.GetNumberOfColumns())
        self.view.setHorizontalHeaderLabels(
            [node.GetColumnTitle(name) or name for name in map(node.GetColumnName, range(node.GetNumberOfColumns()))]
        )
        for row in range(node.GetNumberOfRows()):
            for column in range(node.GetNumberOfColumns()):
                self.view.setItem(row, column, QtWidgets.QTableWidgetItem(node.GetCellText(row, column)))
        self.selectionChanged.emit()


class qSlicerScriptedLoadableModuleWidget(QtWidgets.QWidget):
    def __init__(self):
        super().__init__()
        self.values = {"isEntered": False}
        QtWidgets.QVBoxLayout(self)


STAND_INS = {kind.__name__: kind for kind in (qMRMLNodeComboBox, ctkCollapsibleButton, ctkPathLineEdit, qMRMLTableView)}


class FormLoader(QtUiTools.QUiLoader):
    def createWidget(self, kind, parent=None, name=""):
        widget = STAND_INS[kind](parent) if kind in STAND_INS else super().createWidget(kind, parent, name)
        widget.setObjectName(name)
        return widget

    def load_form(self, file):
        """Checks each property against Slicer's names, and sets those that the stand-ins keep themselves."""
        form, later = ElementTree.fromstring(file.readAll().data()), []
        for widget in form.iter("widget"):
            kind = widget.get("class")
            for setting in widget.findall("property"):
                name, value = setting.get("name"), setting[0]
                assert name in members(kind, "properties"), f"{kind} has no property {name} in Slicer"
                if kind in STAND_INS and (name in NAMES[kind]["properties"] or name == "text"):
                    widget.remove(setting)
                    parsed = {"bool": value.text == "true", "stringlist": [each.text for each in value]}
                    later.append((widget.get("name"), name, parsed.get(value.tag, value.text)))
        buffer = QtCore.QBuffer()
        buffer.setData(ElementTree.tostring(form))
        top = self.load(buffer)
        for widget_name, name, value in later:
            setattr(wrap(top.findChild(QtWidgets.QWidget, widget_name)), name, value)
        return wrap(top)
