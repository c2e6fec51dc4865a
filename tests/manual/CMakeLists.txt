# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The man pages and the completions agree with the product.
efa_add_test(manual/pages STACKS latest COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/pages.sh")
efa_add_test(manual/completion STACKS system
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/completion.sh")
