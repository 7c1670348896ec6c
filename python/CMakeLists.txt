find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                  OUTPUT_VARIABLE nanobind_hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind CONFIG QUIET HINTS "${nanobind_hint}")
endif()
if(NOT nanobind_FOUND)
  if(SKBUILD)
    message(FATAL_ERROR "The Python package needs Python's headers (Debian: python3-dev)")
  endif()
  message(STATUS "No Python 3.10 with headers and nanobind: building without the Python package")
  return()
endif()

set(package "${CMAKE_CURRENT_BINARY_DIR}/ridge")

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
# The options leave the compiler's flags alone, so that the precompiled header fits.
nanobind_add_module(ridge-python NB_SUPPRESS_WARNINGS NOMINSIZE NOSTRIP PROTECT_STACK
                    ${sources})
target_link_libraries(ridge-python PRIVATE RidgeReport)
set_target_properties(ridge-python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY "${package}" DEFINE_SYMBOL "")
ridge_configure_target(ridge-python FALSE)

# Links to the sources complete the package in the build tree, and keep it up to date.
file(GLOB entries CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/ridge" ridge/*)
list(REMOVE_ITEM entries __pycache__)
file(MAKE_DIRECTORY "${package}")
foreach(entry IN LISTS entries)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/ridge/${entry}" "${package}/${entry}" SYMBOLIC)
endforeach()

add_subdirectory(command)
