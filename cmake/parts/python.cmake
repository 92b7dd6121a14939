# The Python package, for those who put it on PYTHONPATH and do not use pip.
if(NOT SKBUILD)
    install(FILES ${PROJECT_SOURCE_DIR}/python/hetrace/__init__.py
        ${PROJECT_SOURCE_DIR}/python/hetrace/py.typed
        DESTINATION ${CMAKE_INSTALL_DATADIR}/hetrace/python/hetrace)
endif()
