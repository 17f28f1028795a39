# tests/unit/test_*.c are cmocka programs. tests/AREA/test_*.py drive whole programs; an area
# builds the C programs that it needs in a CMakeLists.txt of its own.
find_package(Python3 REQUIRED COMPONENTS Interpreter)

function(add_unit_test name)
  add_executable(test_${name} ${PROJECT_SOURCE_DIR}/tests/unit/test_${name}.c)
  target_link_libraries(test_${name} PRIVATE cmocka ${ARGN})
  add_test(NAME unit.${name} COMMAND test_${name})
  set_tests_properties(unit.${name} PROPERTIES TIMEOUT 60)
endfunction()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
add_parts(*)

# These areas install large things, so they have targets of their own.
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.py)
list(FILTER modules EXCLUDE REGEX "^(pytorch|packages)/")
foreach(module ${modules})
  string(REGEX REPLACE "/test_(.*)\\.py" ".\\1" name ${module})
  add_test(NAME ${name} COMMAND ${Python3_EXECUTABLE} -m unittest tests/${module}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 ENVIRONMENT
    "OVERSPILL_BUILD=${PROJECT_BINARY_DIR}")
endforeach()
