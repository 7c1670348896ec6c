# The functions that every folder uses to declare its targets.

include_directories("${PROJECT_SOURCE_DIR}")
include_directories(SYSTEM "${PROJECT_BINARY_DIR}/generated" ${LLVM_INCLUDE_DIRS}
                    ${MLIR_INCLUDE_DIRS})

# Two precompiled headers serve the whole tree. They hold only other people's headers, so no edit
# to Ridge rebuilds them.
foreach(kind Support MLIR)
  add_library(Ridge${kind}Header OBJECT "${PROJECT_SOURCE_DIR}/cmake/precompiled/Empty.cpp")
  target_precompile_headers(Ridge${kind}Header PRIVATE
                            "${PROJECT_SOURCE_DIR}/cmake/precompiled/${kind}.h")
endforeach()
add_custom_target(ridge-generated)

function(ridge_configure_target name uses_mlir)
  if(uses_mlir)
    target_precompile_headers(${name} REUSE_FROM RidgeMLIRHeader)
    add_dependencies(${name} ridge-generated)
  else()
    target_precompile_headers(${name} REUSE_FROM RidgeSupportHeader)
  endif()
endfunction()

# ridge_library(<name> [MLIR] SOURCES <file>... [LINK <library>...])
function(ridge_library name)
  cmake_parse_arguments(ARG "MLIR" "" "SOURCES;LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_SOURCES})
  target_link_libraries(${name} PUBLIC ${ARG_LINK})
  ridge_configure_target(${name} ${ARG_MLIR})
endfunction()

# ridge_executable(<name> [MLIR] SOURCES <file>... [LINK <library>...])
function(ridge_executable name)
  cmake_parse_arguments(ARG "MLIR" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARG_LINK})
  # CMake would add -fPIE, which a header precompiled with -fPIC rejects.
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  ridge_configure_target(${name} ${ARG_MLIR})
endfunction()

# ridge_tablegen(<file.td> <output> <flag>...)
# Sources include the output by the path it would have beside its .td file.
function(ridge_tablegen source output)
  file(RELATIVE_PATH folder "${PROJECT_SOURCE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}")
  set(path "${PROJECT_BINARY_DIR}/generated/${folder}/${output}")
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/generated/${folder}")
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  add_custom_command(
    OUTPUT "${path}"
    COMMAND "${RIDGE_TABLEGEN}" ${ARGN} -I "${PROJECT_SOURCE_DIR}" ${includes} --write-if-changed
            "${CMAKE_CURRENT_SOURCE_DIR}/${source}" -o "${path}" -d "${path}.d"
    DEPENDS "${source}"
    DEPFILE "${path}.d"
    COMMENT "Generating ${folder}/${output}")
  string(MAKE_C_IDENTIFIER "generate_${folder}_${output}" target)
  add_custom_target(${target} DEPENDS "${path}")
  add_dependencies(ridge-generated ${target})
endfunction()

# ridge_embed(<output> <pattern>...)
# Builds text files into a program, which then needs nothing beside it. The output is a list of
# {"name", "text"} initialisers, which sources include by the path it would have in this folder.
function(ridge_embed output)
  file(GLOB paths CONFIGURE_DEPENDS ${ARGN})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${paths})
  set(entries "")
  foreach(path IN LISTS paths)
    cmake_path(GET path FILENAME name)
    file(READ "${path}" text)
    string(APPEND entries "{\"${name}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  file(RELATIVE_PATH folder "${PROJECT_SOURCE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}")
  file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/generated/${folder}/${output}" CONTENT "@entries@"
       @ONLY)
endfunction()
