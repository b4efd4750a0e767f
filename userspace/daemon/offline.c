// SPDX-License-Identifier: GPL-2.0
#include <unistd.h>

#include "daemon/daemon.h"
#include "device/file.h"
#include "image/catalog.h"
#include "store/super.h"

int offline_create(const char *path, u64 size, bool force, struct error *error)
{
	struct super plan;
	struct dev *dev;
	bool created = false;
	/* A size that is out of range must not cost a file its contents. */
	int err = size ? super_plan(&plan, size, error) : 0;

	err = err ?: dev_file_create(path, size, force, &created, &dev, error);
	if (err)
		return err;
	err = catalog_format(dev, size ?: dev->size, error);
	if (err && created)
		unlink(path);
	dev->ops->close(dev);
	return err;
}
