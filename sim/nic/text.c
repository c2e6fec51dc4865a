// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Scanning of option text. */
#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nic/text.h"

enum {
	MAX_DIGITS = 40
};

const char *text_skip_space(const char *text)
{
	return text + strspn(text, " \t\r\n");
}

bool text_ends(const char *text)
{
	return !*text_skip_space(text);
}

bool text_sign(const char **text, const char *sign)
{
	const char *at = text_skip_space(*text);

	if (strncmp(at, sign, strlen(sign)) != 0)
		return false;
	*text = at + strlen(sign);
	return true;
}

bool text_word(const char **text, const char *word)
{
	const char *at = text_skip_space(*text);

	for (; *word; word++, at++)
		if (tolower((unsigned char)(*at == '-' ? '_' : *at)) !=
		    tolower((unsigned char)*word))
			return false;
	if (isalnum((unsigned char)*at) || *at == '_' || *at == '-')
		return false;
	*text = at;
	return true;
}

bool text_integer(const char **text, uint64_t *value)
{
	const char *at = text_skip_space(*text);
	char *end;

	if (!isdigit((unsigned char)*at))
		return false;
	errno = 0;
	*value = strtoull(at, &end, strncasecmp(at, "0x", 2) ? 10 : 16);
	if (errno)
		return false;
	*text = end;
	return true;
}

/* Not strtod(), which would take the first dot of "1..2" for its own. */
bool text_decimal(const char **text, double *value)
{
	const char *start = text_skip_space(*text), *at = start;
	double digits = 0, scale = 1;
	long power = 0;

	for (; isdigit((unsigned char)*at); at++)
		digits = digits * 10 + (*at - '0');
	if (*at == '.' && isdigit((unsigned char)at[1]))
		for (at++; isdigit((unsigned char)*at); at++, power--)
			digits = digits * 10 + (*at - '0');
	if (at == start || at - start > MAX_DIGITS)
		return false;
	if ((*at == 'e' || *at == 'E') &&
	    isdigit((unsigned char)at[at[1] == '-' || at[1] == '+' ? 2 : 1])) {
		char *end;
		long exponent = strtol(at + 1, &end, 10);

		if (exponent < -MAX_DIGITS || exponent > MAX_DIGITS)
			return false;
		power += exponent;
		at = end;
	}
	/* One rounding, so that 0.03, 3e-2 and 3% are the same number. */
	for (long i = labs(power); i; i--)
		scale *= 10;
	*value = power < 0 ? digits / scale : digits * scale;
	*text = at;
	return true;
}

int text_refuse(struct nic_error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);
	return EINVAL;
}
