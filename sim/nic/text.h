/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Scanning of option text, as people type it: in any case, with spaces between
 * the parts. Each scanner moves @text on only if it matches.
 */
#ifndef NIC_TEXT_H
#define NIC_TEXT_H

#include <stdbool.h>

#include "nic/model.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

const char *text_skip_space(const char *text);
bool text_ends(const char *text);
bool text_sign(const char **text, const char *sign);
/* A whole word, in which - does for _. */
bool text_word(const char **text, const char *word);
/* Decimal, or hexadecimal after 0x. */
bool text_integer(const char **text, uint64_t *value);
/* Digits with an optional fraction and exponent, in any locale. */
bool text_decimal(const char **text, double *value);

/* Fills in @err, and returns EINVAL. */
__attribute__((format(printf, 2, 3))) int text_refuse(struct nic_error *err,
						      const char *format, ...);

#endif
