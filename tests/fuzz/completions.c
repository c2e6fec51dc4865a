// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fuzzes the provider's completion decoder, under an honest kernel. */
#include "fuzz/driver.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct driver driver;
	struct rig_card *card = &driver.card;

	driver_start(data, size);
	if (!card->context) {
		rig_card_open(card, 0);
		RIG_MUST(driver.ah = rig_ah_try(card->pd, &card->gid));
		RIG_MUST(driver.channel =
				 ibv_create_comp_channel(card->context));
	}
	driver_run(&driver);
	return 0;
}
