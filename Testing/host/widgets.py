"""The four Slicer and CTK widgets that the panels use, and a loader of Designer forms that knows them."""

from xml.etree import ElementTree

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
        self.changed("scene")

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

    def __init__(self, parent):
        super().__init__(parent)
        self.values = {"currentPath": "", "filters": "", "nameFilters": []}
        self.edit = _holding(self, QtWidgets.QLineEdit())

    def changed(self, name):
        self.edit.setText(self.values["currentPath"])
        self.currentPathChanged.emit(self.values["currentPath"])


class qMRMLTableView(QtWidgets.QWidget):
    selectionChanged = QtCore.Signal()

    def __init__(self, parent):
        super().__init__(parent)
        self.view = _holding(self, QtWidgets.QTableWidget())
        self.view.itemSelectionChanged.connect(self.selectionChanged)
        self.currentIndex = self.view.currentIndex

    def setMRMLTableNode(self, node):
        self.view.setRowCount(node.GetNumberOfRows())
        self.view.setColumnCount(node.GetNumberOfColumns())
        self.view.setHorizontalHeaderLabels([node.GetColumnName(column) for column in range(node.GetNumberOfColumns())])
        for row in range(node.GetNumberOfRows()):
            for column in range(node.GetNumberOfColumns()):
                self.view.setItem(row, column, QtWidgets.QTableWidgetItem(node.GetCellText(row, column)))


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
