# Finds LLVM, MLIR and, where it is installed, the CUDA Toolkit.

find_package(Threads REQUIRED)

# The packages that need these libraries, LLVM among them, take the ones found here.
if(RIDGE_SELF_CONTAINED)
  find_library(SQLite3_LIBRARY NAMES libsqlite3.a sqlite3)
  find_library(ZLIB_LIBRARY NAMES libz.a z)
endif()

find_package(LLVM 22.1 CONFIG HINTS /usr/lib/llvm-22)
find_package(MLIR CONFIG HINTS "${LLVM_LIBRARY_DIR}/cmake/mlir")
if(NOT LLVM_FOUND OR NOT MLIR_FOUND)
  message(FATAL_ERROR "Ridge needs LLVM and MLIR 22. scripts/run installs them on Debian; elsewhere pass "
                      "-DCMAKE_PREFIX_PATH=<their install prefix>.")
endif()
list(APPEND CMAKE_MODULE_PATH "${LLVM_CMAKE_DIR}" "${MLIR_CMAKE_DIR}")
find_program(RIDGE_TABLEGEN mlir-tblgen HINTS "${LLVM_TOOLS_BINARY_DIR}" REQUIRED)

# Distributions make MLIR's static libraries depend on the shared libLLVM and libMLIR. Linking
# the static components instead gives programs that start five times sooner and need no LLVM.
set(llvm_components
    LLVMAnalysis LLVMBitReader LLVMCore LLVMFrontendOpenMP LLVMIRReader LLVMLinker LLVMOrcJIT
    LLVMPasses LLVMSupport LLVMTargetParser LLVMTransformUtils LLVMBitWriter LLVMCoroutines
    LLVMNVPTXCodeGen LLVMNVPTXDesc LLVMNVPTXInfo LLVM${LLVM_NATIVE_ARCH}CodeGen
    LLVM${LLVM_NATIVE_ARCH}AsmParser LLVM${LLVM_NATIVE_ARCH}Desc LLVM${LLVM_NATIVE_ARCH}Info)
add_library(RidgeStaticLLVM INTERFACE)
target_link_libraries(RidgeStaticLLVM INTERFACE ${llvm_components})

get_directory_property(imported_targets IMPORTED_TARGETS)
list(FILTER imported_targets INCLUDE REGEX "^(MLIR.+|LLVMSupport)$")
foreach(target IN LISTS imported_targets)
  get_target_property(links ${target} INTERFACE_LINK_LIBRARIES)
  if(links)
    list(TRANSFORM links REPLACE "^LLVM$" RidgeStaticLLVM)
    list(FILTER links EXCLUDE REGEX "^MLIR$|libz3")
    if(RIDGE_SELF_CONTAINED AND TARGET zstd::libzstd_static)
      list(TRANSFORM links REPLACE libzstd_shared libzstd_static)
    endif()
    set_target_properties(${target} PROPERTIES INTERFACE_LINK_LIBRARIES "${links}")
  endif()
endforeach()

find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND)
  find_program(RIDGE_PTXAS ptxas HINTS "${CUDAToolkit_BIN_DIR}")
  find_file(RIDGE_LIBDEVICE libdevice.10.bc
            HINTS "${CUDAToolkit_LIBRARY_ROOT}" "${CUDAToolkit_BIN_DIR}/.."
            PATH_SUFFIXES nvvm/libdevice lib/nvidia-cuda-toolkit/libdevice)
  cmake_path(GET CUDAToolkit_BIN_DIR PARENT_PATH RIDGE_TOOLKIT)
  message(STATUS "CUDA Toolkit ${CUDAToolkit_VERSION}: ${CUDAToolkit_BIN_DIR}")
else()
  message(STATUS "No CUDA Toolkit: building without the GPU driver")
endif()
