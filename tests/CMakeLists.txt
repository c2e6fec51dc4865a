# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The linters, and one folder of tests per subject.
foreach(linter format tidy shell)
  efa_add_test(lint/${linter} GROUP lint STACKS system TIMEOUT 600
    COMMAND "${PROJECT_SOURCE_DIR}/scripts/lint" ${linter})
endforeach()

file(GLOB subjects CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(subject ${subjects})
  get_filename_component(folder "${subject}" DIRECTORY)
  add_subdirectory("${folder}")
endforeach()
