# `explain` unwinds the stack of a crash as the sampler does that of a live thread.
if(libdw_FOUND)
    target_sources(tools INTERFACE $<TARGET_OBJECTS:inspect>)
endif()
