cmake_minimum_required(VERSION 3.12)
project(user C CXX Fortran)
find_package(holdfast 1.0 REQUIRED)

add_executable(hello ${EXAMPLES}/hello.cc)
target_link_libraries(hello holdfast::holdfast)

add_executable(hello_c ${EXAMPLES}/hello.c)
target_link_libraries(hello_c holdfast::c)

add_executable(hello_fortran ${EXAMPLES}/hello.f90)
target_link_libraries(hello_fortran holdfast::c)
