/* SPDX-License-Identifier: GPL-2.0 */
/* RocksDB's environment, which its C interface cannot make. */
#ifndef STORE_KV_ENV_H
#define STORE_KV_ENV_H

#include <rocksdb/c.h>

#include "store/kv/files.h"
#include "store/kv/work.h"

/* The name to open the database by. */
#define ENV_FOLDER "/db"
/* In RocksDB's message when a read met damage. */
#define ENV_DAMAGE "a block fails its checksum"

/* RocksDB's whole outside world. Free it with rocksdb_env_destroy(). */
rocksdb_env_t *env_create(struct fs *fs, struct work_queue *flushes,
			  struct work_queue *compactions);

#endif
