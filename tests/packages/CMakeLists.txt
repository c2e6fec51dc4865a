# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Each way of getting the product, tried outside the checkout.
if(NOT EFA_STACK STREQUAL system)
  return()
endif()

function(package_test name script)
  efa_add_test(packages/${name} GROUP packages TIMEOUT 3600
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/${script}" ${ARGN})
endfunction()

set(packages "${CMAKE_CURRENT_BINARY_DIR}/out")
package_test(build build.sh "${packages}")
package_test(debian-12 debian.sh bookworm "${packages}")
package_test(debian-13 debian.sh trixie "${packages}")
package_test(rpm rpm.sh "${packages}")
package_test(prefix prefix.sh)
package_test(in-tree-debian in-tree-debian.sh)
package_test(in-tree-65 in-tree-65.sh)
package_test(fresh-demo fresh.sh demo)
package_test(fresh-test fresh.sh test)

set_tests_properties(system/packages/build PROPERTIES FIXTURES_SETUP packages)
set_tests_properties(system/packages/debian-12 system/packages/debian-13
  system/packages/rpm PROPERTIES FIXTURES_REQUIRED packages)
set_tests_properties(system/packages/fresh-test PROPERTIES RUN_SERIAL ON)
