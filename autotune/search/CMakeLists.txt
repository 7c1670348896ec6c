ridge_library(RidgeSearch MLIR
  SOURCES
    Examiner.cpp
    ProblemTuning.cpp
    ProposedSpace.cpp
    Ranking.cpp
    Search.cpp
    Shortlist.cpp
    SpecialisedTwins.cpp
    StoreSession.cpp
    Surrogate.cpp
    Tuner.cpp
    Tuning.cpp
  LINK RidgeChecking RidgeCoverage RidgeStore RidgeWorkloads)
