// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/device_users.h"
#include "cli/lazy_libmount.h"

typedef char *probe_fn(const char *path, const char *name);

/* The first phrase that @probe gives for a path of @pattern, which it frees. */
static char *search(char *pattern, probe_fn *probe, const char *name)
{
	char *found = NULL;
	glob_t paths;

	if (!glob(pattern, GLOB_BRACE, NULL, &paths)) {
		for (size_t i = 0; !found && i < paths.gl_pathc; i++)
			found = probe(paths.gl_pathv[i], name);
	}
	globfree(&paths);
	free(pattern);
	return found;
}

bool is_node_of(const char *path, const char *name)
{
	const size_t len = strlen(name);

	if (!path || strncmp(path, "/dev/", 5) != 0 ||
	    strncmp(path + 5, name, len) != 0)
		return false;
	return !path[5 + len] ||
	       (path[5 + len] == 'p' && isdigit(path[6 + len]));
}

/* @path leads to a block device in sysfs. Gives the node of @name below it. */
static char *probe_below(const char *path, const char *name)
{
	char *real = realpath(path, NULL), *node;

	if (!real)
		return NULL;
	node = format_text("/dev/%s", basename(real));
	free(real);
	if (is_node_of(node, name))
		return node;
	free(node);
	return search(format_text("%s/slaves/*", path), probe_below, name);
}

bool rests_on(dev_t dev, const char *name)
{
	char *node = search(
		format_text("/sys/dev/block/%u:%u", major(dev), minor(dev)),
		probe_below, name);
	const bool found = node;

	free(node);
	return found;
}

/* The first line of the file @path, which it frees; "" if there is none. */
static char *first_line(char *path)
{
	FILE *file = fopen(path, "re");
	char line[PATH_MAX] = "";

	if (file) {
		if (!fgets(line, sizeof(line), file))
			line[0] = '\0';
		fclose(file);
	}
	free(path);
	line[strcspn(line, "\n")] = '\0';
	return xstrdup(line);
}

/* "process 12 (name)", for a @path under /proc/12. */
static char *process_text(const char *path)
{
	const long pid = strtol(path + strlen("/proc/"), NULL, 10);
	char *command = first_line(format_text("/proc/%ld/comm", pid));
	char *text = format_text("process %ld (%s)", pid, command);

	free(command);
	return text;
}

/* The target of the first entry on the disk in a table of mounts or swaps. */
static char *find_entry(const char *path, const char *name,
			int (*parse)(struct libmnt_table *table,
				     const char *path))
{
	struct libmnt_table *table = mnt_new_table();
	struct libmnt_iter *iter = mnt_new_iter(MNT_ITER_FORWARD);
	struct libmnt_fs *entry;
	char *found = NULL;

	parse(table, path);
	while (!found && !mnt_table_next_fs(table, iter, &entry)) {
		if (is_node_of(mnt_fs_get_srcpath(entry), name))
			found = xstrdup(mnt_fs_get_target(entry) ?: "");
	}
	mnt_free_iter(iter);
	mnt_unref_table(table);
	return found;
}

static char *probe_mounts(const char *path, const char *name)
{
	char *target = find_entry(path, name, mnt_table_parse_file);
	char *text, *process;

	if (!target)
		return NULL;
	if (isdigit(path[strlen("/proc/")])) {
		process = process_text(path);
		text = format_text("mounted on %s in the mount namespace of %s",
				   target, process);
		free(process);
	} else {
		text = format_text("mounted on %s", target);
	}
	free(target);
	return text;
}

static char *probe_swaps(const char *path, const char *name)
{
	char *target = find_entry(path, name, mnt_table_parse_swaps);

	if (!target)
		return NULL;
	free(target);
	return xstrdup("in use as swap");
}

static char *probe_holder(const char *path, const char *name)
{
	char *mapped = first_line(format_text("%s/dm/name", path));
	char *text = *mapped ? format_text("held by /dev/mapper/%s", mapped) :
			       format_text("held by /dev/%s", basename(path));

	free(mapped);
	return text;
}

static char *probe_loop(const char *path, const char *name)
{
	char *backing = first_line(format_text("%s/loop/backing_file", path));
	const bool ours = is_node_of(backing, name);

	free(backing);
	return ours ? format_text("held by /dev/%s", basename(path)) : NULL;
}

char *disk_claimant(const char *name)
{
	return probe_mounts("/proc/self/mountinfo", name) ?:
		       search(format_text("/sys/block/%s/{,%sp*/}holders/*", name, name), probe_holder, name) ?:
		       probe_swaps("/proc/swaps", name)			     ?:
		       search(xstrdup("/sys/block/loop*"), probe_loop, name) ?:
		       search(xstrdup("/proc/[0-9]*/mountinfo"), probe_mounts,
			      name);
}

static char *probe_descriptor(const char *path, const char *name)
{
	char target[PATH_MAX] = "";
	char *text, *process;

	if (readlink(path, target, sizeof(target) - 1) < 0 ||
	    !is_node_of(target, name))
		return NULL;
	process = process_text(path);
	text = format_text("open in %s", process);
	free(process);
	return text;
}

char *disk_opener(const char *name)
{
	return search(xstrdup("/proc/[0-9]*/fd/*"), probe_descriptor, name);
}
