cmake_minimum_required(VERSION 3.20)
project(wwbcore LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Link-time optimisation could move code between instruction sets.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

option(WWB_WERROR "Treat warnings as errors" OFF)
set(WWB_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(PYBIND11_FINDPYTHON ON)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

include_directories(cpp/include)
if(MSVC)
  # The bindings are one large file, and NO_EXTRAS leaves out pybind11's own /bigobj.
  add_compile_options(/bigobj)
else()
  # Vectors never cross between instruction sets, so the notes on their calling convention are moot.
  add_compile_options(-Wall -Wextra -Wno-psabi -fno-math-errno $<$<BOOL:${WWB_WERROR}>:-Werror>)
endif()
if(WWB_SANITIZE)
  add_compile_options(-fsanitize=${WWB_SANITIZE} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${WWB_SANITIZE})
endif()

file(GLOB bindings CONFIGURE_DEPENDS cpp/bindings/*.cpp)
pybind11_add_module(_core NO_EXTRAS ${bindings} cpp/src/dispatch.cpp cpp/src/threads.cpp)
target_link_libraries(_core PRIVATE Threads::Threads)
if(WWB_SANITIZE)
  target_compile_options(_core PRIVATE -O0)  # the bindings do little work, and compile slowly
endif()
# pybind11's headers take longer to compile than the bindings do, so they are read once.
set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# Compiles the sources for one instruction set, in the namespace wwb::<namespace>.
function(add_kernels namespace flags)
  add_library(${namespace} OBJECT ${ARGN})
  target_compile_definitions(${namespace} PRIVATE WWB_ISA=${namespace})
  target_compile_options(${namespace} PRIVATE ${flags})
  target_link_libraries(_core PRIVATE ${namespace})
endfunction()

file(GLOB kernels CONFIGURE_DEPENDS cpp/src/tables.cpp cpp/src/episodes.cpp cpp/src/structured*.cpp)

if(NOT MSVC)
  # Kriging's loops have few turns, and those that gain from vectors are written with them.
  set_source_files_properties(cpp/src/episodes.cpp PROPERTIES COMPILE_OPTIONS -fno-tree-vectorize)
endif()

if(WWB_SANITIZE)
  # Its many small sizes compile slowly, and their tests are quick.
  set_source_files_properties(cpp/src/tables.cpp PROPERTIES COMPILE_OPTIONS -O0)
endif()

# The narrowest set is linked first: of the standard library's templates, the linker keeps the first
# copy that it meets, and that one must run wherever a later one would.
add_kernels(baseline "" ${kernels})

include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(-march=x86-64-v4 WWB_X86_64_LEVELS)
if(WWB_X86_64_LEVELS AND NOT MSVC)
  add_kernels(x86_64_v3 -march=x86-64-v3 ${kernels})
  add_kernels(x86_64_v4 -march=x86-64-v4 ${kernels})
  target_compile_definitions(_core PRIVATE WWB_X86_64_LEVELS)
endif()

install(TARGETS _core DESTINATION wwbcore)
