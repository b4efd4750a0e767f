// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <glob.h>
#include <linux/fs.h> /* before libmount.h, which fills in what is missing */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/device.h"
#include "cli/device_users.h"
#include "cli/freeze.h"
#include "cli/image.h"
#include "cli/lazy_libmount.h"
#include "control/paths.h"
#include "image/spec.h"

struct mounted {
	dev_t dev;
	int fd; /* of a mount point, or a negative errno */
	bool frozen;
	char *target;
};

struct survey {
	json_object *disks; /* their names, such as "urbd0" */
	struct mounted *items;
	size_t count;
};

struct verdict {
	int err;
	struct error error;
};

static void add_named(const struct spec *spec, json_object *rows,
		      json_object *disks)
{
	json_object *row;

	json_for_each(row, rows) {
		if (!strcmp(json_get_string(row, "pool"), spec->pool) &&
		    !strcmp(json_get_string(row, "namespace"),
			    spec->namespace) &&
		    !strcmp(json_get_string(row, "name"), spec->image))
			json_append_string(disks, basename(json_get_string(
							  row, "device")));
	}
}

/* An nbd device keeps the name that it was mapped by, so ask the daemon. */
static int add_watching(struct spec *spec, json_object *disks,
			struct error *error)
{
	json_object *image, *watcher;
	char *text;
	int err;

	*spec->snap = '\0';
	text = spec_text(spec);
	err = image_fetch(text, &image, error);
	free(text);
	if (err)
		return err == -ENOENT ? 0 : err;
	json_for_each(watcher, json_get(image, "watchers")) {
		const char *address = json_get_string(watcher, "address");

		if (has_prefix(address, "/dev/"))
			json_append_string(disks, basename(address));
	}
	json_object_put(image);
	return 0;
}

static int find_disks(json_object *specs, json_object *disks,
		      struct error *error)
{
	json_object *rows = json_object_new_array(), *item;
	int err = device_rows(NULL, rows, error);
	struct spec spec;

	json_for_each(item, json_item(rows, 0) ? specs : NULL) {
		err = err   ?:
			      spec_parse(json_object_get_string(item), NULL,
					 &spec, error);
		if (!err && is_ceph_spec(spec.pool))
			add_named(&spec, rows, disks);
		else if (!err)
			err = add_watching(&spec, disks, error);
	}
	json_object_put(rows);
	return err;
}

/* Btrfs gives its mounts numbers that belong to no device. */
static dev_t device_of(struct libmnt_fs *entry)
{
	const char *source = mnt_fs_get_srcpath(entry) ?: "";
	struct stat st;

	if (!major(mnt_fs_get_devno(entry)) &&
	    !strncmp(source, "/dev/", strlen("/dev/")) && !stat(source, &st) &&
	    S_ISBLK(st.st_mode))
		return st.st_rdev;
	return mnt_fs_get_devno(entry);
}

static bool is_writable_on_disk(const struct survey *survey,
				struct libmnt_fs *entry)
{
	json_object *disk;

	if (!strncmp(mnt_fs_get_fs_options(entry) ?: "", "ro", 2))
		return false;
	json_for_each(disk, survey->disks) {
		if (rests_on(device_of(entry), json_object_get_string(disk)))
			return true;
	}
	return false;
}

/* Gives -EBUSY if another filesystem has been mounted over it. */
static int open_mount(const char *process, struct libmnt_fs *entry)
{
	char *path =
		format_text("%s/root%s", process, mnt_fs_get_target(entry));
	const int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC),
		  err = -errno;
	struct statx st;

	free(path);
	if (fd < 0)
		return err;
	if (!statx(fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &st) &&
	    st.stx_mnt_id == (u64)mnt_fs_get_id(entry))
		return fd;
	close(fd);
	return -EBUSY;
}

/* A filesystem may be mounted many times: one mount that opens will do. */
static void note_mount(struct survey *survey, const char *process,
		       struct libmnt_fs *entry)
{
	const dev_t dev = mnt_fs_get_devno(entry);
	size_t i = 0;

	while (i < survey->count && survey->items[i].dev != dev)
		i++;
	if (i == survey->count) {
		survey->items = xreallocarray(survey->items, ++survey->count,
					      sizeof(*survey->items));
		survey->items[i] = (struct mounted){
			.dev = dev,
			.fd = -1,
			.target = xstrdup(mnt_fs_get_target(entry))
		};
	}
	if (survey->items[i].fd < 0)
		survey->items[i].fd = open_mount(process, entry);
}

static void note_mounts(struct survey *survey, const char *process)
{
	struct libmnt_table *table = mnt_new_table();
	struct libmnt_iter *iter = mnt_new_iter(MNT_ITER_FORWARD);
	char *path = format_text("%s/mountinfo", process);
	struct libmnt_fs *entry;

	mnt_table_parse_file(table, path);
	while (!mnt_table_next_fs(table, iter, &entry)) {
		if (is_writable_on_disk(survey, entry))
			note_mount(survey, process, entry);
	}
	free(path);
	mnt_free_iter(iter);
	mnt_unref_table(table);
}

static bool first_of_namespace(json_object *seen, const char *process)
{
	char *path = format_text("%s/ns/mnt", process), name[64] = "";
	const bool first = readlink(path, name, sizeof(name) - 1) > 0 &&
			   !json_get(seen, name);

	json_set_bool(seen, name, true);
	free(path);
	return first;
}

static void find_mounts(struct survey *survey)
{
	json_object *seen = json_object_new_object();
	glob_t processes;

	if (!glob("/proc/{self,[0-9]*}", GLOB_BRACE, NULL, &processes)) {
		for (size_t i = 0; i < processes.gl_pathc; i++) {
			if (first_of_namespace(seen, processes.gl_pathv[i]))
				note_mounts(survey, processes.gl_pathv[i]);
		}
	}
	globfree(&processes);
	json_object_put(seen);
}

/* What someone else has frozen, or what cannot be, is left as it is. */
static int freeze_one(struct mounted *mounted, struct error *error)
{
	int err = mounted->fd;

	if (mounted->fd >= 0) {
		mounted->frozen = !ioctl(mounted->fd, FIFREEZE, 0);
		if (mounted->frozen || errno == EBUSY || errno == EOPNOTSUPP)
			return 0;
		err = -errno;
	}
	return fail(
		error, err,
		"cannot freeze the filesystem on %s: %s; with --skip-quiesce the snapshot is as after a power cut",
		mounted->target, strerror(-err));
}

static __attribute__((noreturn)) void keep(struct survey *survey, int fd)
{
	struct pollfd caller = { .fd = fd, .events = POLLIN };
	struct verdict verdict = { 0 };
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	setsid();
	for (size_t i = 0; i < survey->count && !verdict.err; i++)
		verdict.err = freeze_one(&survey->items[i], &verdict.error);
	/* A second message warns of the thaw, and so must come before it. */
	if (write(fd, &verdict, sizeof(verdict)) > 0 &&
	    poll(&caller, 1, FREEZE_SECONDS * 1000) <= 0)
		send(fd, "", 1, 0);
	for (size_t i = survey->count; i--;) {
		if (survey->items[i].frozen)
			ioctl(survey->items[i].fd, FITHAW, 0);
	}
	_exit(0);
}

static int start_keeper(struct freeze *freeze, struct survey *survey,
			struct error *error)
{
	struct verdict verdict;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return fail(error, -errno, "cannot freeze: %s",
			    strerror(errno));
	freeze->keeper = fork();
	if (!freeze->keeper) {
		close(ends[0]);
		keep(survey, ends[1]);
	}
	close(ends[1]);
	freeze->fd = ends[0];
	if (read(freeze->fd, &verdict, sizeof(verdict)) != sizeof(verdict))
		return fail(error, -ECHILD,
			    "cannot run the process that freezes filesystems");
	*error = verdict.error;
	return verdict.err;
}

static int by_device(const void *one, const void *other)
{
	const struct mounted *a = one, *b = other;

	return (a->dev > b->dev) - (a->dev < b->dev);
}

/* Locks a byte of @fd for each filesystem, in an order that all agree on. */
static bool await_turn(struct survey *survey, int fd)
{
	qsort(survey->items, survey->count, sizeof(*survey->items), by_device);
	for (size_t i = 0; i < survey->count; i++) {
		struct flock lock = { .l_type = F_WRLCK,
				      .l_start = (off_t)survey->items[i].dev,
				      .l_len = 1 };

		if (fcntl(fd, F_OFD_SETLKW, &lock))
			return false;
	}
	return true;
}

/* Another keeper's freeze may end too early. Ours inherits the locks. */
static int keep_in_turn(struct freeze *freeze, struct survey *survey,
			struct error *error)
{
	char *run_dir = run_dir_path();
	char *path = format_text("%s/%s", run_dir, FREEZE_LOCKS);
	const int fd =
		open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	int err;

	if (fd >= 0 && await_turn(survey, fd))
		err = start_keeper(freeze, survey, error);
	else
		err = fail(
			error, -errno,
			"cannot freeze: %s: %s; with --skip-quiesce the snapshot is as after a power cut",
			path, strerror(errno));
	if (fd >= 0)
		close(fd);
	free(path);
	free(run_dir);
	return err;
}

int freeze_begin(struct freeze *freeze, json_object *specs, struct error *error)
{
	struct survey survey = { .disks = json_object_new_array() };
	int err = find_disks(specs, survey.disks, error);

	if (!err && json_item(survey.disks, 0))
		find_mounts(&survey);
	if (survey.count)
		err = keep_in_turn(freeze, &survey, error);
	for (size_t i = 0; i < survey.count; i++) {
		if (survey.items[i].fd >= 0)
			close(survey.items[i].fd);
		free(survey.items[i].target);
	}
	free(survey.items);
	json_object_put(survey.disks);
	return err;
}

bool freeze_end(struct freeze *freeze)
{
	char warning;
	bool held;

	if (!freeze->keeper)
		return true;
	held = recv(freeze->fd, &warning, 1, MSG_DONTWAIT) <= 0;
	close(freeze->fd);
	if (freeze->keeper > 0)
		waitpid(freeze->keeper, NULL, 0);
	return held;
}
