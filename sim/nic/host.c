// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A host's place on its fabric, and the counters of its cards. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "nic/host.h"
#include "nic/text.h"
#include "os/clock.h"

struct nic_host {
	struct nic_config config;
	struct fabric *fabric;
	struct fabric_card *cards[FABRIC_MAX_DEVICES];
};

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

static struct fabric_card *find_card(const struct nic_host *host,
				     uint32_t device)
{
	uint8_t gid[16];

	nic_host_gid(host, device, gid);
	return fabric_find_card(host->fabric, gid);
}

static struct nic_host *find_cards(struct nic_host *host, struct nic_error *err)
{
	for (uint32_t i = 0; i < host->config.devices; i++) {
		host->cards[i] = find_card(host, i);
		if (host->cards[i] && fabric_card_started_at(host->cards[i]) ==
					      host->config.start_ns)
			continue;
		text_refuse(err,
			    "this process has no cards: its efasim has ended");
		nic_host_close(host);
		errno = ENXIO;
		return NULL;
	}
	return host;
}

struct nic_host *nic_host_open(const struct nic_config *config,
			       struct nic_error *err)
{
	struct nic_host *host = open_host(config, false, err);

	return host ? find_cards(host, err) : NULL;
}

bool nic_host_is_up(const struct nic_host *host)
{
	return find_card(host, 0);
}

static uint64_t time_after(uint64_t start, uint64_t delay)
{
	return delay == NIC_NEVER ? NEVER : start + delay;
}

static struct fabric_outage outage_of(const struct nic_faults *faults,
				      uint64_t start)
{
	return (struct fabric_outage){
		.cut_from = time_after(start, faults->partition_from),
		.cut_until = time_after(start, faults->partition_until),
		.unplugged_at = time_after(start, faults->unplug),
	};
}

void nic_host_schedule_outage(struct nic_host *host, uint32_t device,
			      const struct nic_faults *faults, uint64_t start)
{
	struct fabric_outage outage = outage_of(faults, start);

	if (nic_host_is_up(host))
		fabric_card_set_outage(host->cards[device], &outage);
}

struct nic_host *nic_host_start(struct nic_config *config,
				struct nic_error *err)
{
	struct nic_host *host = open_host(config, true, err);
	struct fabric_offer offer = { .devices = config->devices,
				      .first_qpn = config->model.qpn_base };
	int ret;

	if (!host)
		return NULL;
	offer.started_at = config->start_ns = clock_now();
	offer.outage = outage_of(&config->faults, config->start_ns);
	ret = fabric_join(host->fabric, &offer, &config->id);
	host->config = *config;
	if (!ret)
		return find_cards(host, err);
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

struct fabric *nic_host_fabric(const struct nic_host *host)
{
	return host->fabric;
}

struct fabric_card *nic_host_card(const struct nic_host *host, uint32_t device)
{
	return host->cards[device];
}

uint64_t nic_host_counter(const struct nic_host *host, uint32_t device,
			  enum nic_counter counter)
{
	struct fabric_card *card = host->cards[device];

	return fabric_card_counters(card)[counter] +
	       (counter == NIC_STAT_rx_drops ? fabric_card_strays(card) : 0);
}

void nic_host_count(struct nic_host *host, uint32_t device,
		    enum nic_counter counter, uint64_t amount)
{
	if (nic_host_is_up(host))
		fabric_card_counters(host->cards[device])[counter] += amount;
}
