"""The application: `slicer.app`, `qt`, dialogs, modules and their panels."""

import argparse
import importlib.util
import runpy
import sys
import tempfile
import time
from pathlib import Path
from types import ModuleType, SimpleNamespace

import slicer
from PIL import Image
from PySide6 import QtCore, QtTest, QtWidgets

from host import mrml, scripted
from host.plots import PlotView
from host.pythonqt import unwrap, wrap
from host.views import qSlicerLayoutManager
from host.widgets import FormLoader, qSlicerScriptedLoadableModuleWidget

CHECKOUT = Path(__file__).resolve().parents[2]
MODULE_PATHS = (CHECKOUT / "SpinalCanalSeg", CHECKOUT / "SpinalCordPath")
PANEL_SIZE = (480, 760)


class qSlicerApplication:
    def __init__(self, logic, layout, process_events):
        self.applicationLogic, self.layoutManager, self.processEvents = lambda: logic, lambda: layout, process_events
        self.coreIOManager = lambda: SimpleNamespace(loadNodes=mrml.load_nodes)


class qSlicerScriptedLoadableModule:
    def __init__(self, path):
        self.values = dict.fromkeys(
            ("title", "categories", "dependencies", "contributors", "helpText", "acknowledgementText")
        )
        self.values["path"] = str(path)

    def changed(self, name):
        pass


class Host:
    """One per process. `dialogs` collects what Slicer would show, and `answer` is the user's reply to a question."""

    def __init__(self, main_window=True, module_paths=MODULE_PATHS):
        QtCore.qInstallMessageHandler(
            lambda kind, where, text: "propagateSizeHints" in text or print(text, file=sys.stderr)
        )
        self.qt = QtWidgets.QApplication(["Slicer"])
        self.dialogs, self.answer, self.windows, self._home = [], True, {}, tempfile.TemporaryDirectory()
        self.saved_as, self.opened = "", []  # The user's reply to a file dialog, and what the desktop was given.
        slicer.util.mainWindow = lambda: None
        logic = mrml.start_scene(Path(self._home.name))
        self.layout = qSlicerLayoutManager(logic) if main_window else None
        self.plot, self._retired = PlotView(), []
        slicer.app = wrap(qSlicerApplication(logic, self.layout, self.qt.processEvents))
        slicer.util.errorDisplay = lambda text, windowTitle=None, detailedText=None: self.dialogs.append(text)
        slicer.util.confirmOkCancelDisplay = lambda text: self.dialogs.append(text) or self.answer
        _provide("slicer.i18n", tr=lambda text: text)
        _provide(
            "qt",
            QFile=type("QFile", (QtCore.QFile,), {"ReadOnly": QtCore.QIODevice.ReadOnly}),
            QUiLoader=lambda: SimpleNamespace(load=FormLoader().load_form),
            QTimer=lambda: wrap(QtCore.QTimer()),
            QFileDialog=SimpleNamespace(getSaveFileName=lambda parent, title, name, kinds: self.saved_as),
            QUrl=QtCore.QUrl,
            QDesktopServices=SimpleNamespace(openUrl=lambda url: self.opened.append(url.toLocalFile())),
            QTableWidgetItem=QtWidgets.QTableWidgetItem,
        )
        sys.modules["slicer.ScriptedLoadableModule"] = scripted
        for folder in map(Path, module_paths):
            sys.path.append(str(folder))
            for path in sorted(folder.glob("*.py")):  # Slicer takes every file here for a module.
                module = wrap(qSlicerScriptedLoadableModule(path))
                getattr(importlib.import_module(path.stem), path.stem)(module)
                setattr(slicer.modules, path.stem.lower(), module)

    def open(self, name):
        """Enters a module, building its widget on the first visit."""
        widget = self.windows[name][1] if name in self.windows else self._build(name, is_entered=False)
        widget.enter()
        return widget

    def reload(self, name):
        """As the Reload button does, which builds the widget again but never enters it."""
        window, widget = self.windows.pop(name)
        widget.cleanup()
        self._retired.append(window)
        return self._build(name, is_entered=True)

    def _build(self, name, is_entered):
        window = qSlicerScriptedLoadableModuleWidget()
        window.values["isEntered"] = is_entered
        widget = getattr(sys.modules[name], f"{name}Widget")(wrap(window))
        widget.setup()
        window.resize(*PANEL_SIZE)
        window.show()
        self.windows[name] = window, widget
        return widget

    def click(self, button):
        """With the mouse, so a disabled button does nothing. A collapsed section around it is opened first."""
        parent = unwrap(button)
        while parent := parent.parent():
            if getattr(parent, "values", {}).get("collapsed"):
                wrap(parent).collapsed = False
                self.wait(0.02)
        QtTest.QTest.mouseClick(unwrap(button), QtCore.Qt.LeftButton)

    def click_row(self, table, row):
        view = getattr(unwrap(table), "view", unwrap(table))
        view.scrollToItem(view.item(row, 0))
        QtTest.QTest.mouseClick(
            view.viewport(), QtCore.Qt.LeftButton, pos=view.visualItemRect(view.item(row, 0)).center()
        )

    def later(self, action):
        """Runs at the next turn of the event loop, as a user's act during a run would."""
        QtCore.QTimer.singleShot(0, action)

    def wait(self, seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            time.sleep(0.005)
            self.qt.processEvents()

    def screenshot(self, name):
        """The panel beside four views. A plot takes the coronal one's place."""
        self.wait(0.05)
        panel = Image.fromqpixmap(self.windows[name][0].grab())
        sheet = Image.new("RGB", (panel.width + 760, 760), "white")
        sheet.paste(panel)
        red, yellow, green = self.layout.slices.values()
        third = self.plot.picture((380, 380)) if self.plot.node.GetPlotChartNode() else green.picture()
        for place, picture in enumerate((red.picture(), self.layout.three_d.picture(), third, yellow.picture())):
            sheet.paste(picture, (panel.width + 380 * (place % 2), 380 * (place // 2)))
        return sheet


def _provide(name, **attributes):
    sys.modules[name] = ModuleType(name)
    vars(sys.modules[name]).update(attributes)


def main():
    own, rest = (
        (sys.argv[1:], [])
        if "--" not in sys.argv
        else (sys.argv[1 : sys.argv.index("--")], sys.argv[sys.argv.index("--") + 1 :])
    )
    parser = argparse.ArgumentParser("slicer-host")
    parser.add_argument("--no-main-window", action="store_true")
    parser.add_argument("--no-splash", action="store_true")
    parser.add_argument("--additional-module-paths", nargs="+", default=MODULE_PATHS)
    parser.add_argument("--python-script", required=True)
    arguments = parser.parse_args(own)
    host = Host(not arguments.no_main_window, arguments.additional_module_paths)
    sys.argv = [arguments.python_script, *rest]
    try:
        runpy.run_path(arguments.python_script, {"host": host}, "__main__")
    finally:
        if host.dialogs and arguments.no_main_window:
            sys.exit(f"slicer-host: a dialog opened, and would wait for ever: {host.dialogs}")
    sys.exit("slicer-host: the script did not call sys.exit, so Slicer would hang")
