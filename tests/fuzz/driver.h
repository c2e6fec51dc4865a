/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What the provider's fuzzers share: the input, rings that no card looks at,
 * and a caller that uses them as the input says.
 */
#ifndef DRIVER_H
#define DRIVER_H

#include "lib/rig.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Call it first for each input. */
void driver_start(const uint8_t *data, size_t size);
/* The next @bytes of the input, 8 at most. Past its end there are zeroes. */
uint64_t driver_take(size_t bytes);

enum {
	DRIVER_QPS = 3
};

struct driver {
	struct rig_card card;
	struct ibv_ah *ah;
	struct ibv_comp_channel *channel;
};

/*
 * Makes a CQ and QPs, as far as the provider lets it. Then it posts, polls,
 * resets and writes entries to the CQ's rings, and at last destroys it all.
 */
void driver_run(struct driver *driver);

#endif
