cmake_minimum_required(VERSION 4.4)
project(caucus VERSION 0.1.0 DESCRIPTION "A host for Lua agents that vote" LANGUAGES C)

if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND CMAKE_C_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Caucus needs GCC 16 or later, not ${CMAKE_C_COMPILER_VERSION}; set CC to one")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
option(CAUCUS_WERROR "Treat compiler warnings as errors" OFF)
option(CAUCUS_FUZZ "Link the libFuzzer targets; needs Clang" OFF)
option(CAUCUS_AMQP "Delegate over RabbitMQ, if rabbitmq-c is found" ON)
set(CAUCUS_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wmissing-prototypes -Wvla
  -ffile-prefix-map=${PROJECT_SOURCE_DIR}/= $<$<BOOL:${CAUCUS_WERROR}>:-Werror>)
add_link_options(LINKER:--as-needed)
if(CAUCUS_SANITIZE)
  add_compile_options(-fsanitize=${CAUCUS_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${CAUCUS_SANITIZE})
endif()
if(CAUCUS_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(HOST_LIBS REQUIRED IMPORTED_TARGET
  glib-2.0>=2.74 gnutls hiredis jansson>=2.14 libcurl>=7.87 libmicrohttpd>=0.9.74 libnats
  libsodium libuv>=1.43 openssl>=3 sqlite3>=3.38)
pkg_check_modules(LUA_LIBS REQUIRED IMPORTED_TARGET lua5.4 lua5.4-cjson)
find_library(WSLAY wslay REQUIRED)

add_library(caucus_common INTERFACE)
target_include_directories(caucus_common INTERFACE host host/include)
target_compile_definitions(caucus_common INTERFACE _GNU_SOURCE CAUCUS_VERSION="${PROJECT_VERSION}"
  GLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_74 GLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_74)
target_link_libraries(caucus_common INTERFACE PkgConfig::HOST_LIBS ${WSLAY} Threads::Threads m)

file(GLOB_RECURSE host_sources CONFIGURE_DEPENDS host/*.c)
file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS host/cli/*.c)
file(GLOB_RECURSE binding_sources CONFIGURE_DEPENDS bindings/*.c)
file(GLOB testing_sources CONFIGURE_DEPENDS bindings/testing/*.c)
list(FILTER host_sources EXCLUDE REGEX "/host/cli/")
list(REMOVE_ITEM binding_sources ${testing_sources})

if(CAUCUS_AMQP)
  pkg_check_modules(RABBITMQ IMPORTED_TARGET librabbitmq)
endif()
if(CAUCUS_AMQP AND RABBITMQ_FOUND)
  target_link_libraries(caucus_common INTERFACE PkgConfig::RABBITMQ)
  list(FILTER host_sources EXCLUDE REGEX "/amqp_absent.c$")
else()
  message(NOTICE "Building without RabbitMQ support")
  list(FILTER host_sources EXCLUDE REGEX "/amqp_wire.c$")
endif()

# Builds the files below scripts/ that match the patterns into the table of core/embedded.h.
function(embed_scripts output)
  list(TRANSFORM ARGN PREPEND scripts/)
  file(GLOB_RECURSE paths CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/scripts ${ARGN})
  foreach(path ${paths})
    string(APPEND entries
      "{\"${path}\", (const char[]){\n#embed \"${PROJECT_SOURCE_DIR}/scripts/${path}\" suffix(,)\n0}},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${output} CONTENT
    "#include \"core/embedded.h\"\nconst struct embedded_file embedded_files[] = {\n${entries}{}};\n")
endfunction()
embed_scripts(embedded_files.c library/*.lua rules/*.lua status/*)
list(APPEND host_sources ${PROJECT_BINARY_DIR}/embedded_files.c)

# Only the bindings are given Lua's headers, so the compiler keeps Lua out of host/.
add_library(caucus_host OBJECT ${host_sources})
target_link_libraries(caucus_host PUBLIC caucus_common)
add_library(caucus_bindings OBJECT ${binding_sources})
target_include_directories(caucus_bindings PRIVATE bindings)
target_link_libraries(caucus_bindings PUBLIC caucus_common PRIVATE PkgConfig::LUA_LIBS)

# libcaucus exports caucus.h alone. The command and the unit tests link the same objects whole.
add_library(caucus SHARED)
target_link_libraries(caucus PRIVATE caucus_host caucus_bindings)
set_target_properties(caucus PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
add_library(caucus_internal STATIC)
target_link_libraries(caucus_internal PRIVATE caucus_host caucus_bindings PUBLIC caucus_common)

add_executable(caucus_cli ${cli_sources})
target_link_libraries(caucus_cli PRIVATE caucus_internal)
set_target_properties(caucus_cli PROPERTIES OUTPUT_NAME caucus)
# Lua, libcurl and jansson all live on small allocations. The library leaves this choice to its
# embedder, and a sanitizer brings an allocator of its own.
if(NOT CAUCUS_SANITIZE)
  find_library(MIMALLOC mimalloc REQUIRED)
  target_link_libraries(caucus_cli PRIVATE -Wl,--push-state,--no-as-needed ${MIMALLOC} -Wl,--pop-state)
endif()

# caucus.testing takes Lua from the interpreter that loads it, which has a copy of its own, so it
# links no other. It stays loaded, since it leaves a signal handler behind and GLib cannot unload.
add_library(caucus_testing MODULE ${testing_sources}
  $<TARGET_OBJECTS:caucus_host> $<TARGET_OBJECTS:caucus_bindings>)
set(module_libraries ${LUA_LIBS_LINK_LIBRARIES})
list(FILTER module_libraries INCLUDE REGEX cjson)
target_include_directories(caucus_testing PRIVATE bindings ${LUA_LIBS_INCLUDE_DIRS})
target_link_libraries(caucus_testing PRIVATE caucus_common ${module_libraries})
target_link_options(caucus_testing PRIVATE LINKER:-z,nodelete)
set_target_properties(caucus_testing PROPERTIES
  PREFIX "" OUTPUT_NAME testing LIBRARY_OUTPUT_DIRECTORY lua/caucus)

include(scripts/packaging/install.cmake)

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(spec)
endif()
