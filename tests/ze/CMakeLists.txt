# Level Zero: the real loader, with a driver of ours behind it.
find_library(HETRACE_ZE_LOADER ze_loader REQUIRED)

set(ze_driver driver.c driver_devices.c driver_engine.c driver_events.c driver_graphs.c
    driver_images.c driver_lists.c driver_tables.c)
test_library(ze_stand_in "${ze_driver}" Threads::Threads)
set_target_properties(ze_stand_in PROPERTIES C_VISIBILITY_PRESET hidden)
target_link_options(ze_stand_in PRIVATE LINKER:-z,nodelete)
test_program(ze_work work.c ${HETRACE_ZE_LOADER} hetrace-ctl)
test_program(ze_intel intel.c ${HETRACE_ZE_LOADER})
# A name that starts with libze_ would make it part of the runtime.
test_library(plugin_ze plugin.c ${HETRACE_ZE_LOADER})
test_program(ze_opener opener.c)
