// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Opens one card, describes it, and tries to use it. */
#include <arpa/inet.h>
#include <errno.h>
#include <sys/resource.h>

#include "efa-info.h"
#include "efadv.h"
#include "release.h"

static const struct {
	uint32_t bit;
	const char *name;
} capabilities[] = {
	{ EFADV_DEVICE_ATTR_CAPS_RDMA_READ, "rdma_read" },
	{ EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE, "rdma_write" },
	{ EFADV_DEVICE_ATTR_CAPS_RNR_RETRY, "rnr_retry" },
	{ EFADV_DEVICE_ATTR_CAPS_CQ_WITH_SGID, "cq_with_sgid" },
	{ EFADV_DEVICE_ATTR_CAPS_UNSOLICITED_WRITE_RECV,
	  "unsolicited_write_recv" },
	{ EFADV_DEVICE_ATTR_CAPS_CQ_WITH_EXT_MEM_DMABUF,
	  "cq_with_ext_mem_dmabuf" },
	{ EFADV_DEVICE_ATTR_CAPS_COMP_CNTR, "comp_cntr" },
};

struct attrs {
	struct library_file provider;
	struct ibv_device_attr device;
	struct efadv_device_attr efa;
	struct ibv_port_attr port;
	union ibv_gid gid;
};

/*
 * Asks the very library that drives @context. Another libefa, such as one that
 * this program might have been linked to, would refuse.
 */
static int query_provider(struct ibv_context *context, struct attrs *attrs)
{
	struct verbs_context *verbs = verbs_get_ctx(context);
	typeof(efadv_query_device) *query;
	int err = EOPNOTSUPP;
	void *library;
	Dl_info info;

	if (!verbs || !dladdr(verbs->query_device_ex, &info))
		return err;
	library = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
	if (!library)
		return err;
	library_identify(library, &attrs->provider);
	query = dlsym(library, "efadv_query_device");
	if (query)
		err = query(context, &attrs->efa, sizeof(attrs->efa));
	dlclose(library);
	return err;
}

static int query_card(struct ibv_context *context, struct attrs *attrs)
{
	/* First, since under EFA_RC it makes the port show the card's limits.
	 */
	int err = query_provider(context, attrs);

	if (!err)
		err = ibv_query_device(context, &attrs->device);
	if (!err)
		err = ibv_query_port(context, 1, &attrs->port);
	if (!err && ibv_query_gid(context, 1, 0, &attrs->gid))
		err = errno ?: EIO;
	return err;
}

static void add_identity(json_object *card, const struct attrs *attrs)
{
	char gid[INET6_ADDRSTRLEN];
	json_object *list;

	report_text(card, "generation", "%#x", attrs->device.vendor_part_id);
	report_text(card, "provider", "%s", attrs->provider.path);
	report_text(card, "gid", "%s",
		    inet_ntop(AF_INET6, attrs->gid.raw, gid, sizeof(gid)));
	report_text(card, "port", "%s", ibv_port_state_str(attrs->port.state));

	list = report_array(card, "capabilities");
	for (size_t i = 0; i < sizeof(capabilities) / sizeof(*capabilities);
	     i++)
		if (attrs->efa.device_caps & capabilities[i].bit)
			report_text(list, NULL, "%s", capabilities[i].name);
}

static void add_limits(json_object *limits, const struct attrs *attrs)
{
	const struct ibv_device_attr *device = &attrs->device;
	const struct efadv_device_attr *efa = &attrs->efa;

	report_number(limits, "max_msg_sz", attrs->port.max_msg_sz);
	report_number(limits, "max_rdma_size", efa->max_rdma_size);
	/* A libefa from before the wider field leaves it zero. */
	report_number(limits, "max_inline_data",
		      efa->inline_buf_size_ex ?: efa->inline_buf_size);
	report_number(limits, "max_sq_wr", efa->max_sq_wr);
	report_number(limits, "max_rq_wr", efa->max_rq_wr);
	report_number(limits, "max_sq_sge", efa->max_sq_sge);
	report_number(limits, "max_rq_sge", efa->max_rq_sge);
	report_number(limits, "max_qp", device->max_qp);
	report_number(limits, "max_cq", device->max_cq);
	report_number(limits, "max_cqe", device->max_cqe);
	report_number(limits, "max_pd", device->max_pd);
	report_number(limits, "max_ah", device->max_ah);
	report_number(limits, "max_mr", device->max_mr);
	report_number(limits, "max_mr_size", device->max_mr_size);
}

static void add_counters(json_object *counters, struct ibv_device *device,
			 const char *pattern)
{
	glob_t found;

	sysfs_glob(&found, device->ibdev_path, pattern);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *name = basename(found.gl_pathv[i]);
		struct sysfs_line line = sysfs_read("", found.gl_pathv[i]);

		/* lifespan is a setting: how long the kernel caches them. */
		if (*line.text && strcmp(name, "lifespan"))
			report_number(counters, name,
				      strtoull(line.text, NULL, 10));
	}
	globfree(&found);
}

/* No program gets anywhere without registering memory. */
static int try_registration(struct ibv_context *context)
{
	struct ibv_pd *pd = ibv_alloc_pd(context);
	struct ibv_mr *mr;
	char byte = 0;
	int err;

	if (!pd)
		return errno;
	mr = ibv_reg_mr(pd, &byte, 1, IBV_ACCESS_LOCAL_WRITE);
	err = mr ? ibv_dereg_mr(mr) : errno;
	ibv_dealloc_pd(pd);
	return err;
}

static bool check_registration(json_object *card, struct ibv_context *context)
{
	int err = try_registration(context);
	struct rlimit limit;

	if (!err)
		return true;
	/* The kernel answers EPERM for a limit of zero, and else ENOMEM. */
	if ((err == ENOMEM || err == EPERM) &&
	    !getrlimit(RLIMIT_MEMLOCK, &limit) &&
	    limit.rlim_cur != RLIM_INFINITY)
		report_text(
			card, "problem",
			"cannot register one page (%s) under a locked-memory limit of %ju bytes; raise it with ulimit -l",
			strerror(err), (uintmax_t)limit.rlim_cur);
	else
		report_text(card, "problem", "cannot register one page: %s",
			    strerror(err));
	return false;
}

static bool describe_open(json_object *card, struct ibv_context *context)
{
	struct attrs attrs = {};
	json_object *counters;
	int err;

	err = query_card(context, &attrs);
	if (err) {
		report_text(card, "problem", "cannot query the card: %s",
			    strerror(err));
		return false;
	}
	add_identity(card, &attrs);
	add_limits(report_object(card, "limits"), &attrs);
	counters = report_object(card, "counters");
	add_counters(counters, context->device, "ports/1/hw_counters/*");
	add_counters(counters, context->device, "hw_counters/*");
	return check_registration(card, context);
}

bool card_describe(json_object *card, struct ibv_device *device)
{
	struct ibv_context *context = ibv_open_device(device);
	bool usable;

	if (context) {
		usable = describe_open(card, context);
		ibv_close_device(context);
		return usable;
	}
	if (errno == EACCES || errno == EPERM)
		report_text(
			card, "problem",
			"no permission to open /dev/infiniband/%s; check its mode and, in a container, the device rules",
			device->dev_name);
	else
		report_text(card, "problem", "cannot open the card: %s",
			    strerror(errno));
	return false;
}
