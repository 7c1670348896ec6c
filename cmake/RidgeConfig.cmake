# Read by find_package(Ridge). It defines Ridge::Ridge, which needs no other package.
include("${CMAKE_CURRENT_LIST_DIR}/RidgeTargets.cmake")
