// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <unistd.h>

#include "base/progress.h"
#include "daemon/daemon.h"
#include "device/file.h"
#include "image/catalog.h"
#include "image/check.h"
#include "store/super.h"

static int format(struct dev *dev, u64 size, struct sides *sides,
		  struct error *error)
{
	struct super plan;
	int err = super_plan(&plan, size, error);

	err = err ?: sides_prepare(sides, dev, &plan, error);
	err = err ?: catalog_format(dev, size, error);
	if (!err &&
	    (sides->requests[PLACE_DB].path || sides->requests[PLACE_WAL].path))
		err = store_move(dev, &sides->move, error);
	sides_release(sides);
	return err;
}

int offline_create(const char *path, u64 size, bool sparse, struct sides *sides,
		   struct error *error)
{
	const u32 flags = (sides->force ? CREATE_FORCE : 0) |
			  (sparse ? CREATE_SPARSE : 0);
	struct super plan;
	struct dev *dev;
	bool created = false;
	/* A size that is out of range must not cost a file its contents. */
	int err = size ? super_plan(&plan, size, error) : 0;

	err = err ?: dev_file_create(path, size, flags, &created, &dev, error);
	if (err)
		return err;
	err = format(dev, size ?: dev->size, sides, error);
	if (err && created)
		unlink(path);
	dev->ops->close(dev);
	return err;
}

static void print_fault(void *progress, enum check_kind kind, const char *text)
{
	progress_break(progress);
	puts(text);
	fflush(stdout);
}

static void print_progress(void *progress, u32 percent)
{
	progress_set(progress, percent);
}

int offline_migrate(const char *path, struct sides *sides, bool quiet,
		    struct error *error)
{
	struct progress progress = { .what = "Migrating metadata",
				     .quiet = quiet };
	struct super super;
	struct dev *dev;
	bool degraded;
	int err = dev_file_open(path, NULL, &dev, error);

	if (err)
		return err;
	sides->move.progress = print_progress;
	sides->move.arg = &progress;
	err = super_read(dev, &super, &degraded, error);
	err = err ?: sides_prepare(sides, dev, &super, error);
	err = err   ?:
		      progress_end(&progress,
				   store_move(dev, &sides->move, error));
	sides_release(sides);
	dev->ops->close(dev);
	return err;
}

static void print_totals(const struct check_result *result, bool repair)
{
	u64 found = 0, left = 0;

	for (enum check_kind kind = 0; kind < CHECK_KINDS; kind++) {
		found += result->found[kind];
		left += result->left[kind];
	}
	if (!found)
		puts("no faults");
	else if (repair)
		printf("faults: %llu found, %llu left\n", found, left);
	else
		printf("faults: %llu found\n", found);
	fflush(stdout);
}

int offline_check(const char *path, struct check_options options, bool quiet,
		  struct error *error)
{
	struct progress progress = { .what = "Checking store", .quiet = quiet };
	struct check_result result = { 0 };
	struct dev *dev;
	int err = dev_file_open(path, NULL, &dev, error);

	if (err)
		return err;
	options.fault = print_fault;
	options.progress = print_progress;
	options.arg = &progress;
	err = catalog_check(dev, &options, &result, error);
	dev->ops->close(dev);
	if (!progress_end(&progress, err == -EUCLEAN ? 0 : err))
		print_totals(&result, options.repair);
	return err;
}
