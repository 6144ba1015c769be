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
if(NOT MSVC)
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

function(add_kernels namespace name)
  add_library(${namespace} OBJECT cpp/src/kernels.cpp cpp/src/structured.cpp)
  target_compile_definitions(${namespace} PRIVATE WWB_ISA=${namespace} WWB_ISA_NAME="${name}")
  target_compile_options(${namespace} PRIVATE ${ARGN})
  target_link_libraries(_core PRIVATE ${namespace})
endfunction()

# The baseline is linked first: of the standard library's templates, the linker keeps the first
# copy that it meets, and that one must run on every processor.
add_kernels(baseline baseline)

include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(-march=x86-64-v3 WWB_HAS_X86_64_V3)
if(WWB_HAS_X86_64_V3 AND NOT MSVC)
  add_kernels(x86_64_v3 x86-64-v3 -march=x86-64-v3)
  target_compile_definitions(_core PRIVATE WWB_HAS_X86_64_V3)
endif()

install(TARGETS _core DESTINATION wwbcore)
