# --hang-timeout. Of src/inspect it needs only the reading of /proc, which needs no library.
hetrace_objects(timeout launch/timeout)
if(NOT libdw_FOUND)
    target_sources(timeout PRIVATE inspect/procfs.c)
endif()
target_link_libraries(hetrace PRIVATE timeout)
