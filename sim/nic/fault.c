// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The parser of --fault. */
#include <errno.h>
#include <string.h>

#include "nic/fault.h"
#include "nic/text.h"

enum {
	DEFAULT_REORDER = 8,
	MAX_REORDER = 4096,
	MAX_ERRNO = 133,
	MAX_QUOTED = 100, /* leaves room in a message for the right form */
};

#define MAX_TIME_NS 1e15

static bool scan_probability(const char **text, double *p)
{
	if (!text_decimal(text, p))
		return false;
	if (text_sign(text, "%"))
		*p /= 100;
	return *p <= 1;
}

/* The unit in ns, or 0 if there is none. */
static double scan_unit(const char **text)
{
	static const struct {
		const char *name;
		double ns;
	} units[] = {
		{ "ns", 1 },	 { "nsec", 1 },	     { "us", 1e3 },
		{ "usec", 1e3 }, { "\u00b5s", 1e3 }, { "\u03bcs", 1e3 },
		{ "ms", 1e6 },	 { "msec", 1e6 },    { "s", 1e9 },
		{ "sec", 1e9 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (text_word(text, units[i].name))
			return units[i].ns;
	return 0;
}

/* Only zero needs no unit. */
static bool to_ns(double value, double unit, uint64_t *ns)
{
	if ((!unit && value) || value * unit > MAX_TIME_NS)
		return false;
	*ns = (uint64_t)(value * unit + 0.5);
	return true;
}

static bool scan_time(const char **text, uint64_t *ns)
{
	double value;

	return text_decimal(text, &value) && to_ns(value, scan_unit(text), ns);
}

/* A lone time leaves @until as it is. In 1..2ms the one unit serves both. */
static bool scan_range(const char **text, uint64_t *from, uint64_t *until)
{
	double first, first_unit, last, last_unit;

	if (!text_decimal(text, &first))
		return false;
	first_unit = scan_unit(text);
	if (!text_sign(text, ".."))
		return to_ns(first, first_unit, from);
	if (!text_decimal(text, &last))
		return false;
	last_unit = scan_unit(text);
	return to_ns(first, first_unit ? first_unit : last_unit, from) &&
	       to_ns(last, last_unit, until) && *until >= *from;
}

static bool scan_count(const char **text, uint64_t least, uint64_t most,
		       uint64_t *value)
{
	return text_integer(text, value) && *value >= least && *value <= most;
}

static bool scan_drop(const char **text, struct nic_faults *faults)
{
	return scan_probability(text, &faults->drop);
}

static bool scan_rnr(const char **text, struct nic_faults *faults)
{
	return scan_probability(text, &faults->rnr);
}

static bool scan_delay(const char **text, struct nic_faults *faults)
{
	faults->delay_max = NIC_NEVER;
	if (!scan_range(text, &faults->delay_min, &faults->delay_max))
		return false;
	if (faults->delay_max == NIC_NEVER)
		faults->delay_max = faults->delay_min;
	return true;
}

static bool scan_partition(const char **text, struct nic_faults *faults)
{
	faults->partition_until = NIC_NEVER;
	return scan_range(text, &faults->partition_from,
			  &faults->partition_until);
}

static bool scan_unplug(const char **text, struct nic_faults *faults)
{
	return scan_time(text, &faults->unplug);
}

static bool scan_flush(const char **text, struct nic_faults *faults)
{
	return scan_time(text, &faults->flush);
}

static bool scan_reorder(const char **text, struct nic_faults *faults)
{
	uint64_t depth;

	if (!scan_count(text, 0, MAX_REORDER, &depth))
		return false;
	faults->reorder = depth;
	return true;
}

static bool scan_error(const char **text, struct nic_faults *faults)
{
	uint64_t status;

	if (!scan_count(text, 1, UINT8_MAX, &status))
		return false;
	faults->error_status = status;
	return text_sign(text, "@") &&
	       scan_count(text, 1, UINT64_MAX, &faults->error_nth);
}

static bool scan_command(const char **text, struct nic_faults *faults)
{
	uint64_t number;

	if (!scan_count(text, 1, UINT64_MAX, &faults->command_nth))
		return false;
	faults->command_errno = ENOMEM;
	if (!text_sign(text, ":"))
		return true;
	for (int err = 1; err <= MAX_ERRNO; err++)
		if (strerrorname_np(err) &&
		    text_word(text, strerrorname_np(err))) {
			faults->command_errno = err;
			return true;
		}
	if (!scan_count(text, 1, MAX_ERRNO, &number))
		return false;
	faults->command_errno = (int)number;
	return true;
}

static const struct kind {
	const char *name;
	bool (*scan)(const char **text, struct nic_faults *faults);
	const char *form;
} kinds[] = {
	{ "drop", scan_drop, "drop=P, with P from 0 to 1, as in drop=0.03" },
	{ "delay", scan_delay,
	  "delay=TIME or delay=LEAST..MOST, in ns, us, ms or s, as in delay=0us..300us" },
	{ "reorder", scan_reorder,
	  "reorder=DEPTH, from 0 to 4096, as in reorder=16" },
	{ "rnr", scan_rnr, "rnr=P, with P from 0 to 1, as in rnr=0.1" },
	{ "error", scan_error,
	  "error=STATUS@N, with STATUS from 1 to 255 and N from 1, as in error=13@100" },
	{ "partition", scan_partition,
	  "partition=FROM or partition=FROM..UNTIL, in ns, us, ms or s, as in partition=1s..2.5s" },
	{ "unplug", scan_unplug,
	  "unplug=TIME, in ns, us, ms or s, as in unplug=2s" },
	{ "flush", scan_flush,
	  "flush=TIME, in ns, us, ms or s, as in flush=1ms" },
	{ "command", scan_command,
	  "command=N or command=N:ERRNO, with N from 1, as in command=7:EIO" },
};

void nic_faults_init(struct nic_faults *faults)
{
	*faults = (struct nic_faults){
		.partition_from = NIC_NEVER,
		.partition_until = NIC_NEVER,
		.unplug = NIC_NEVER,
		.flush = NIC_NEVER,
		.reorder = DEFAULT_REORDER,
	};
}

static int parse_one(const char **text, struct nic_faults *faults,
		     struct nic_error *err)
{
	const char *item = text_skip_space(*text);
	size_t end = strcspn(item, ",");
	int length = end < MAX_QUOTED ? (int)end : MAX_QUOTED;

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (!text_word(text, kinds[i].name))
			continue;
		if (text_sign(text, "=") && kinds[i].scan(text, faults) &&
		    (text_sign(text, ",") || text_ends(*text)))
			return 0;
		return text_refuse(err, "the fault '%.*s' should be %s", length,
				   item, kinds[i].form);
	}
	return text_refuse(
		err,
		"no fault '%.*s'; give a list such as drop=0.03,delay=0us..300us, from drop, delay, reorder, rnr, error, partition, unplug, flush and command",
		length, item);
}

int nic_faults_parse(struct nic_faults *faults, const char *spec,
		     struct nic_error *err)
{
	struct nic_faults parsed = *faults;

	while (!text_ends(spec))
		if (parse_one(&spec, &parsed, err))
			return EINVAL;
	*faults = parsed;
	return 0;
}
