// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Completion channels and the asynchronous event file.
 *
 * Each is a pipe. The program holds its read end. We hold one descriptor that
 * both reads and writes without blocking, whatever mode the program chooses,
 * so we can take events back and never meet SIGPIPE.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "kernel/call.h"
#include "os/thread.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void event_lock(void)
{
	thread_lock(&lock);
}

void event_unlock(void)
{
	pthread_mutex_unlock(&lock);
}

/*
 * Our end, or -1 once it is hung up. A program that closes every descriptor
 * takes ours too, so it is opened again from the program's. Needs the event
 * lock.
 */
static int our_end(struct uverbs_channel *channel)
{
	int fd = fd_get(&channel->our_end);
	char path[48];

	if (fd >= 0 || channel->is_hung_up ||
	    !fd_is(channel->user_fd, &channel->id))
		return fd;
	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d",
		 channel->user_fd);
	fd_keep(&channel->our_end, fd_open(path, O_RDWR | O_NONBLOCK));
	return fd_get(&channel->our_end);
}

static int open_pipe(struct uverbs_channel *channel)
{
	int ends[2], err;

	if (pipe2(ends, O_CLOEXEC))
		return errno;
	close(ends[1]);
	channel->user_fd = ends[0];
	fd_identify(channel->user_fd, &channel->id);
	if (our_end(channel) >= 0)
		return 0;
	err = errno;
	close(ends[0]);
	return err;
}

static void hang_up(struct uverbs_channel *channel)
{
	fd_drop(&channel->our_end);
	channel->is_hung_up = true;
}

static bool queue(struct uverbs_channel *channel, const void *event,
		  size_t size)
{
	return write(our_end(channel), event, size) == size;
}

int channel_open(struct uverbs_file *file, bool async,
		 struct uverbs_channel **result)
{
	struct uverbs_channel *channel = calloc(1, sizeof(*channel));
	int err = channel ? open_pipe(channel) : ENOMEM;

	if (err)
		goto free_channel;
	err = file_install(channel->user_fd, file);
	if (err)
		goto close_pipe;

	channel->async = async;
	channel->users = 1;
	event_lock();
	LIST_INSERT_HEAD(&file->channels, channel, entry);
	event_unlock();
	*result = channel;
	return 0;

close_pipe:
	close(channel->user_fd);
	fd_drop(&channel->our_end);
free_channel:
	free(channel);
	return err;
}

struct uverbs_channel *channel_find(struct uverbs_file *file, int64_t fd)
{
	struct uverbs_channel *channel;

	LIST_FOREACH(channel, &file->channels, entry)
		if (fd >= 0 && channel->user_fd == fd)
			return channel;
	return NULL;
}

void channel_put(struct uverbs_channel *channel)
{
	if (--channel->users)
		return;

	event_lock();
	LIST_REMOVE(channel, entry);
	hang_up(channel);
	event_unlock();
	free(channel);
}

void channel_fd_closed(struct uverbs_channel *channel)
{
	uverbs_fds[channel->user_fd] = NULL;
	event_lock();
	channel->user_fd = -1;
	event_unlock();
	channel_put(channel);
}

/* A channel with no writer would end the program's wait at once. */
void channel_cq_armed(void *cq_cookie)
{
	struct uverbs_cq *cq = cq_cookie;

	event_lock();
	if (cq->channel)
		our_end(cq->channel);
	event_unlock();
}

void channel_cq_event(void *cq_cookie, uint16_t cqn)
{
	struct uverbs_cq *cq = cq_cookie;
	struct ib_uverbs_comp_event_desc event = { cq->user_handle };

	event_lock();
	if (cq->channel && queue(cq->channel, &event, sizeof(event)))
		cq->events++;
	event_unlock();
}

/* The events of other CQs go round to the back, and so keep their order. */
static void withdraw_events(struct uverbs_cq *cq)
{
	struct uverbs_channel *channel = cq->channel;
	struct ib_uverbs_comp_event_desc event;
	int unread = 0;

	event_lock();
	if (cq->events)
		ioctl(our_end(channel), FIONREAD, &unread);
	for (size_t n = unread / sizeof(event); n; n--) {
		if (read(channel->our_end.fd, &event, sizeof(event)) < 0)
			break;
		if (cq->events && event.cq_handle == cq->user_handle)
			cq->events--;
		else
			queue(channel, &event, sizeof(event));
	}
	event_unlock();
}

void channel_remove_cq(struct uverbs_cq *cq)
{
	withdraw_events(cq);
	channel_put(cq->channel);
}

/* Hanging up wakes those who wait for an event that can no longer come. */
void channels_device_fatal(struct uverbs_file *file)
{
	const struct ib_uverbs_async_event_desc event = {
		.event_type = IBV_EVENT_DEVICE_FATAL,
	};
	struct uverbs_channel *channel;

	LIST_FOREACH(channel, &file->channels, entry) {
		if (channel->async)
			queue(channel, &event, sizeof(event));
		hang_up(channel);
	}
}

int call_new_channel(struct call *call, bool async)
{
	int err = channel_open(call->file, async, &call->new_channel);

	return err ? refuse(call, err,
			    "no event file can be opened; it takes two free descriptors, and /proc") :
		     0;
}

static int alloc_async_event(struct call *call)
{
	return call_new_channel(call, true);
}

static int create_comp_channel(struct call *call)
{
	struct ib_uverbs_create_comp_channel_resp resp;
	int err = call_new_channel(call, false);

	if (err)
		return err;
	resp.fd = call->new_channel->user_fd;
	call_respond(call, resp);
	return 0;
}

const struct method event_methods[] = {
	{ "ibv_open_device", alloc_async_event, UVERBS_METHOD_ASYNC_EVENT_ALLOC,
	  .object = UVERBS_OBJECT_ASYNC_EVENT,
	  .attrs = ATTRS(NEW(UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE)) },
	{ "ibv_create_comp_channel", create_comp_channel,
	  IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL,
	  .request_size = sizeof(struct ib_uverbs_create_comp_channel),
	  .response_size = sizeof(struct ib_uverbs_create_comp_channel_resp) },
	{},
};
