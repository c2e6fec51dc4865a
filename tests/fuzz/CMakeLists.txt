# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

# efa_add_fuzzer(NAME SOURCE... [LIBS LIBRARY...] [RUNS COUNT] [LENGTH BYTES]
#                [HOST EFASIM_OPTION...])
#
# The test fuzz/NAME builds the program fuzz_NAME with clang, and runs it COUNT
# times, inside efasim if HOST is given. Inputs start short, unless LENGTH is
# given. NAME.dict and the inputs in NAME.seeds/ are used if they exist. The
# ordinary build only compiles the sources.
function(efa_add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "RUNS;LENGTH" "LIBS;HOST")
  if(SANITIZE MATCHES fuzzer)
    efa_test_program(fuzz_${name} ${arg_UNPARSED_ARGUMENTS} LIBS ${arg_LIBS})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    return()
  endif()
  add_library(fuzz_${name} OBJECT ${arg_UNPARSED_ARGUMENTS})
  target_include_directories(fuzz_${name} PRIVATE ..)
  target_link_libraries(fuzz_${name} PRIVATE ${arg_LIBS})
  if(NOT arg_RUNS)
    set(arg_RUNS 1000000)
  endif()
  if(NOT arg_LENGTH)
    set(arg_LENGTH 0)
  endif()
  efa_add_test(fuzz/${name} GROUP fuzz STACKS latest TIMEOUT 1800
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run" ${name} ${arg_RUNS} ${arg_LENGTH} ${arg_HOST})
endfunction()

efa_add_fuzzer(options options.c sim.c LIBS efasim_nic RUNS 500000)
efa_add_fuzzer(commands commands.c sim.c LIBS efasim_kernel RUNS 100000)
efa_add_fuzzer(descriptors descriptors.c sim.c sim_card.c LIBS efasim_nic RUNS 100000)
efa_add_fuzzer(packets packets.c sim.c sim_card.c LIBS efasim_nic RUNS 100000)

if(TARGET efa)
  # libibverbs' verbs_init_and_alloc_context() finds an offset through NULL.
  if(SANITIZE MATCHES fuzzer)
    set_source_files_properties("${PROJECT_SOURCE_DIR}/providers/efa/context.c"
      TARGET_DIRECTORY efa PROPERTIES COMPILE_OPTIONS -fno-sanitize=null,object-size)
  endif()
  efa_add_fuzzer(completions completions.c driver.c LIBS imports RUNS 200000 LENGTH 400
    HOST --model 0xefa4 --set min_sq_wr=0 --set sub_cqs_per_cq=2)
  efa_add_fuzzer(replies replies.c driver.c LIBS imports RUNS 100000 LENGTH 200
    HOST --model 0xefa4)
endif()

efa_add_fuzzer(rc_packets rc_packets.c "${PROJECT_SOURCE_DIR}/providers/efa/rc/packet.c"
  RUNS 5000000 LENGTH 160)
target_include_directories(fuzz_rc_packets PRIVATE "${PROJECT_SOURCE_DIR}/providers/efa")
