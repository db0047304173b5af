"""Off-screen slice and 3-D views, drawn and driven by Slicer's own displayable managers."""

import slicer
import vtk
from PIL import Image
from vtk.util.numpy_support import vtk_to_numpy

SIZE = (380, 380)


class View:
    def __init__(self, application, factory, managers):
        self.renderer, self.window = vtk.vtkRenderer(), vtk.vtkRenderWindow()
        self.window.SetOffScreenRendering(True)
        self.window.SetMultiSamples(0)
        self.window.SetSize(*SIZE)
        self.window.AddRenderer(self.renderer)
        self.interactor = vtk.vtkGenericRenderWindowInteractor()
        self.interactor.SetRenderWindow(self.window)
        self.interactor.SetInteractorStyle(vtk.vtkInteractorStyleUser())
        self.interactor.SetSize(*SIZE)
        self.interactor.Initialize()
        factory.SetMRMLApplicationLogic(application)
        for name in (f"vtkMRML{each}" for each in managers):
            if not factory.IsDisplayableManagerRegistered(name):
                factory.RegisterDisplayableManager(name)
        self.managers = slicer.vtkMRMLDisplayableManagerGroup()
        self.managers.Initialize(factory, self.renderer)

    def picture(self):
        self.window.Render()
        grab = vtk.vtkWindowToImageFilter()
        grab.SetInput(self.window)
        grab.ReadFrontBufferOff()
        grab.Update()
        return Image.fromarray(vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars()).reshape(*SIZE[::-1], 3)[::-1])


class SliceView(View):
    def __init__(self, application, name, orientation):
        factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
        super().__init__(application, factory, ("SegmentationsDisplayableManager2D", "MarkupsDisplayableManager"))
        self.renderer.GetActiveCamera().ParallelProjectionOn()
        self.logic = slicer.vtkMRMLSliceLogic()
        self.logic.SetMRMLApplicationLogic(application)
        self.logic.SetMRMLScene(slicer.mrmlScene)
        self.node = self.logic.AddSliceNode(name)
        self.node.SetDefaultOrientation(orientation)
        self.node.SetOrientation(orientation)
        self.logic.ResizeSliceNode(*SIZE)
        application.GetSliceLogics().AddItem(self.logic)
        self.managers.SetMRMLDisplayableNode(self.node)
        self.image = vtk.vtkActor2D()
        self.image.SetMapper(vtk.vtkImageMapper())
        self.image.GetMapper().SetColorWindow(255)
        self.image.GetMapper().SetColorLevel(127.5)
        self.image.GetProperty().SetDisplayLocationToBackground()
        self.image.VisibilityOff()
        self.renderer.AddViewProp(self.image)
        self.style = slicer.vtkMRMLSliceViewInteractorStyle()
        self.style.SetSliceLogic(self.logic)
        self.style.SetDisplayableManagers(self.managers)
        self.style.SetInteractor(self.interactor)

    def picture(self):
        self.image.GetMapper().SetInputConnection(self.logic.GetImageDataConnection())
        self.image.SetVisibility(self.logic.GetImageDataConnection() is not None)
        return super().picture()

    def click(self, ras):
        """Scrolls to the point, as a user would, and clicks on it."""
        self.node.JumpSliceByCentering(*ras)
        self._mouse(ras, "MouseMove", "LeftButtonPress", "LeftButtonRelease")

    def drag(self, start_ras, end_ras):
        self.node.JumpSliceByCentering(*start_ras)
        self.picture()
        self._mouse(start_ras, "MouseMove", "LeftButtonPress")
        self._mouse(end_ras, "MouseMove", "LeftButtonRelease")

    def _mouse(self, ras, *events):
        to_pixels = vtk.vtkMatrix4x4()
        vtk.vtkMatrix4x4.Invert(self.node.GetXYToRAS(), to_pixels)
        x, y, *_ = to_pixels.MultiplyPoint([*ras, 1])
        for event in events:
            self.interactor.SetEventInformation(round(x), round(y))
            self.interactor.InvokeEvent(f"{event}Event")


class qMRMLThreeDView(View):
    def __init__(self, application):
        factory = slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance()
        super().__init__(
            application,
            factory,
            ("CameraDisplayableManager", "SegmentationsDisplayableManager3D", "MarkupsDisplayableManager"),
        )
        self.logic = slicer.vtkMRMLViewLogic()
        self.logic.SetMRMLApplicationLogic(application)
        self.logic.SetMRMLScene(slicer.mrmlScene)
        self.managers.SetMRMLDisplayableNode(self.logic.AddViewNode("1"))
        self.renderer.SetBackground(0.3, 0.3, 0.42)

    def resetFocalPoint(self):
        self.renderer.ResetCamera()


class qMRMLThreeDWidget:
    def __init__(self, view):
        self.threeDView = lambda: view


class qSlicerLayoutManager:
    def __init__(self, application):
        self.slices = {
            name: SliceView(application, name, plane)
            for name, plane in (("Red", "Axial"), ("Yellow", "Sagittal"), ("Green", "Coronal"))
        }
        self.three_d = qMRMLThreeDView(application)
        self.values = {"threeDViewCount": 1}
        self.mrmlSliceLogics = application.GetSliceLogics

    def threeDWidget(self, index):
        return qMRMLThreeDWidget(self.three_d)
