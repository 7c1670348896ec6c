# Writes a digest of the files SOURCES and of the text SALT into the header OUTPUT.

set(digests "${SALT}")
foreach(source IN LISTS SOURCES)
  file(SHA256 "${source}" digest)
  string(APPEND digests "${digest}")
endforeach()
string(SHA256 id "${digests}")
file(WRITE "${OUTPUT}" "#define RIDGE_COMPILER_ID \"${id}\"\n")
