// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Adds to the report, and prints it as indented text. */
#include <error.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "efa-info.h"

enum {
	VALUE_COLUMN = 34
};

/* @key is NULL for an element of an array. */
static json_object *add(json_object *parent, const char *key,
			json_object *value)
{
	if (!value || (key ? json_object_object_add(parent, key, value) :
			     json_object_array_add(parent, value)))
		error(EXIT_FAILURE, ENOMEM, "cannot build the report");
	return value;
}

json_object *report_object(json_object *parent, const char *key)
{
	return add(parent, key, json_object_new_object());
}

json_object *report_array(json_object *parent, const char *key)
{
	return add(parent, key, json_object_new_array());
}

void report_number(json_object *parent, const char *key, uint64_t value)
{
	add(parent, key, json_object_new_uint64(value));
}

void report_text(json_object *parent, const char *key, const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	add(parent, key, text ? json_object_new_string(text) : NULL);
	free(text);
}

static void print_words(json_object *array)
{
	size_t count = json_object_array_length(array);

	if (!count)
		puts("none");
	for (size_t i = 0; i < count; i++)
		printf("%s%c",
		       json_object_get_string(
			       json_object_array_get_idx(array, i)),
		       i + 1 < count ? ' ' : '\n');
}

static void print_members(json_object *object, int indent)
{
	json_object_object_foreach(object, key, value) {
		if (json_object_is_type(value, json_type_object)) {
			printf("%*s%s\n", indent, "", key);
			print_members(value, indent + 2);
			continue;
		}
		printf("%*s%-*s ", indent, "", VALUE_COLUMN - indent - 1, key);
		if (json_object_is_type(value, json_type_array))
			print_words(value);
		else
			puts(json_object_get_string(value));
	}
}

static const char *text_of(json_object *object, const char *key)
{
	return json_object_get_string(json_object_object_get(object, key)) ?:
									     "-";
}

/* One line for each card, from its own part of the report. */
static void print_summary(json_object *cards)
{
#define ROW "%-14s %-10s %-12s %4s %4s %-7s %s\n"
	printf(ROW, "card", "generation", "pci_address", "numa", "Gb/s", "port",
	       "gid");
	json_object_object_foreach(cards, name, card) {
		bool has_problem = json_object_object_get(card, "problem");

		printf(ROW, name, text_of(card, "generation"),
		       text_of(card, "pci_address"), text_of(card, "numa_node"),
		       text_of(card, "rate_gbps"),
		       has_problem ? "PROBLEM" : text_of(card, "port"),
		       text_of(card, "gid"));
	}
	putchar('\n');
}

void report_print(json_object *report)
{
	json_object *cards = json_object_object_get(report, "cards");

	if (cards && json_object_object_length(cards))
		print_summary(cards);
	print_members(report, 0);
}
