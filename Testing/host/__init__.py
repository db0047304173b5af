"""A stand-in for the Slicer application: the real scene, views and mouse events of the slicer-core
wheel, under PySide6.
"""

import os

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkEGLRenderWindow")
