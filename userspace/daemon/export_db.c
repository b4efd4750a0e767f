// SPDX-License-Identifier: GPL-2.0
/* Copying RocksDB's files out of a store, for RocksDB's own tools. */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/progress.h"
#include "daemon/daemon.h"
#include "device/file.h"
#include "store/kv/kv.h"
#include "store/kv/tools.h"
#include "store/side.h"

struct exporter {
	const char *path;
	DIR *folder;
	const char *name; /* of the open file */
	FILE *file;
	struct progress progress;
	u32 damaged;
	int err;
	struct error *error;
};

static void cannot_write(struct exporter *exporter)
{
	if (!exporter->err)
		exporter->err = fail(exporter->error, -errno,
				     "cannot write to %s: %m", exporter->path);
}

static void close_file(struct exporter *exporter)
{
	if (!exporter->file)
		return;
	if (fflush(exporter->file) || fsync(fileno(exporter->file)))
		cannot_write(exporter);
	fclose(exporter->file);
	exporter->file = NULL;
}

static void open_file(struct exporter *exporter, const char *name)
{
	int fd = -1;

	close_file(exporter);
	exporter->name = name;
	errno = EINVAL;
	if (!strchr(name, '/'))
		fd = openat(dirfd(exporter->folder), name,
			    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	exporter->file = fd < 0 ? NULL : fdopen(fd, "w");
	if (!exporter->file)
		cannot_write(exporter);
}

static void copy_step(void *arg, const struct kv_inspection *step)
{
	struct exporter *exporter = arg;
	const struct slice data = step->data;

	if (step->name && step->name != exporter->name && !exporter->err)
		open_file(exporter, step->name);
	if (!step->name || exporter->err)
		return;
	if (step->err) {
		exporter->damaged++;
		progress_break(&exporter->progress);
		report(REPORT_WARNING, "%s is cut short: %s", step->name,
		       step->err == -EUCLEAN ? "it is damaged" :
					       strerror(-step->err));
	} else if (fwrite(data.data, 1, data.len, exporter->file) != data.len) {
		cannot_write(exporter);
	}
	progress_set(&exporter->progress,
		     99 * step->done / MAX(step->total, 1));
}

static int open_folder(struct exporter *exporter)
{
	const struct dirent *entry;

	if (!mkdir(exporter->path, 0700) || errno == EEXIST)
		exporter->folder = opendir(exporter->path);
	if (!exporter->folder)
		return fail(exporter->error, -errno,
			    "cannot make the directory %s: %m", exporter->path);
	while ((entry = readdir(exporter->folder)))
		if (strcmp(entry->d_name, ".") != 0 &&
		    strcmp(entry->d_name, "..") != 0)
			return fail(exporter->error, -ENOTEMPTY,
				    "%s is not empty; name a new directory",
				    exporter->path);
	return 0;
}

static int copy_files(struct exporter *exporter, struct dev *dev,
		      const struct super *super)
{
	const int err =
		kv_inspect(dev, super, copy_step, exporter, exporter->error);

	if (!err && !exporter->err)
		open_file(exporter, TOOLS_OPTIONS_FILE);
	if (!err && !exporter->err)
		tools_write_options(exporter->file);
	close_file(exporter);
	if (fsync(dirfd(exporter->folder)))
		cannot_write(exporter);
	if (err || exporter->err || !exporter->damaged)
		return err ?: exporter->err;
	return fail(exporter->error, -EUCLEAN,
		    "%u of the files are not whole; run 'urbd store check'",
		    exporter->damaged);
}

int offline_export_db(const char *path, const char *folder, bool quiet,
		      struct error *error)
{
	struct exporter exporter = {
		.path = folder,
		.progress = { .what = "Exporting database", .quiet = quiet },
		.error = error,
	};
	struct super super = { 0 };
	struct dev *dev;
	bool degraded;
	int err = dev_file_open(path, NULL, &dev, error);

	if (err)
		return err;
	err = sides_open(dev, &super, &degraded, error) ?:
							  open_folder(&exporter);
	err = err   ?:
		      progress_end(&exporter.progress,
				   copy_files(&exporter, dev, &super));
	if (exporter.folder)
		closedir(exporter.folder);
	sides_close(&super);
	dev->ops->close(dev);
	return err;
}
