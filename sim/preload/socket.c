// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * RDMA netlink. The program gets a NETLINK_USERSOCK socket, which behaves the
 * same but has no kernel at its other end. When that refuses a request, we send
 * the answer to the socket's own address. Other traffic pays nothing.
 */
#include <errno.h>
#include <linux/netlink.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "preload/preload.h"

enum {
	MAX_REQUEST = 1024
};

static int wrap_socket(int domain, int type, int protocol)
{
	if (domain == AF_NETLINK && protocol == NETLINK_RDMA &&
	    preload_handover()) {
		if (!preload_handover()->config.model.netlink) {
			errno = EPROTONOSUPPORT;
			return -1;
		}
		protocol = NETLINK_USERSOCK;
	}
	return NEXT(socket)(domain, type, protocol);
}
EXPORT(socket, wrap_socket);

static bool is_stand_in(int fd, struct sockaddr_nl *self)
{
	socklen_t size = sizeof(*self);
	int protocol;

	if (getsockname(fd, (struct sockaddr *)self, &size) ||
	    self->nl_family != AF_NETLINK)
		return false;
	size = sizeof(protocol);
	return !getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &size) &&
	       protocol == NETLINK_USERSOCK;
}

/* Returns the length of the request, or -1 if it is not for us. */
__attribute__((noinline)) static ssize_t answer(int fd, const struct iovec *iov,
						size_t count)
{
	_Alignas(struct nlmsghdr) char reply[UVERBS_NETLINK_REPLY_SIZE];
	struct sockaddr_nl self = {};
	char request[MAX_REQUEST];
	size_t length = 0, size;

	if (!is_stand_in(fd, &self) || !preload_host())
		return -1;
	for (size_t i = 0; i < count; i++) {
		if (iov[i].iov_len > sizeof(request) - length)
			return -1;
		memcpy(request + length, iov[i].iov_base, iov[i].iov_len);
		length += iov[i].iov_len;
	}

	size = uverbs_netlink(preload_host(), self.nl_pid, request, length,
			      reply);
	self.nl_groups = 0;
	if (!size || NEXT(sendto)(fd, reply, size, MSG_DONTWAIT,
				  (struct sockaddr *)&self, sizeof(self)) < 0)
		return -1;
	return (ssize_t)length;
}

static ssize_t answer_refused(int fd, const struct iovec *iov, size_t count,
			      int saved_errno)
{
	ssize_t sent = answer(fd, iov, count);

	errno = sent < 0 ? ECONNREFUSED : saved_errno;
	return sent;
}

static ssize_t wrap_sendmsg(int fd, const struct msghdr *message, int flags)
{
	int saved = errno;
	ssize_t sent = NEXT(sendmsg)(fd, message, flags);

	if (sent >= 0 || errno != ECONNREFUSED)
		return sent;
	return answer_refused(fd, message->msg_iov, message->msg_iovlen, saved);
}
EXPORT(sendmsg, wrap_sendmsg);

static ssize_t wrap_sendto(int fd, const void *bytes, size_t length, int flags,
			   const struct sockaddr *to, socklen_t to_size)
{
	const struct iovec iov = { (void *)bytes, length };
	int saved = errno;
	ssize_t sent = NEXT(sendto)(fd, bytes, length, flags, to, to_size);

	if (sent >= 0 || errno != ECONNREFUSED)
		return sent;
	return answer_refused(fd, &iov, 1, saved);
}
EXPORT(sendto, wrap_sendto);

static ssize_t wrap_send(int fd, const void *bytes, size_t length, int flags)
{
	return wrap_sendto(fd, bytes, length, flags, NULL, 0);
}
EXPORT(send, wrap_send);
