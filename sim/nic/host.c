// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A host's place on its fabric, and the counters of its cards. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "nic/card.h"
#include "nic/text.h"

_Static_assert((int)NIC_NUM_COUNTERS <= (int)FABRIC_MAX_COUNTERS, "room");

#define NAME(name) [NIC_STAT_##name] = #name,
/* clang-format off */
const char *const nic_counter_names[NIC_NUM_COUNTERS] = {
	NIC_PORT_COUNTERS(NAME)
	NIC_DEVICE_COUNTERS(NAME)
	NIC_SIM_COUNTERS(NAME)
};
/* clang-format on */

void nic_config_init(struct nic_config *config)
{
	struct nic_error unused;

	*config = (struct nic_config){
		.devices = 1,
		.fabric = "default",
		.name_prefix = "efa",
	};
	nic_model_init(&config->model, NIC_DEFAULT_MODEL, &unused);
	nic_faults_init(&config->faults);
}

static struct nic_host *open_host(const struct nic_config *config, bool create,
				  struct nic_error *err)
{
	struct nic_host *host;

	if (!config->devices || config->devices > FABRIC_MAX_DEVICES) {
		errno = text_refuse(err, "a host has 1 to %d cards",
				    FABRIC_MAX_DEVICES);
		return NULL;
	}
	host = malloc(sizeof(*host));
	if (!host) {
		text_refuse(err, "out of memory");
		return NULL;
	}
	host->config = *config;
	host->fabric = fabric_open(config->fabric, create, err->text,
				   sizeof(err->text));
	if (!host->fabric) {
		free(host);
		return NULL;
	}
	return host;
}

struct nic_host *nic_host_open(const struct nic_config *config,
			       struct nic_error *err)
{
	struct nic_host *host = open_host(config, false, err);

	if (!host || (host_is_up(host) &&
		      host_card(host, 0)->started_at == config->start_ns))
		return host;
	text_refuse(err, "this process has no cards: its efasim has ended");
	nic_host_close(host);
	errno = ENXIO;
	return NULL;
}

bool host_is_up(const struct nic_host *host)
{
	uint8_t gid[16];

	nic_host_gid(host, 0, gid);
	return fabric_find_card(host->fabric, gid);
}

struct fabric_card *host_card(const struct nic_host *host, uint32_t device)
{
	return fabric_card(host->fabric, host->config.id.index, device);
}

void host_schedule_cut(struct fabric_card *card,
		       const struct nic_faults *faults, uint64_t start)
{
	card->cut_from = time_after(start, faults->partition_from);
	card->cut_until = time_after(start, faults->partition_until);
	card->unplugged_at = time_after(start, faults->unplug);
}

struct nic_host *nic_host_start(struct nic_config *config,
				struct nic_error *err)
{
	struct nic_host *host = open_host(config, true, err);
	int ret;

	if (!host)
		return NULL;
	ret = fabric_join(host->fabric, config->devices, &config->id);
	if (ret) {
		if (ret == EUSERS)
			text_refuse(err, "the fabric already has %d hosts",
				    FABRIC_MAX_HOSTS);
		else
			text_refuse(err, "no room for a host in /dev/shm: %s",
				    strerror(ret));
		nic_host_close(host);
		errno = ret;
		return NULL;
	}
	config->start_ns = fabric_now();
	host->config = *config;
	for (uint32_t i = 0; i < config->devices; i++) {
		struct fabric_card *card = host_card(host, i);

		card->started_at = config->start_ns;
		card->first_qpn = config->model.qpn_base;
		host_schedule_cut(card, &config->faults, config->start_ns);
	}
	return host;
}

void nic_host_close(struct nic_host *host)
{
	fabric_close(host->fabric);
	free(host);
}

const struct nic_config *nic_host_config(const struct nic_host *host)
{
	return &host->config;
}

void nic_host_gid(const struct nic_host *host, uint32_t device, uint8_t gid[16])
{
	fabric_gid(host->fabric, host->config.id, device, gid);
}

uint64_t nic_host_counter(const struct nic_host *host, uint32_t device,
			  enum nic_counter counter)
{
	return host_card(host, device)->counters[counter];
}

void nic_host_count(struct nic_host *host, uint32_t device,
		    enum nic_counter counter, uint64_t amount)
{
	if (host_is_up(host))
		host_card(host, device)->counters[counter] += amount;
}
