"""The wheel's real scene and module logics, set up as the application would."""

from pathlib import Path
from types import SimpleNamespace

import slicer
import vtk

LOGICS = {
    "Colors": "vtkSlicerColorLogic",
    "Volumes": "vtkSlicerVolumesLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "Transforms": "vtkSlicerTransformLogic",
    "Tables": "vtkSlicerTablesLogic",
    "Plots": "vtkSlicerPlotsLogic",
    "Cameras": "vtkSlicerCamerasModuleLogic",
    "SubjectHierarchy": "vtkSlicerSubjectHierarchyModuleLogic",
}


def start_scene(home: Path):
    """Sets slicer.mrmlScene and slicer.modules, and returns the application logic."""
    for name in slicer.util.__all__:  # Only the wheel copies these into `slicer`.
        if getattr(slicer, name, None) is getattr(slicer.util, name, ...):
            delattr(slicer, name)
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    crosshair = slicer.vtkMRMLCrosshairNode()
    crosshair.SetCrosshairName("default")
    scene.AddNode(crosshair)
    scene.AddNode(slicer.vtkMRMLLayoutNode())
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene, True)
    _give_cache(scene, home)
    application = slicer.vtkSlicerApplicationLogic()
    application.SetMRMLScene(scene)
    application.SetTemporaryPath(str(home))
    application.SetSliceLogics(vtk.vtkCollection())
    application.SetViewLogics(vtk.vtkCollection())
    _give_colours(application, home)
    slicer.modules = SimpleNamespace()
    for name, kind in LOGICS.items():
        logic = getattr(slicer, kind)()
        logic.SetMRMLApplicationLogic(application)
        application.SetModuleLogic(name, logic)
        logic.SetMRMLScene(scene)
        setattr(slicer.modules, name.lower(), SimpleNamespace(logic=lambda logic=logic: logic))
    return application


def _give_cache(scene, home):
    """Reading a .mrb needs one."""
    cache, manager = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
    (home / "cache").mkdir()
    cache.SetRemoteCacheDirectory(str(home / "cache"))
    manager.SetCacheManager(cache)
    scene.SetCacheManager(cache)
    scene.SetDataIOManager(manager)


def _give_colours(application, home):
    """The wheel has no colour tables, and warns of that at every label map."""
    folder = home / "share" / "ColorFiles"
    folder.mkdir(parents=True)
    for name in ("GenericColors", "GenericAnatomyColors"):
        (folder / f"{name}.txt").write_text(
            "".join(f"{n} label{n} {n} {255 - n} 128 {255 * (n > 0)}\n" for n in range(256))
        )
    application.SetHomeDirectory(str(home))
    application.SetShareDirectory("share")
    application.GetColorLogic().SetMRMLScene(slicer.mrmlScene)
    application.GetColorLogic().AddDefaultColorNodes()


def load_nodes(file_type, properties, loaded, messages):
    """Backs slicer.util.loadVolume, loadMarkups and loadSegmentation."""
    path, modules = properties["fileName"], slicer.modules
    if file_type == "VolumeFile":
        node = modules.volumes.logic().AddArchetypeVolume(
            path, properties.get("name", Path(path).name.split(".")[0]), 4
        )
        slicer.app.applicationLogic().GetSelectionNode().SetActiveVolumeID(node and node.GetID())
        slicer.util.setSliceViewerLayers(background=node, fit=True)
    elif file_type == "MarkupsFile":
        node = slicer.mrmlScene.GetNodeByID(modules.markups.logic().LoadMarkups(path) or "")
    else:
        node = modules.segmentations.logic().LoadSegmentationFromFile(path)
    if node:
        loaded.AddItem(node)
    return bool(node)
