# A script: writes OUTPUT, a C file with a digest of all sources under FOLDER and of TOOLCHAIN. Saved weights carry it,
# so they go stale by themselves when any code that may have a hand in packing them changes.
file(GLOB_RECURSE paths ${FOLDER}/*.c ${FOLDER}/*.h ${FOLDER}/*.cmake)
set(digests "${TOOLCHAIN}")
foreach(path ${paths})
  file(SHA256 ${path} digest)
  string(APPEND digests ${digest})
endforeach()
string(SHA256 digest "${digests}")
string(SUBSTRING ${digest} 0 16 digest)
file(WRITE ${OUTPUT} "#include \"store/cache.h\"\n\nconst uint64_t ln_build_digest = UINT64_C(0x${digest});\n")
