slicerMacroBuildScriptedModule(
  NAME SpinalCordPath
  SCRIPTS SpinalCordPath.py
  RESOURCES Resources/Icons/SpinalCordPath.png Resources/UI/SpinalCordPath.ui
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT SpinalCordPath.py)
endif()
