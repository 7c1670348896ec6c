# ridge_fuzzer(<name> <arguments of ridge_executable>...)
# In every build, the program is also a test that replays inputs/<name>.
function(ridge_fuzzer name)
  ridge_executable(ridge-fuzz-${name} ${ARGN} SOURCES Driver.cpp)
  if(RIDGE_SANITIZE MATCHES "fuzzer-no-link")
    target_sources(ridge-fuzz-${name} PRIVATE Mutator.cpp)
    target_compile_definitions(ridge-fuzz-${name} PRIVATE RIDGE_LIBFUZZER)
    target_link_options(ridge-fuzz-${name} PRIVATE -fsanitize=fuzzer)
  endif()
  add_test(NAME ridge-fuzz-${name}
           COMMAND ridge-fuzz-${name} "${CMAKE_CURRENT_SOURCE_DIR}/inputs/${name}" -runs=0)
  set_tests_properties(ridge-fuzz-${name} PROPERTIES TIMEOUT 60)
endfunction()

ridge_fuzzer(formula SOURCES FormulaFuzzer.cpp LINK RidgeSearch)
ridge_fuzzer(kernel MLIR SOURCES KernelFuzzer.cpp LINK RidgeFrontend)
ridge_fuzzer(profile SOURCES ProfileFuzzer.cpp LINK RidgeReport)
ridge_fuzzer(ptx SOURCES PtxFuzzer.cpp LINK RidgeEmulator)
ridge_fuzzer(signature SOURCES SignatureFuzzer.cpp LINK RidgeSyntax)
