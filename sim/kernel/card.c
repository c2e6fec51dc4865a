// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * This process's share of each card, which lasts while a file is open on it,
 * and the settings that outlive it.
 */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "kernel/identity.h"
#include "kernel/objects.h"
#include "os/guard.h"
#include "os/thread.h"

struct card {
	LIST_ENTRY(card) entry;
	struct nic *_Atomic nic; /* also read without the lock */
	unsigned int files;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local volatile bool locked_by_me;
static int cancel_state;

struct uverbs_file_list uverbs_files;
static struct card cards[FABRIC_MAX_DEVICES];
static LIST_HEAD(, card) open_cards;

static struct {
	struct nic_host *host;
	const struct uverbs_observer *observer;
	bool stopped;
	bool own_faults; /* or else the host's */
	struct nic_faults faults;
	uint64_t commands;
	efasim_tap_fn *tap;
	void *tap_arg;
} process;

/* Inside the real kernel too, a thread is not cancelled and runs no handler. */
void uverbs_lock(void)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	guard_enter();
	locked_by_me = true;
	thread_lock(&lock);
	cancel_state = state;
}

void uverbs_unlock(void)
{
	int state = cancel_state;

	pthread_mutex_unlock(&lock);
	locked_by_me = false;
	pthread_setcancelstate(state, NULL);
	guard_leave();
}

bool uverbs_is_locked_by_me(void)
{
	return locked_by_me;
}

void uverbs_init(struct nic_host *host, const struct uverbs_observer *observer)
{
	uverbs_lock();
	process.host = host;
	process.observer = observer;
	if (!process.own_faults)
		process.faults = nic_host_config(host)->faults;
	uverbs_unlock();
}

struct nic *uverbs_nic(uint32_t device)
{
	return cards[device].nic;
}

static void card_unplugged(void *cookie)
{
	uint32_t device = (struct card *)cookie - cards;
	struct uverbs_file *file;

	event_lock();
	LIST_FOREACH(file, &uverbs_files, entry)
		if (file->device == device)
			channels_device_fatal(file);
	event_unlock();
}

static int card_open(struct card *card)
{
	const struct nic_callbacks callbacks = {
		.cq_event = channel_cq_event,
		.cq_armed = channel_cq_armed,
		.unplugged = card_unplugged,
		.cookie = card,
	};

	card->nic = nic_open(process.host, card - cards, &callbacks);
	if (!card->nic)
		return errno;

	memory_begin();
	LIST_INSERT_HEAD(&open_cards, card, entry);
	nic_set_stopped(card->nic, process.stopped);
	nic_set_tap(card->nic, process.tap, process.tap_arg);
	if (process.own_faults)
		nic_set_faults(card->nic, &process.faults);
	return 0;
}

int card_attach(struct uverbs_file *file, uint32_t device)
{
	const struct nic_config *config = nic_host_config(process.host);
	int err;

	if (device >= config->devices)
		return ENXIO;
	err = cards[device].nic ? 0 : card_open(&cards[device]);
	if (err)
		return err;

	cards[device].files++;
	file->device = device;
	file->host = process.host;
	file->model = &config->model;
	file->nic = cards[device].nic;
	file->observer = process.observer;
	file->shows_objects = process.observer && !process.stopped;
	event_lock();
	LIST_INSERT_HEAD(&uverbs_files, file, entry);
	event_unlock();
	return 0;
}

void card_detach(struct uverbs_file *file)
{
	struct card *card = &cards[file->device];

	event_lock();
	LIST_REMOVE(file, entry);
	event_unlock();
	if (--card->files)
		return;
	LIST_REMOVE(card, entry);
	nic_close(atomic_exchange(&card->nic, NULL));
	if (LIST_EMPTY(&open_cards))
		memory_end();
}

int card_command_fault(void)
{
	if (++process.commands != process.faults.command_nth)
		return 0;
	return process.faults.command_errno;
}

/* What follows "CARD: " in @line, or NULL. */
static const char *text_about(const struct card *card, const char *line)
{
	char name[UVERBS_NAME_SIZE], tag[sizeof(name) + 2];
	const char *found;

	uverbs_name(nic_host_config(process.host), card - cards, name);
	snprintf(tag, sizeof(tag), "%s: ", name);
	found = strstr(line, tag);
	return found ? found + strlen(tag) : NULL;
}

void uverbs_explain(const char *line)
{
	struct card *card;
	const char *text = NULL;

	uverbs_lock();
	LIST_FOREACH(card, &open_cards, entry) {
		text = text_about(card, line);
		if (text) {
			nic_explain(card->nic, "provider: %s", text);
			break;
		}
	}
	uverbs_unlock();
	if (!text)
		dprintf(STDERR_FILENO, "efasim: %s\n", line);
}

/* The list of files is all that the child walks, and this keeps it whole. */
void uverbs_before_fork(void)
{
	event_lock();
}

void uverbs_forked_parent(void)
{
	event_unlock();
}

/*
 * Inherited files stay in the table, where the hooks find the provider, and on
 * a list, lest the program's leak checker blame the program for them.
 */
void uverbs_forked_child(void)
{
	static struct uverbs_file_list inherited;
	struct uverbs_file *file;

	pthread_mutex_init(&lock, NULL);
	event_unlock();
	memory_after_fork();
	while ((file = LIST_FIRST(&uverbs_files))) {
		LIST_REMOVE(file, entry);
		LIST_INSERT_HEAD(&inherited, file, entry);
		file->inherited = true;
	}
	LIST_INIT(&open_cards);
	memset(cards, 0, sizeof(cards));
	process.commands = 0;
}

void uverbs_at_exit(void)
{
	struct card *card;
	struct uverbs_file *file;

	/* A handler that we could not hold back may call exit() in here. */
	if (guard_is_entered())
		return;

	uverbs_lock();
	LIST_FOREACH(file, &uverbs_files, entry)
		objects_report(file, "exit");
	LIST_FOREACH(card, &open_cards, entry)
		nic_take_leave(card->nic);
	uverbs_unlock();
}

void uverbs_set_stopped(bool stopped)
{
	struct card *card;

	uverbs_lock();
	process.stopped = stopped;
	LIST_FOREACH(card, &open_cards, entry)
		nic_set_stopped(card->nic, stopped);
	uverbs_unlock();
}

void uverbs_step(bool saw_every_doorbell)
{
	struct card *card;
	bool progress;

	uverbs_lock();
	do {
		progress = false;
		LIST_FOREACH(card, &open_cards, entry)
			progress |= nic_step(card->nic, saw_every_doorbell);
	} while (progress);
	uverbs_unlock();
}

void uverbs_set_faults(const struct nic_faults *faults)
{
	struct card *card;

	uverbs_lock();
	process.faults = *faults;
	process.own_faults = true;
	process.commands = 0;
	LIST_FOREACH(card, &open_cards, entry)
		nic_set_faults(card->nic, faults);
	uverbs_unlock();
}

void uverbs_set_tap(efasim_tap_fn *fn, void *arg)
{
	struct card *card;

	uverbs_lock();
	process.tap = fn;
	process.tap_arg = arg;
	LIST_FOREACH(card, &open_cards, entry)
		nic_set_tap(card->nic, fn, arg);
	uverbs_unlock();
}
