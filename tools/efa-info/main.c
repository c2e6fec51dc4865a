// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The efa-info command: options, output and exit status. */
#include <ctype.h>
#include <errno.h>
#include <error.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "efa-info.h"

enum {
	EXIT_USAGE = 2
};

static const char usage[] =
	"usage: efa-info [--json] [CARD]\n"
	"       efa-info [--json] --status CODE\n"
	"\n"
	"Describes each EFA card, or says why it cannot be used.\n"
	"\n"
	"  -j, --json         print JSON\n"
	"  -s, --status CODE  explain the vendor_err of a completion\n"
	"  -h, --help         show this text\n"
	"  -V, --version      show the version\n";

struct options {
	const char *card;
	const char *status;
	bool json;
};

static struct options parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "status", required_argument, NULL, 's' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{},
	};
	struct options options = {};
	int option;

	while ((option = getopt_long(argc, argv, "js:hV", known, NULL)) != -1) {
		switch (option) {
		case 'j':
			options.json = true;
			break;
		case 's':
			options.status = optarg;
			break;
		case 'h':
			fputs(usage, stdout);
			exit(EXIT_SUCCESS);
		case 'V':
			puts("efa-info " VERSION);
			exit(EXIT_SUCCESS);
		default:
			exit(EXIT_USAGE);
		}
	}
	if (optind < argc && !options.status)
		options.card = argv[optind++];
	if (optind < argc)
		error(EXIT_USAGE, 0, "unexpected argument '%s'", argv[optind]);
	return options;
}

/* Logs print codes as 14, 0xe or 014, and never mean octal. */
static unsigned long parse_code(const char *text)
{
	const char *digits = text;
	unsigned long code;
	char *end;

	while (isspace((unsigned char)*digits))
		digits++;
	code = strtoul(digits, &end, strncasecmp(digits, "0x", 2) ? 10 : 16);
	while (isspace((unsigned char)*end))
		end++;
	if (!isdigit((unsigned char)*digits) || *end)
		error(EXIT_USAGE, 0,
		      "--status takes a number such as 14 or 0xe, not '%s'",
		      text);
	return code;
}

int main(int argc, char **argv)
{
	struct options options = parse_options(argc, argv);
	json_object *report = json_object_new_object();
	bool good = true;

	if (!options.status)
		good = survey(report, options.card);
	else if (!status_explain(report, parse_code(options.status)))
		error(EXIT_FAILURE, 0,
		      "%s is no known status of the card; libfabric's own codes start at 4096",
		      options.status);

	if (options.json)
		puts(json_object_to_json_string_ext(
			report, JSON_C_TO_STRING_PRETTY |
					JSON_C_TO_STRING_SPACED |
					JSON_C_TO_STRING_NOSLASHESCAPE));
	else
		report_print(report);
	json_object_put(report);
	if (fflush(stdout))
		error(EXIT_FAILURE, errno, "cannot write the report");
	return good ? EXIT_SUCCESS : EXIT_FAILURE;
}
