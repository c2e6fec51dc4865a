// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Callers' arguments: structs that carry their size, and why one is refused. */
#include <stdarg.h>
#include <string.h>

#include "efa.h"

/* Remembers the line too. When there is no room left, all lines are new. */
static bool was_said(struct efa_context *ctx, const char *text)
{
	unsigned int hash = 2166136261U;

	for (; *text; text++)
		hash = (hash ^ (unsigned char)*text) * 16777619U;
	hash |= 1;
	for (unsigned int i = 0; i < EFA_SAID_SLOTS; i++) {
		unsigned int seen = efa_load(&ctx->said[i]);

		if (!seen &&
		    atomic_compare_exchange_strong(&ctx->said[i], &seen, hash))
			return false;
		if (seen == hash)
			return true;
	}
	return false;
}

static void say(struct efa_context *ctx, const char *text)
{
	__verbs_log(&ctx->ibv, VERBS_LOG_ERR, "libefa: %s: %s\n",
		    ctx->ibv.context.device->name, text);
}

void efa_explain(struct efa_context *ctx, const char *format, ...)
{
	char text[320];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (was_said(ctx, text))
		ctx->repeats++;
	else
		say(ctx, text);
}

void efa_explain_repeats(struct efa_context *ctx)
{
	unsigned long repeats = ctx->repeats;
	char text[80];

	if (!repeats)
		return;
	snprintf(text, sizeof(text), "these refusals repeated %lu more times",
		 repeats);
	say(ctx, text);
}

int efa_kernel_refused(struct efa_context *ctx, int err, const char *what)
{
	if (err)
		efa_explain(ctx, "the kernel refused to %s: %s", what,
			    strerror(err));
	return err;
}

int efa_check_call(struct ibv_context *context, uint32_t inlen, size_t least)
{
	if (!efa_owns(context))
		return EOPNOTSUPP;
	efa_store(&to_efa_context(context)->uses_efadv, true);
	if (inlen < least)
		return efa_refuse(
			to_efa_context(context), EINVAL,
			"inlen is %u, and must be at least %zu; pass sizeof() of the struct",
			inlen, least);
	return 0;
}

int efa_copy_in(struct ibv_context *context, void *ours, size_t size,
		const void *theirs, uint32_t inlen, size_t least)
{
	int err = efa_check_call(context, inlen, least);

	if (err)
		return err;
	for (size_t i = size; i < inlen; i++)
		if (((const uint8_t *)theirs)[i])
			return efa_refuse(
				to_efa_context(context), EINVAL,
				"byte %zu of a struct is set, and this libefa knows %zu; zero the struct first, or upgrade",
				i, size);
	efa_copy_out(ours, size, theirs, inlen);
	return 0;
}

void efa_copy_out(void *theirs, uint32_t inlen, const void *ours, size_t size)
{
	memset(theirs, 0, inlen);
	memcpy(theirs, ours, min_t(size_t, inlen, size));
}
