add_subdirectory(device)
add_subdirectory(roofline)
add_subdirectory(search)
add_subdirectory(report)
