"""Runs work on the main thread with progress and Cancel, and turns each way that it can end into words."""

import logging
import traceback
from collections.abc import Callable
from typing import Any

import slicer
from slicer.i18n import tr as _

from spinalseg.errors import Cancelled, Refusal
from spinalseg.progress import ProgressCallback


class Runner:
    """Runs the panel's work with a progress bar and Cancel, and shows its refusals."""

    def __init__(self, ui: Any, on_busy_changed: Callable[[], None]) -> None:
        self.is_busy = self._is_complaining = False
        self._ui, self._on_busy_changed, self._is_cancelled = ui, on_busy_changed, False
        ui.cancelButton.connect("clicked()", self.cancel)
        ui.progressRow.visible = False

    def cancel(self) -> None:
        """Stops the run at its next report of progress."""
        self._is_cancelled = True

    def say(self, text: str) -> None:
        """Replaces the status line."""
        self._ui.statusLabel.text, self._is_complaining = text, False

    def _complain(self, text: str) -> None:
        """Until the next run that succeeds."""
        self._ui.statusLabel.text, self._is_complaining = text, True

    def run[Result](self, work: Callable[[ProgressCallback], Result], live: bool = False) -> Result | None:
        """None if it did not finish. A `live` run follows the mouse, so it opens no dialog and takes no events."""
        if self.is_busy:
            return None
        self._is_cancelled = False
        self._set_busy(True, live)
        try:
            result = work((lambda step, done: None) if live else self._report)
            if self._is_complaining:
                self.say("")
            return result
        except Cancelled:
            self._complain(_("Cancelled."))
        except Refusal as refusal:
            self._complain(_("Not updated: ") * live + str(refusal))
            if not live:
                slicer.util.errorDisplay(str(refusal))
        except Exception as error:
            logging.exception("SpinalSeg failed")
            self._complain(_("Failed: ") + str(error))
            slicer.util.errorDisplay(_("SpinalSeg failed: ") + str(error), detailedText=traceback.format_exc())
        finally:
            self._set_busy(False, live)
        return None

    def _set_busy(self, is_busy: bool, live: bool) -> None:
        self.is_busy = is_busy
        if not live:
            self._ui.progressRow.visible = is_busy
            self._on_busy_changed()

    def _report(self, step: str, done: float) -> None:
        self._ui.progressBar.format = step
        self._ui.progressBar.value = round(100 * done)
        slicer.app.processEvents()
        if self._is_cancelled:
            raise Cancelled
