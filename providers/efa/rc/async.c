// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Asynchronous events. Only the kernel can write to its own descriptor for
 * them, so the caller gets a socket in its place, which carries both the
 * kernel's events and ours.
 */
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "qp.h"

/* libibverbs would do this after us, but only if we left async_fd alone. */
int rc_async_prepare(struct ibv_context *context)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_ASYNC_EVENT,
			       UVERBS_METHOD_ASYNC_EVENT_ALLOC, 1);
	struct ib_uverbs_attr *fd = fill_attr_out_fd(
		cmd, UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE, 0);
	int err;

	/* An older kernel has given one with the context. */
	if (context->async_fd >= 0)
		return 0;
	err = execute_ioctl(context, cmd);
	if (!err)
		context->async_fd = read_attr_fd(
			UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE, fd);
	return err;
}

int rc_async_open(struct rc_engine *engine)
{
	struct efa_context *ctx = engine->ctx;
	int ends[2], most = INT_MAX;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return errno;
	/* Room for as many unread events as the system allows */
	setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &most, sizeof(most));
	engine->for_kernel = ctx->ibv;
	ctx->for_kernel = &engine->for_kernel.context;
	ctx->ibv.context.async_fd = ends[0];
	engine->async_fd = ends[1];
	return 0;
}

/* libibverbs closes the caller's end. */
void rc_async_close(struct rc_engine *engine)
{
	if (engine->async_fd < 0)
		return;
	close(engine->async_fd);
	close(engine->for_kernel.context.async_fd);
}

static bool put(struct rc_engine *engine,
		const struct ib_uverbs_async_event_desc *event)
{
	return syscall(SYS_sendto, engine->async_fd, event, sizeof(*event),
		       MSG_DONTWAIT | MSG_NOSIGNAL, NULL, 0) > 0;
}

static bool get(struct rc_engine *engine,
		struct ib_uverbs_async_event_desc *event)
{
	return recv(engine->ctx->ibv.context.async_fd, event, sizeof(*event),
		    MSG_DONTWAIT) > 0;
}

void rc_async_raise(struct rc_engine *engine, void *element,
		    enum ibv_event_type type, uint32_t *raised)
{
	struct ib_uverbs_async_event_desc event = {
		.element = (uintptr_t)element,
		.event_type = type,
	};

	if (put(engine, &event))
		++*raised;
	else
		efa_explain(
			engine->ctx,
			"asynchronous events are being lost, as too many are unread; call ibv_get_async_event");
}

bool rc_async_forward(struct rc_engine *engine)
{
	struct ib_uverbs_async_event_desc event;

	if (read(engine->for_kernel.context.async_fd, &event, sizeof(event)) !=
	    sizeof(event))
		return false;
	rc_lock(engine);
	put(engine, &event);
	if (event.event_type == IBV_EVENT_DEVICE_FATAL)
		rc_fail_all(engine);
	rc_unlock(engine);
	return true;
}

/* Takes every unread event out, and puts the others back at the far end. */
uint32_t rc_async_withdraw(struct rc_engine *engine, const void *element)
{
	struct ib_uverbs_async_event_desc event;
	uint32_t withdrawn = 0;
	int bytes = 0;

	rc_lock(engine);
	ioctl(engine->ctx->ibv.context.async_fd, FIONREAD, &bytes);
	for (; bytes > 0 && get(engine, &event); bytes -= sizeof(event)) {
		if (event.element == (uintptr_t)element)
			withdrawn++;
		else
			put(engine, &event);
	}
	rc_unlock(engine);
	return withdrawn;
}
