// SPDX-License-Identifier: GPL-2.0
/* What an offline check needs beyond reading and writing records. */
#include <stdlib.h>
#include <string.h>

#include "store/kv/db.h"

#define STEP_BYTES (256 * FILE_BLOCK_PAYLOAD)

static void inspect_file(struct fs *fs, struct fs_file *file,
			 struct kv_inspection *step, kv_inspect_fn *visit,
			 void *arg)
{
	void *const buf = xreallocarray(NULL, 1, STEP_BYTES);
	const u64 before = step->done;

	step->name = file->name;
	step->err = 0;
	for (u64 at = 0; (!at || at < file->size) && !step->err;
	     at += STEP_BYTES) {
		size_t len = STEP_BYTES;

		step->err = fs_file_read(fs, file, at, buf, &len);
		step->data = (struct slice){ buf, len };
		step->done = before + at + len;
		visit(arg, step);
	}
	free(buf);
}

int kv_inspect(struct dev *dev, const struct super *super, kv_inspect_fn *visit,
	       void *arg, struct error *error)
{
	struct kv_inspection step = { 0 };
	struct fs_file *file;
	struct fs *fs;
	const int err = fs_open(dev, super, true, &fs, error);

	if (err)
		return err;
	step.err = fs->degraded ? -EUCLEAN : 0;
	list_for_each_entry(file, &fs->table.files, link)
		step.total += file->size;
	visit(arg, &step);
	list_for_each_entry(file, &fs->table.files, link)
		inspect_file(fs, file, &step, visit, arg);
	fs_close(fs);
	return 0;
}

int kv_reset(struct kv *kv, enum kv_table table, struct slice key)
{
	struct kv_batch *const batch = kv_batch_new(kv);
	const rocksdb_livefiles_t *files;
	int err;

	assert(kv->config.mending);
	room_flush(kv);
	files = rocksdb_livefiles(kv->db);
	kv_put(batch, table, key, (struct slice){ "", 0 });
	err = kv_commit(batch);
	/* They are listed newest first, and only the oldest can be deleted. */
	for (int i = rocksdb_livefiles_count(files); i-- && !err;) {
		const char *const name = rocksdb_livefiles_name(files, i);
		u64 size;

		if (strcmp(rocksdb_livefiles_column_family_name(files, i),
			   db_family_names[table]) != 0)
			continue;
		rocksdb_delete_file(kv->db, name);
		if (!fs_size(kv->fs, strrchr(name, '/') + 1, &size))
			err = -EIO;
	}
	rocksdb_livefiles_destroy(files);
	return err;
}

int kv_rewrite(struct kv *kv)
{
	assert(kv->config.mending);
	room_squeeze(kv);
	return kv->fs->error;
}
