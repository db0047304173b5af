"""A volume as Slicer's DICOM module loads it: with its slices' UIDs, and under a slight grid transform."""

from types import SimpleNamespace

import numpy as np
import pydicom
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from spinalseg.dicom.choice import stack_of_files
from spinalseg.scene.frames import add_scan


def load_dicom(files, error_mm=0.004):
    """Slicer adds the transform wherever a slice lies over 0.001 mm from its place in an even stack."""
    volume = stack_of_files(files).read()
    database = {pydicom.dcmread(file, stop_before_pixels=True).SOPInstanceUID: str(file.resolve()) for file in files}
    slicer.dicomDatabase = SimpleNamespace(fileForInstance=lambda uid: database.get(uid, ""))
    node = add_scan(volume, "1: series")
    node.SetAttribute("DICOM.instanceUIDs", " ".join(database))
    corners, field = volume.grid.corners_ras(), vtk.vtkImageData()
    field.SetDimensions(2, 2, len(files))
    field.SetOrigin(corners.min(0))
    field.SetSpacing(np.ptp(corners, axis=0) / (1, 1, len(files) - 1))
    shifts_mm = np.random.default_rng(0).uniform(-error_mm, error_mm, (len(files), 3)).repeat(4, 0)
    field.GetPointData().SetScalars(numpy_to_vtk(shifts_mm, deep=True))
    warp = slicer.vtkOrientedGridTransform()
    warp.SetDisplacementGridData(field)
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLGridTransformNode", "acquisition transform")
    transform.SetAndObserveTransformToParent(warp)
    node.SetAndObserveTransformNodeID(transform.GetID())
    return node
