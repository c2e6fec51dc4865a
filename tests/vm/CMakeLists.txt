# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The card as a PCI device. The group vm boots guests; the rest needs none.
set(here "${CMAKE_CURRENT_SOURCE_DIR}")

function(add_guest_test name)
  efa_add_test(vm/${name} GROUP vm TIMEOUT 900 SERIAL COMMAND ${ARGN})
endfunction()

efa_add_test(vm/options STACKS system COMMAND "${here}/options.sh")

foreach(part admin transport)
  efa_test_program(vm-${part}-test ${part}_test.c driver.c LIBS efasim_pci)
  efa_add_test(vm/${part} STACKS system COMMAND $<TARGET_FILE:vm-${part}-test>)
endforeach()

efa_test_program(vm-control control/call.c control/commands.c control/main.c
  control/sequences.c control/table.c LIBS sim_headers ibverbs)
foreach(model 0xefa0 0xefa4)
  add_guest_test(control-real-${model} "${here}/control.sh" real ${model}
    STACKS system)
  efa_add_test(vm/control-simulated-${model} STACKS system
    COMMAND "${here}/control.sh" simulated ${model})
endforeach()

foreach(model 0xefa0 0xefa1 0xefa4)
  add_guest_test(probe-${model} "${here}/probe.sh" ${model} STACKS system)
endforeach()

if(NOT TARGET rig)
  return()
endif()

add_guest_test(command "${here}/command.sh" STACKS system)

efa_test_program(vm-page-lists page_lists.c LIBS rig)
add_guest_test(page-lists "${here}/page_lists.sh" STACKS system)

efa_test_program(vm-exchange exchange.c LIBS rig)
foreach(provider ours stock)
  foreach(model 0xefa0 0xefa4)
    add_guest_test(traffic-${provider}-${model}
      "${here}/traffic.sh" ${provider} ${model})
  endforeach()
  add_guest_test(pyverbs-${provider} "${here}/pyverbs.sh" ${provider}
    STACKS system)
  add_guest_test(libfabric-${provider} "${here}/libfabric.sh" ${provider}
    STACKS latest)
endforeach()

if(RDMA_CORE_RELEASE VERSION_GREATER_EQUAL 65)
  efa_test_program(vm-features features.c LIBS rig)
  add_guest_test(features-ours "${here}/features.sh" ours 6)
  add_guest_test(features-stock "${here}/features.sh" stock 5)
endif()
