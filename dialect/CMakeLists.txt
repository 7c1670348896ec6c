add_subdirectory(layout)
add_subdirectory(ridge)
add_subdirectory(gpu)
