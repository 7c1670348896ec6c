target_sources(ridge-python PRIVATE Entry.cpp)
target_link_libraries(ridge-python PRIVATE RidgeCommandLine)
target_link_options(ridge-python PRIVATE "LINKER:-soname,$<TARGET_FILE_NAME:ridge-python>")
if(RIDGE_SELF_CONTAINED)
  target_link_options(ridge-python PRIVATE -static-libstdc++)
endif()

# With Python's symbols weak, the module also loads into a process that has no Python.
get_target_property(nanobind_library ridge-python LINK_LIBRARIES)
list(FILTER nanobind_library INCLUDE REGEX "^nanobind")
target_compile_options(${nanobind_library} PUBLIC
  "-DPyAPI_FUNC(type)=Py_EXPORTED_SYMBOL __attribute__((weak)) type"
  "-DPyAPI_DATA(type)=extern Py_EXPORTED_SYMBOL __attribute__((weak)) type")

# Where installers put packages, as seen from where they put programs. The last serves pip's --target
# and the build tree.
set(version "python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}")
set(places lib/${version}/site-packages lib64/${version}/site-packages lib/${version}/dist-packages
           lib/python3/dist-packages lib/python .)
list(TRANSFORM places REPLACE "(.+)" "$ORIGIN/../\\1/ridge")

ridge_executable(ridge-python-command SOURCES Main.cpp LINK "-l:$<TARGET_FILE_NAME:ridge-python>")
target_link_directories(ridge-python-command PRIVATE "$<TARGET_FILE_DIR:ridge-python>")
add_dependencies(ridge-python-command ridge-python)
set_target_properties(ridge-python-command PROPERTIES
  OUTPUT_NAME ridge RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/python/bin"
  INSTALL_RPATH "${places}" BUILD_WITH_INSTALL_RPATH ON)
