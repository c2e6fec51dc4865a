// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Finds the libraries of a run, and has the command load them. A provider is
 * preloaded because nothing else beats the DT_RPATH of a program that links
 * one.
 */
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/launcher.h"

#define PRELOAD "efasim/libefasim_preload.so"
/* What we added to LD_PRELOAD, for an efasim inside this one to take out. */
#define ADDED_VARIABLE "EFASIM_PRELOADED"
#define LOG_FILE "VERBS_LOG_FILE"
#define LOG_LEVEL "VERBS_LOG_LEVEL"
#define LOG_WARNINGS "2"

static bool find_in(char found[PATH_MAX], const char *dir, const char *name)
{
	char path[2 * PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", dir, name);
	return realpath(path, found);
}

static bool is_stock(const char *path)
{
	char stock[PATH_MAX];

	return realpath(EFASIM_STOCK, stock) && !strcmp(path, stock);
}

/* A build keeps its libraries in ../lib, and an installation where it says. */
static void find_preload(char preload[PATH_MAX], char libdir[PATH_MAX])
{
	static const char *const places[] = { "../lib", EFASIM_BIN_TO_LIB };
	char self[PATH_MAX];
	const char *bindir;

	if (!realpath("/proc/self/exe", self))
		die("cannot find this program: /proc/self/exe: %m");
	bindir = dirname(self);
	for (size_t i = 0; i < sizeof(places) / sizeof(places[0]); i++)
		if (find_in(libdir, bindir, places[i]) &&
		    find_in(preload, libdir, PRELOAD))
			return;
	die("%s/" EFASIM_BIN_TO_LIB "/" PRELOAD " is missing", bindir);
}

void libraries_find(struct libraries *libraries, const char *provider)
{
	char *found = libraries->provider;
	char libdir[PATH_MAX];
	struct stat st;

	find_preload(libraries->preload, libdir);
	libraries->ibverbs = EFASIM_IBVERBS;

	if (!strcasecmp(provider, "ours")) {
		/* A package puts ours in a folder of its own, beside stock. */
		if (!find_in(found, libdir, "libefa/libefa.so.1") &&
		    (!find_in(found, libdir, "libefa.so.1") || is_stock(found)))
			die("our libefa.so.1 is not in %s; build or install it, "
			    "or use --provider stock",
			    libdir);
	} else if (!strcasecmp(provider, "stock")) {
		if (!realpath(EFASIM_STOCK, found))
			die("the stock provider is not installed: " EFASIM_STOCK
			    ": %m");
	} else if (strchr(provider, '/')) {
		if (!realpath(provider, found) || stat(found, &st))
			die("--provider: %s: %m", provider);
		if (!S_ISREG(st.st_mode))
			die("--provider: %s is not a library", provider);
		/* The loader would pass over it, and take the stock one. */
		if (!library_is_named(found, "libefa.so.1"))
			die("--provider: %s is not a libefa.so.1 for this machine",
			    provider);
		libraries->ibverbs = "";
	} else {
		die("--provider takes ours, stock or the path of a libefa, not "
		    "'%s'",
		    provider);
	}
}

/* Sets @name to @first and @second, with a colon if there are both. */
static void set_joined(const char *name, const char *first, const char *second)
{
	char *value;

	first = first ?: "";
	second = second ?: "";
	if (asprintf(&value, "%s%s%s", first, *first && *second ? ":" : "",
		     second) < 0 ||
	    setenv(name, value, 1))
		die("cannot set %s: %m", name);
	free(value);
}

static void forget_outer_host(void)
{
	const char *added = getenv(ADDED_VARIABLE);
	const char *list = getenv("LD_PRELOAD");
	const char *at = added && list ? strstr(list, added) : NULL;
	char *before;

	if (at) {
		before = strndup(list, at - list - (at > list));
		at += strlen(added);
		set_joined("LD_PRELOAD", before, at + (*at != '\0'));
		free(before);
	}
	unsetenv(ADDED_VARIABLE);
}

/*
 * LD_PRELOAD cannot quote, so an awkward path goes through a link. That is a
 * link to its folder, which keeps $ORIGIN true.
 */
static void add_library(const char *path, const char *folder, const char *link)
{
	char dir[PATH_MAX], linked[PATH_MAX];

	if (!*path)
		return;
	if (strpbrk(path, " :$")) {
		snprintf(linked, sizeof(linked), "%s/%s%s", folder, link,
			 strrchr(path, '/'));
		snprintf(dir, sizeof(dir), "%s", path);
		folder_link(link, dirname(dir));
		path = linked;
	}
	set_joined(ADDED_VARIABLE, getenv(ADDED_VARIABLE), path);
}

static void set_to_file(const char *name, const char *folder, const char *file)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", folder, file);
	set_joined(name, path, NULL);
}

/* A release build of libibverbs logs only when it is given a file as well. */
static void set_log(const char *folder, bool quiet)
{
	const char *outer = getenv(HANDOVER_VARIABLE);
	const char *file = getenv(LOG_FILE);

	if (file && !(outer && !strncmp(file, outer, strlen(outer))))
		return;
	if (quiet) {
		unsetenv(LOG_FILE);
		return;
	}
	set_to_file(LOG_FILE, folder, HANDOVER_LOG);
	if (!getenv(LOG_LEVEL))
		set_joined(LOG_LEVEL, LOG_WARNINGS, NULL);
}

void environment_set(const struct libraries *libraries, const char *folder,
		     bool quiet)
{
	set_log(folder, quiet);

	forget_outer_host();
	add_library(EFASIM_SANITIZER, folder, "sanitizer");
	add_library(libraries->preload, folder, "preload");
	/*
	 * A provider fits one libibverbs, so a program must not bring its own.
	 */
	add_library(libraries->ibverbs, folder, "ibverbs");
	add_library(libraries->provider, folder, "provider");
	/*
	 * The user's come first, but for libfabric, whose calls we have to see.
	 */
	if (strstr(getenv("LD_PRELOAD") ?: "", "libfabric"))
		set_joined("LD_PRELOAD", getenv(ADDED_VARIABLE),
			   getenv("LD_PRELOAD"));
	else
		set_joined("LD_PRELOAD", getenv("LD_PRELOAD"),
			   getenv(ADDED_VARIABLE));

	/* AddressSanitizer would refuse to start behind any preload. */
	set_joined("ASAN_OPTIONS", "verify_asan_link_order=0",
		   getenv("ASAN_OPTIONS"));

	set_to_file("SYSFS_PATH", folder, "sys");
	set_joined(HANDOVER_VARIABLE, folder, NULL);
}
