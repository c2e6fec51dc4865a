# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(efa_info_obstacles MODULE obstacles.c)
target_link_libraries(efa_info_obstacles PRIVATE ibverbs_headers)
set_target_properties(efa_info_obstacles PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

foreach(provider ours stock)
  efa_add_test(efa-info/cards/${provider}
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/cards.sh" ${provider})
endforeach()
efa_add_test(efa-info/problems
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/problems.sh" $<TARGET_FILE:efa_info_obstacles>)
efa_add_test(efa-info/status COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/status.sh")
