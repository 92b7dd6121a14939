# What is installed beside the programs and libraries, and the Debian package.
include(CMakePackageConfigHelpers)

install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC PATTERN __pycache__ EXCLUDE)

# find_package(hetrace) gives hetrace::ctl, hetrace::buffer and hetrace::reader.
set(folder ${CMAKE_INSTALL_LIBDIR}/cmake/hetrace)
install(EXPORT hetrace NAMESPACE hetrace:: FILE hetrace-config.cmake DESTINATION ${folder})
write_basic_package_version_file(hetrace-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/hetrace-config-version.cmake DESTINATION ${folder})

# One package, for /usr.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The hetrace project" CACHE STRING "The Debian package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "${PROJECT_DESCRIPTION}")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "It records the GPU, MPI and OpenMP calls of an unmodified program, with their\n\
arguments and the device work that they caused, and says where the time went.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# These are opened at run time, for compression and for C++ names, so dpkg-shlibdeps misses them.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libzstd1, libstdc++6")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "babeltrace2, lttng-tools, libomp5, python3")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE
    GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/cmake/debian/arrange.cmake)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/cmake/debian/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_HETRACE_LIBDIR ${CMAKE_INSTALL_LIBDIR})
set(CPACK_HETRACE_MULTIARCH ${CMAKE_LIBRARY_ARCHITECTURE})
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
