# libhetrace-reader.so, behind <hetrace/reader.h>.
add_library(hetrace-reader SHARED public/reader.c public/fields.c)
target_include_directories(hetrace-reader PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(hetrace-reader PRIVATE tools shared Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(hetrace-reader PRIVATE
    LINKER:-z,defs,--version-script,${CMAKE_CURRENT_SOURCE_DIR}/public/reader.map)
set_target_properties(hetrace-reader PROPERTIES
    SOVERSION 1 LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/public/reader.map)
hetrace_install_library(reader "Read the traces of hetrace")
