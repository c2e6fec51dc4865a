/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* cmocka, and what the tests of the simulator's insides share. */
#ifndef SIM_UNIT_H
#define SIM_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "nic/text.h"

static inline void assert_has(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("'%s' lacks '%s'", text, part);
}

#endif
