// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Hosts on a fabric: its name, its limits, and what is left when they go. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fabric/layout.h"
#include "nic/nic.h"
#include "os/clock.h"
#include "sim/unit.h"

static const struct nic_callbacks no_callbacks;
static struct nic_error err;

static struct nic_config config_for(const char *name)
{
	struct nic_config config;

	nic_config_init(&config);
	snprintf(config.fabric, sizeof(config.fabric), "%s%d", name, getpid());
	return config;
}

static struct nic_host *start(struct nic_config *config)
{
	struct nic_host *host = nic_host_start(config, &err);

	if (!host)
		fail_msg("%s", err.text);
	return host;
}

static void path_of(struct nic_config config, char path[PATH_MAX])
{
	struct nic_host *host = start(&config);

	snprintf(path, PATH_MAX, "%s", nic_host_fabric(host)->path);
	nic_host_close(host);
	assert_int_equal(access(path, F_OK), -1);
}

static void names_stay_in_their_folder(void **state)
{
	static const char *const names[] = {
		"../",
		"a/b",
		"a%2fb",
		"a b",
		"a\nb",
		"A/B",
		"*",
		"\xc3\xa9",
		"/////////////////////////////////////////////////////////",
	};
	struct nic_host *hosts[ARRAY_SIZE(names)];
	uint8_t gid[16];
	struct stat st;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct nic_config config = config_for(names[i]);
		const char *path;

		hosts[i] = start(&config);
		path = nic_host_fabric(hosts[i])->path;
		assert_memory_equal(path, "/dev/shm/efasim-", 16);
		assert_null(strpbrk(path + 16, "/ \n"));
		assert_int_equal(lstat(path, &st), 0);
		assert_int_equal(st.st_mode, S_IFREG | 0600);
		/* No two of these names are one fabric. */
		assert_int_equal(config.id.index, 0);
		nic_host_gid(hosts[i], 0, gid);
		assert_int_equal(
			fabric_gid_kind(nic_host_fabric(hosts[i]), gid),
			FABRIC_GID_HERE);
	}
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		nic_host_close(hosts[i]);
}

static void refuses_and_keeps(struct nic_config *config, const char *path)
{
	assert_null(nic_host_start(config, &err));
	assert_has(err.text, path);
	assert_int_equal(remove(path), 0);
}

static void only_a_private_file_will_do(void **state)
{
	struct nic_config config = config_for("planted");
	char path[PATH_MAX], other[] = "/dev/shm/other-XXXXXX";
	int fd = mkstemp(other);

	path_of(config, path);
	assert_int_equal(symlink(other, path), 0);
	refuses_and_keeps(&config, path);
	assert_int_equal(link(other, path), 0);
	refuses_and_keeps(&config, path);
	assert_int_equal(mkfifo(path, 0600), 0);
	refuses_and_keeps(&config, path);
	assert_int_equal(mkdir(path, 0700), 0);
	refuses_and_keeps(&config, path);
	assert_int_equal(fchmod(fd, 0640), 0);
	assert_int_equal(rename(other, path), 0);
	refuses_and_keeps(&config, path);
	assert_int_equal(lseek(fd, 0, SEEK_END), 0);
	close(fd);
}

static void kill_a_host(struct nic_config *config)
{
	pid_t pid = fork();
	int status;

	if (!pid)
		_exit(nic_host_start(config, &err) && raise(SIGKILL));
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, SIGKILL);
}

static void any_host_clears_what_the_killed_left(void **state)
{
	struct nic_config dead = config_for("dead"), live = config_for("live");
	struct nic_config next = config_for("next");
	struct nic_host *host = start(&live);
	char path[PATH_MAX];

	path_of(dead, path);
	kill_a_host(&dead);
	nic_host_close(start(&next));
	assert_int_equal(access(path, F_OK), -1);
	assert_int_equal(access(nic_host_fabric(host)->path, F_OK), 0);
	nic_host_close(host);
}

static void another_version_matters_only_while_it_runs(void **state)
{
	struct nic_config config = config_for("version");
	struct nic_host *host = start(&config);
	char path[PATH_MAX];
	int fd;

	nic_host_fabric(host)->shared->magic++;
	assert_null(nic_host_start(&config, &err));
	assert_has(err.text, "another version");
	nic_host_close(host);

	path_of(config, path);
	fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
	assert_int_equal(write(fd, "old", 3), 3);
	close(fd);
	nic_host_close(start(&config));
}

static void an_orphan_cannot_join_a_later_fabric(void **state)
{
	struct nic_config old = config_for("later"), new = old;
	struct nic_host *host;

	nic_host_close(start(&old));
	host = start(&new);
	assert_null(nic_host_open(&old, &err));
	assert_has(err.text, "has ended");
	nic_host_close(host);
}

static void an_orphan_leaves_its_successor_alone(void **state)
{
	struct nic_config old = config_for("orphan"), new = old, third = old;
	struct nic_host *keeper = start(&third), *host = start(&old);
	struct nic_host *orphan = nic_host_open(&old, &err);
	struct nic *nic = nic_open(orphan, 0, &no_callbacks);
	struct nic_faults faults;
	uint8_t gid[16];

	nic_host_close(host);
	host = start(&new);
	assert_int_equal(new.id.index, old.id.index);
	assert_true(nic_is_unplugged(nic));

	nic_faults_init(&faults);
	faults.partition_from = 0;
	nic_set_faults(nic, &faults);
	nic_host_count(orphan, 0, NIC_STAT_cmds_err, 1);
	nic_misuse(nic, "by an orphan");
	nic_host_gid(host, 0, gid);
	assert_int_equal(fabric_reach(nic_host_fabric(host), gid, clock_now()),
			 FABRIC_REACHABLE);
	assert_int_equal(nic_host_counter(host, 0, NIC_STAT_cmds_err), 0);
	assert_int_equal(nic_host_counter(host, 0, NIC_STAT_misuse), 0);

	nic_close(nic);
	nic_host_close(orphan);
	nic_host_close(host);
	nic_host_close(keeper);
}

/* Leaves the last slot free, as if living threads had all the others. */
static void crowd_out(tenant_t *tenants, size_t count)
{
	for (size_t i = 0; i < count - 1; i++)
		if (!tenants[i])
			tenants[i] = 1ULL << 32 | 1;
}

static void the_last_host_fits_and_the_next_is_refused(void **state)
{
	struct nic_config config = config_for("hosts");
	struct nic_host *first = start(&config), *last;
	uint8_t gid[16];

	crowd_out(nic_host_fabric(first)->shared->host_tenants,
		  FABRIC_MAX_HOSTS);
	config.devices = FABRIC_MAX_DEVICES;
	last = start(&config);
	nic_host_gid(last, FABRIC_MAX_DEVICES - 1, gid);
	assert_ptr_equal(
		fabric_find_card(nic_host_fabric(first), gid),
		&nic_host_fabric(first)->shared->cards[FABRIC_MAX_HOSTS - 1]
						      [FABRIC_MAX_DEVICES - 1]);
	assert_null(nic_host_start(&config, &err));
	assert_has(err.text, "already has 1024 hosts");

	nic_host_close(last);
	nic_host_close(start(&config));
	config.devices++;
	assert_null(nic_host_start(&config, &err));
	assert_has(err.text, "1 to 32 cards");
	nic_host_close(first);
}

static void the_last_port_works_and_the_next_is_refused(void **state)
{
	struct nic_config config = config_for("ports");
	struct nic_host *host = start(&config);
	struct port_event event = {};
	struct port *last;

	crowd_out(nic_host_fabric(host)->shared->port_tenants,
		  FABRIC_MAX_PORTS);
	assert_non_null(last = port_open(nic_host_fabric(host)));
	assert_true(port_connect(last, port_id(last)));
	parcel_send(last, parcel_get(last, 0), FABRIC_MAX_PORTS - 1,
		    &(struct packet){});
	assert_true(port_collect(last) && port_next(last, &event));
	assert_int_equal(event.delivery.peer, FABRIC_MAX_PORTS - 1);
	assert_null(port_open(nic_host_fabric(host)));
	assert_int_equal(errno, EUSERS);
	port_close(last);
	nic_host_close(host);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_stay_in_their_folder),
		cmocka_unit_test(only_a_private_file_will_do),
		cmocka_unit_test(any_host_clears_what_the_killed_left),
		cmocka_unit_test(another_version_matters_only_while_it_runs),
		cmocka_unit_test(an_orphan_cannot_join_a_later_fabric),
		cmocka_unit_test(an_orphan_leaves_its_successor_alone),
		cmocka_unit_test(the_last_host_fits_and_the_next_is_refused),
		cmocka_unit_test(the_last_port_works_and_the_next_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
