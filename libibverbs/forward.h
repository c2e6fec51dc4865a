/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Where the exported efadv calls lead. */
#ifndef LIBIBVERBS_FORWARD_H
#define LIBIBVERBS_FORWARD_H

/* From now on, to @library, a handle from dlopen(), for each that it has. */
void forward_calls(void *library);

#endif
