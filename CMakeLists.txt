cmake_minimum_required(VERSION 3.20.6...3.28)

project(SpinalSeg)

# The catalogue reads these addresses as plain text, so they cannot share a variable.
set(EXTENSION_HOMEPAGE "https://example.org/SlicerSpinalSeg")
set(EXTENSION_CONTRIBUTORS "The SpinalSeg maintainers")
set(EXTENSION_DESCRIPTION "Segments and measures the spinal canal in CT and the spinal cord in MR, in seconds on a CPU.")
set(EXTENSION_ICONURL "https://example.org/SlicerSpinalSeg/raw/main/Resources/SpinalSeg.png")
set(EXTENSION_SCREENSHOTURLS "https://example.org/SlicerSpinalSeg/raw/main/Resources/Screenshots/cord-result.png")
set(EXTENSION_DEPENDS "NA")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE.txt")
set(EXTENSION_README_FILE "${CMAKE_CURRENT_SOURCE_DIR}/README.md")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(SpinalCanalSeg)
add_subdirectory(SpinalCordPath)

# The shared package is listed from here: from a module's folder, Slicer would leave it out of the install.
file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" spinalseg/*.py)
file(GLOB_RECURSE resources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}"
  spinalseg/*.html spinalseg/*.js spinalseg/*.npz spinalseg/*.typed spinalseg/*.ui)
slicerMacroBuildScriptedModule(
  NAME SpinalSegLib
  SCRIPTS ${scripts}
  RESOURCES ${resources} Resources/Scripts/batch.py
  )

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
