# CPack runs this on the staged tree, to put things where Debian's own programs look for them.
set(usr ${CPACK_TEMPORARY_DIRECTORY}/usr)

function(move from to)
    get_filename_component(folder ${usr}/${to} DIRECTORY)
    if(EXISTS ${usr}/${from})
        file(MAKE_DIRECTORY ${folder})
        file(RENAME ${usr}/${from} ${usr}/${to})
    endif()
endfunction()

move(share/hetrace/python lib/python3/dist-packages)
file(REMOVE_RECURSE ${usr}/share/hetrace)
move(share/zsh/site-functions share/zsh/vendor-completions)
move(share/doc/hetrace/LICENSE share/doc/hetrace/copyright)
execute_process(COMMAND gzip -9n ${usr}/share/man/man1/hetrace.1)

# babeltrace2 passes over links, so it gets the plugin itself, and hetrace a link to it.
set(ours ${CPACK_HETRACE_LIBDIR}/babeltrace2/plugins)
set(theirs lib/${CPACK_HETRACE_MULTIARCH}/babeltrace2/plugins)
set(plugin babeltrace-plugin-hetrace.so)
if(EXISTS ${usr}/${ours}/${plugin} AND NOT EXISTS ${usr}/${theirs}/${plugin})
    move(${ours}/${plugin} ${theirs}/${plugin})
    file(RELATIVE_PATH target ${usr}/${ours} ${usr}/${theirs}/${plugin})
    file(CREATE_LINK ${target} ${usr}/${ours}/${plugin} SYMBOLIC)
endif()
