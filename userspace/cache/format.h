/* SPDX-License-Identifier: GPL-2.0 */
/* A journal's blocks, for journal.c and replay.c. The rest of each is zeros. */
#ifndef CACHE_FORMAT_H
#define CACHE_FORMAT_H

#include "base/endian.h"
#include "cache/journal.h"

#define JOURNAL_ENTRY_MAGIC 0x4a434255 /* "UBCJ" */

/* The medium's last block. The store's checksum guards it. */
struct journal_anchor {
	__le64 position;
	__le64 seal;
	u8 marked;
	__le64 limit_plus_one; /* so that zeros mean NO_LIMIT */
} __packed;

/* An entry's first block, which its data follows. Its XXH3 is the seal. */
struct journal_header {
	__le32 magic;
	u8 zero;
	u8 barrier;
	u8 unused[2];
	__le64 position;
	__le64 previous_seal;
	__le64 salt;
	__le64 at;
	__le64 length;
	__le64 data_hash;
} __packed;

/* What @header describes, if it is valid. */
struct journal_entry *journal_entry_new(const struct journal_header *header);

/* For any part of the ring. */
void journal_transfer(struct journal *journal, struct journal_io *io,
		      struct io request, u64 position);
void journal_read_anchor(struct journal *journal, struct journal_io *io,
			 void *block);

#endif
