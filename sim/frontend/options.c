// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Parses the options that describe a host. */
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "frontend/options.h"

enum {
	OPT_HELP = 'h',
	OPT_MODEL = 256,
	OPT_DEVICES,
	OPT_NAME,
	OPT_SET,
	OPT_FABRIC,
	OPT_SEED,
	OPT_IN_ORDER,
	OPT_FAULT,
	OPT_CHECK,
	OPT_QUIET,
	OPT_STATS,
	OPT_TRACE,
	OPT_SHOW_MODEL,
	OPT_VERSION,
	OPT_FRONT_END, /* and up */
	MAX_OPTIONS = 32,
};

static const struct option shared_options[] = {
	{ "model", required_argument, NULL, OPT_MODEL },
	{ "devices", required_argument, NULL, OPT_DEVICES },
	{ "name", required_argument, NULL, OPT_NAME },
	{ "set", required_argument, NULL, OPT_SET },
	{ "fabric", required_argument, NULL, OPT_FABRIC },
	{ "seed", required_argument, NULL, OPT_SEED },
	{ "in-order", no_argument, NULL, OPT_IN_ORDER },
	{ "fault", required_argument, NULL, OPT_FAULT },
	{ "check", no_argument, NULL, OPT_CHECK },
	{ "quiet", no_argument, NULL, OPT_QUIET },
	{ "stats", no_argument, NULL, OPT_STATS },
	{ "trace", required_argument, NULL, OPT_TRACE },
	{ "show-model", no_argument, NULL, OPT_SHOW_MODEL },
	{ "help", no_argument, NULL, OPT_HELP },
	{ "version", no_argument, NULL, OPT_VERSION },
};

static const char shared_help[] =
	"  --model ID       the card's PCI id, 0xefa0 to 0xefa4 (default 0xefa1)\n"
	"  --set KEY=VALUE  override a capability or limit of the model\n"
	"  --show-model     print every key with its value, and exit\n"
	"  --devices N      how many cards the host has (default 1)\n"
	"  --name PREFIX    call them PREFIX0, PREFIX1 ... (default efa)\n"
	"  --fabric NAME    join a separate network (default: one for each user)\n"
	"  --seed N         seed the reordering and the faults (default: random)\n"
	"  --in-order       never reorder\n"
	"  --fault LIST     inject faults, separated by commas:\n"
	"                   drop=P  delay=T[..T]  reorder=N  rnr=P  error=STATUS@N\n"
	"                   partition=T[..T]  unplug=T  flush=T  command=N[:ERRNO]\n"
	"  --check          look harder for misuse of the card, and fail on any\n"
	"  --quiet          explain nothing on stderr\n"
	"  --stats          print the counters on stderr at exit\n"
	"  --trace FILE     write a timeline that Perfetto opens\n"
	"  --help, --version\n";

void complain(const char *format, ...)
{
	char text[2 * PATH_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	for (char *c = text; *c; c++)
		if (iscntrl((unsigned char)*c))
			*c = '?';
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, text);
}

/* Decimal, even with leading zeros, or hexadecimal after 0x. */
static uint64_t parse_number(const char *option, const char *text,
			     uint64_t least, uint64_t most)
{
	const char *digits = text + strspn(text, " \t");
	char *end;
	uint64_t value;

	errno = 0;
	value = strtoull(digits, &end, strncasecmp(digits, "0x", 2) ? 10 : 16);
	if (errno || *digits == '-' || end == digits ||
	    end[strspn(end, " \t")] || value < least || value > most)
		die("%s takes a number from %" PRIu64 " to %" PRIu64
		    ", not '%s'",
		    option, least, most, text);
	return value;
}

static void copy_text(const char *option, char *to, size_t size,
		      const char *text)
{
	if (!*text || strlen(text) >= size)
		die("%s takes 1 to %zu characters, not '%s'", option, size - 1,
		    text);
	memcpy(to, text, strlen(text) + 1);
}

/* The name becomes a folder in sysfs, and a word in traces and tables. */
static void set_name(struct nic_config *config, const char *name)
{
	for (const char *c = name; *c; c++)
		if (!isalnum((unsigned char)*c) &&
		    (c == name || !strchr("_-.", *c)))
			die("--name takes letters and digits, and after the "
			    "first also _ - and . but not '%s'",
			    name);
	copy_text("--name", config->name_prefix, sizeof(config->name_prefix),
		  name);
}

static void apply(struct host_options *options, int option, const char *value)
{
	struct nic_config *config = &options->config;
	struct nic_error err;

	switch (option) {
	case OPT_MODEL:
		if (nic_model_init(&config->model, value, &err))
			die("--model: %s", err.text);
		break;
	case OPT_FAULT:
		if (nic_faults_parse(&config->faults, value, &err))
			die("--fault: %s", err.text);
		break;
	case OPT_DEVICES:
		config->devices =
			parse_number("--devices", value, 1, FABRIC_MAX_DEVICES);
		break;
	case OPT_SEED:
		config->seed = parse_number("--seed", value, 0, UINT64_MAX);
		break;
	case OPT_NAME:
		set_name(config, value);
		break;
	case OPT_FABRIC:
		copy_text("--fabric", config->fabric, sizeof(config->fabric),
			  value);
		break;
	case OPT_TRACE:
		options->trace = value;
		break;
	default:
		config->in_order |= option == OPT_IN_ORDER;
		config->check |= option == OPT_CHECK;
		config->quiet |= option == OPT_QUIET;
		options->stats |= option == OPT_STATS;
	}
}

static _Noreturn void exit_after_output(void)
{
	if (fflush(stdout))
		die("cannot write to stdout: %m");
	exit(EXIT_SUCCESS);
}

static _Noreturn void show_model(const struct nic_model *model)
{
	const char *key;
	uint64_t value;

	for (size_t i = 0; (key = nic_model_key(model, i, &value)); i++)
		printf("%s=%" PRIu64 "\n", key, value);
	exit_after_output();
}

static int next_option(const struct front_end *front_end, int argc, char **argv)
{
	size_t shared = sizeof(shared_options) / sizeof(shared_options[0]);
	struct option all[MAX_OPTIONS] = {};
	const char *word = argv[optind ?: 1];
	int option;

	memcpy(all, shared_options, sizeof(shared_options));
	for (int i = 0; front_end->options[i].name; i++)
		all[shared + i] = (struct option){ front_end->options[i].name,
						   required_argument, NULL,
						   OPT_FRONT_END + i };

	option = getopt_long(argc, argv, "+:h", all, NULL);
	if (option == ':')
		die("%s needs a value; see --help", word);
	if (option == '?' && optopt >= OPT_MODEL)
		die("%.*s takes no value", (int)strcspn(word, "="), word);
	if (option == '?')
		die("'%s' is not an option; see --help", word);

	if (option == OPT_HELP)
		printf("%s%s%s", front_end->usage, shared_help,
		       front_end->epilogue);
	if (option == OPT_VERSION)
		printf("%s " EFASIM_VERSION "\n",
		       program_invocation_short_name);
	if (option == OPT_HELP || option == OPT_VERSION)
		exit_after_output();
	return option;
}

int host_options_parse(struct host_options *options,
		       const struct front_end *front_end, int argc, char **argv)
{
	struct nic_model *model = &options->config.model;
	struct nic_error err;
	bool show = false;
	uint32_t seed;
	int option;

	*options = (struct host_options){};
	nic_config_init(&options->config);
	if (getrandom(&seed, sizeof(seed), 0) < 0)
		die("cannot choose a seed: %m");
	options->config.seed = seed;

	optind = 0;
	while ((option = next_option(front_end, argc, argv)) != -1) {
		if (option >= OPT_FRONT_END)
			*front_end->options[option - OPT_FRONT_END].value =
				optarg;
		else
			apply(options, option, optarg);
		show |= option == OPT_SHOW_MODEL;
	}

	/* A second pass, so that --set holds even when --model follows it. */
	optind = 0;
	while ((option = next_option(front_end, argc, argv)) != -1)
		if (option == OPT_SET && nic_model_set(model, optarg, &err))
			die("--set: %s", err.text);

	if (show)
		show_model(model);
	return optind;
}
