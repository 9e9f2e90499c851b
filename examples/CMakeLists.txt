# cmake -S examples -B build -DCMAKE_PREFIX_PATH=<the unpacked archive> && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(FusorExamples C CXX)
set(CMAKE_CXX_STANDARD 17)

find_package(Fusor 0.1 REQUIRED)
foreach(source max_pool.c graph_and_stream.cc)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} Fusor::fusor)
endforeach()
