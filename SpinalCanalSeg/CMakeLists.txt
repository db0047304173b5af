slicerMacroBuildScriptedModule(
  NAME SpinalCanalSeg
  SCRIPTS SpinalCanalSeg.py
  RESOURCES Resources/Icons/SpinalCanalSeg.png Resources/UI/SpinalCanalSeg.ui
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT SpinalCanalSeg.py)
endif()
