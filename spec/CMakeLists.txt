# One test for each unit/*_test.c and for each *_spec.lua.

function(configure_test name)
  # GLib's slice allocator would hide leaks, and its locks, from the sanitizers.
  set(environment CAUCUS=$<TARGET_FILE:caucus_cli> CAUCUS_SANITIZE=${CAUCUS_SANITIZE}
    G_SLICE=always-malloc UBSAN_OPTIONS=print_stacktrace=1)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 600)
endfunction()

# lua5.4 can load a caucus.testing that was built with a sanitizer only if that came first.
function(preload_sanitizer name)
  if(CAUCUS_SANITIZE MATCHES "address")
    execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libasan.so
      OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
    set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT LD_PRELOAD=${runtime})
  endif()
endfunction()

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*_test.c)
foreach(source ${unit_sources})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE caucus_internal)
  add_test(NAME ${name} COMMAND ${name})
  configure_test(${name})
endforeach()

file(GLOB_RECURSE specs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_spec.lua)
foreach(spec ${specs})
  # ThreadSanitizer runs only the specs that are tagged #threads.
  if(CAUCUS_SANITIZE STREQUAL "thread")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${spec})
    file(STRINGS ${spec} tagged REGEX "#threads")
    if(NOT tagged)
      continue()
    endif()
    set(filter --tags=threads)
  endif()
  string(REGEX REPLACE "_spec\\.lua$" "" name ${spec})
  add_test(NAME ${name} COMMAND busted --lua=lua5.4 ${filter} spec/${spec}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  configure_test(${name})
endforeach()

# For operate/library_spec.lua. scripts/check-install builds it as a project of its own.
add_executable(embed_example ${PROJECT_SOURCE_DIR}/examples/embed/main.c)
target_link_libraries(embed_example PRIVATE caucus)

if(NOT CAUCUS_SANITIZE STREQUAL "thread")
  add_test(NAME examples/least_loaded WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/examples
    COMMAND busted --lua=lua5.4 --cpath=${PROJECT_BINARY_DIR}/lua/?.so least_loaded_spec.lua)
  configure_test(examples/least_loaded)
  foreach(name author/reference author/testing author/tutorial examples/least_loaded)
    preload_sanitizer(${name})
  endforeach()
endif()

# The fuzz targets are compiled in every build, so that they keep up with the code.
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*_fuzz.c)
foreach(source ${fuzz_sources})
  cmake_path(GET source STEM name)
  if(CAUCUS_FUZZ)
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT ${source})
  endif()
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/bindings)
  target_link_libraries(${name} PRIVATE caucus_internal PkgConfig::LUA_LIBS)
endforeach()
