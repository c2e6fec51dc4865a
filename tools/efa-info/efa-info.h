/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * efa-info gathers what it learns in one JSON tree, the report, and prints
 * that as text or as JSON. The two forms therefore cannot differ.
 */
#ifndef EFA_INFO_H
#define EFA_INFO_H

#include <glob.h>
#include <stdbool.h>
#include <stdint.h>

#include <infiniband/verbs.h>
#include <json.h>

/* report.c */
json_object *report_object(json_object *parent, const char *key);
json_object *report_array(json_object *parent, const char *key);
void report_number(json_object *parent, const char *key, uint64_t value);
void report_text(json_object *parent, const char *key, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void report_print(json_object *report);

/* sysfs.c */
struct sysfs_line {
	char text[128]; /* empty if the file cannot be read */
};

struct sysfs_line sysfs_read(const char *folder, const char *file);
void sysfs_glob(glob_t *found, const char *folder, const char *pattern);
const char *sysfs_root(void);
bool sysfs_is_efa(const char *folder, const char *file);

/* card.c. Returns false, and sets "problem", if the card cannot be used. */
bool card_describe(json_object *card, struct ibv_device *device);

/* survey.c. Returns false unless some card can be used. */
bool survey(json_object *report, const char *only_card);

/* status.c. Returns false if the code is not one of the card's. */
bool status_explain(json_object *report, unsigned long code);

#endif
