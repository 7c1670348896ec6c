ridge_library(RidgeJob SOURCES Config.cpp JsonFile.cpp Timing.cpp LINK RidgeRuntime RidgeSyntax)
