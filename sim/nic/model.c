// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The generations of the card, and the parser of --model and --set. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "nic/text.h"

static const struct key {
	const char *name;
	size_t offset;
	uint64_t least, most;
	uint64_t values[NIC_LAST_PCI_ID - NIC_FIRST_PCI_ID + 1];
} keys[] = {
#define KEY(key, least, most, ...) \
	{ #key, offsetof(struct nic_model, key), least, most, { __VA_ARGS__ } },
	NIC_MODEL_KEYS(KEY)
#undef KEY
};

static void put(struct nic_model *model, const struct key *key, uint64_t value)
{
	memcpy((char *)model + key->offset, &value, sizeof(value));
}

int nic_model_init(struct nic_model *model, const char *pci_id,
		   struct nic_error *err)
{
	char *end;
	unsigned long id = strtoul(pci_id, &end, 16);

	if (*text_skip_space(end) || id < NIC_FIRST_PCI_ID ||
	    id > NIC_LAST_PCI_ID)
		return text_refuse(err,
				   "no model '%.100s'; there are %#x to %#x",
				   pci_id, NIC_FIRST_PCI_ID, NIC_LAST_PCI_ID);
	model->pci_id = id;
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		put(model, &keys[i], keys[i].values[id - NIC_FIRST_PCI_ID]);
	return 0;
}

static bool parse_value(const char *text, const struct key *key,
			uint64_t *value)
{
	static const char *const words[] = { "off", "on",    "no",
					     "yes", "false", "true" };
	static const char *const units[][3] = { { "k", "kb", "kib" },
						{ "m", "mb", "mib" },
						{ "g", "gb", "gib" },
						{ "t", "tb", "tib" } };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (key->most == 1 && text_word(&text, words[i])) {
			*value = i % 2;
			return text_ends(text);
		}
	if (!text_integer(&text, value))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		for (size_t j = 0; j < ARRAY_SIZE(units[i]); j++)
			if (text_word(&text, units[i][j]))
				return text_ends(text) &&
				       !__builtin_mul_overflow(
					       *value, 1024ULL << 10 * i,
					       value);
	return text_ends(text);
}

int nic_model_set(struct nic_model *model, const char *key_value,
		  struct nic_error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		const struct key *key = &keys[i];
		const char *text = key_value;
		uint64_t value;

		if (!text_word(&text, key->name))
			continue;
		if (!text_sign(&text, "=") || !parse_value(text, key, &value) ||
		    value < key->least || value > key->most)
			return text_refuse(
				err,
				"'%.100s' should be %s=N, with N from %" PRIu64
				" to %" PRIu64,
				key_value, key->name, key->least, key->most);
		put(model, key, value);
		return 0;
	}
	return text_refuse(
		err,
		"'%.100s' is not KEY=VALUE with a key that --show-model lists",
		key_value);
}

const char *nic_model_key(const struct nic_model *model, size_t i,
			  uint64_t *value)
{
	if (i >= ARRAY_SIZE(keys))
		return NULL;
	memcpy(value, (const char *)model + keys[i].offset, sizeof(*value));
	return keys[i].name;
}
