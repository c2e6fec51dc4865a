// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Fuzzes the parsers of --fault, --set and --model. What they accept must be in
 * range and mean the same in capitals; what they refuse must change nothing.
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz/sim.h"

struct parsed {
	struct nic_faults faults;
	struct nic_model model;
	int accepted;
};

static void check_ranges(const struct parsed *parsed)
{
	const struct nic_faults *faults = &parsed->faults;
	const struct nic_model *model = &parsed->model;

	MUST(faults->drop >= 0 && faults->drop <= 1);
	MUST(faults->rnr >= 0 && faults->rnr <= 1);
	MUST(faults->delay_min <= faults->delay_max);
	MUST(faults->delay_max < 1ULL << 60);
	MUST(faults->partition_from <= faults->partition_until);
	MUST(faults->reorder <= 4096);
	MUST(!faults->error_nth == !faults->error_status);
	MUST(!faults->command_nth == !faults->command_errno);
	MUST(model->pci_id >= NIC_FIRST_PCI_ID &&
	     model->pci_id <= NIC_LAST_PCI_ID);
#define IN_RANGE(key, least, most, ...) \
	MUST(model->key - (least) <= (uint64_t)(most) - (least));
	NIC_MODEL_KEYS(IN_RANGE)
}

static void parse(const char *text, struct parsed *parsed)
{
	struct nic_error err;

	memset(parsed, 0, sizeof(*parsed));
	nic_faults_init(&parsed->faults);
	MUST(!nic_model_init(&parsed->model, NIC_DEFAULT_MODEL, &err));
	for (int i = 0; i < 3; i++) {
		struct parsed before;
		int refused;

		memcpy(&before, parsed, sizeof(before));
		err.text[0] = '\0';
		refused =
			i == 0 ? nic_faults_parse(&parsed->faults, text, &err) :
			i == 1 ? nic_model_set(&parsed->model, text, &err) :
				 nic_model_init(&parsed->model, text, &err);
		MUST(!refused || !memcmp(&before, parsed, sizeof(before)));
		MUST(!refused == !err.text[0]);
		/* A message that fills its buffer has lost its end. */
		MUST(strlen(err.text) < sizeof(err.text) - 1);
		parsed->accepted |= !refused << i;
	}
	check_ranges(parsed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);
	struct parsed plain, capitals;

	parse(text, &plain);
	for (char *c = text; *c; c++)
		*c = (char)toupper((unsigned char)*c);
	parse(text, &capitals);
	MUST(plain.accepted == capitals.accepted);
	MUST(!memcmp(&plain.model, &capitals.model, sizeof(plain.model)));
	MUST(!memcmp(&plain.faults, &capitals.faults,
		     offsetof(struct nic_faults, error_status) + 1));
	free(text);
	return 0;
}
