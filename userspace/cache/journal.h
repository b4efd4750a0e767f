/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A cache's journal: a ring of writes, in the order in which they came, and one
 * block that says where it starts. docs/format.md has the layout.
 *
 * Only the I/O thread may call, and callbacks never run from within the call
 * that was given them.
 */
#ifndef CACHE_JOURNAL_H
#define CACHE_JOURNAL_H

#include "store/io.h"

#define NO_LIMIT UINT64_MAX

/* Where a journal is kept. It starts as zeros, and keeps a store's promises. */
struct medium {
	/* As array_submit(). No request crosses a multiple of IO_MAX_BYTES. */
	void (*submit)(struct medium *medium, struct io *io, u64 at);
	u64 size; /* whole blocks */
};

/* A place between two entries. */
struct journal_point {
	u64 position; /* counts bytes, and never wraps */
	u64 seal; /* of the entry before it, which the next one must name */
};

/* One write or zeroing. The caller frees those that it is given. */
struct journal_entry {
	u64 at, length;
	bool zero;
	bool barrier; /* a flush lies between it and the entry before */
	struct journal_point end;

	/* The caller's. */
	struct list link;
	struct list pieces;
	u64 after;
};

struct journal_io {
	void (*done)(struct journal_io *io, int err);

	/* Private. */
	struct journal *journal;
	struct io io;
	u64 position, left;
	void *own; /* to free at the end */
};

struct journal {
	struct medium *medium;
	struct journal_point head;
	/* These three are as they were last saved. */
	struct journal_point tail;
	bool marked;
	u64 limit; /* in the image: what entries have beyond it is void */
	u32 busy; /* operations in flight */

	u64 salt; /* this run's: see journal_append() */
};

static inline u64 journal_capacity(const struct journal *journal)
{
	return journal->medium->size - BLOCK_BYTES;
}

/* How much of the ring an entry with so many bytes of data takes. */
static inline u64 journal_span(u64 data_bytes)
{
	return BLOCK_BYTES + ROUND_UP(data_bytes, BLOCK_BYTES);
}

static inline u64 write_span(const struct io *write)
{
	return journal_span(write->op == IO_WRITE ? write->length : 0);
}

static inline u64 entry_data_bytes(const struct journal_entry *entry)
{
	return entry->zero ? 0 : entry->length;
}

/* Whether @write fits, and leaves all from @floor on as it is. */
bool journal_has_room(const struct journal *journal, const struct io *write,
		      u64 floor);
/* Copies @write. Its entry counts once it and all earlier ones are written. */
struct journal_entry *journal_append(struct journal *journal,
				     struct journal_io *io,
				     const struct io *write, u64 at,
				     bool barrier);
/* Reads what @entry has for the @length bytes of the image from @at on. */
void journal_read(struct journal *journal, struct journal_io *io,
		  const struct journal_entry *entry, u64 at, u64 length,
		  void *buf);
void journal_flush(struct journal *journal, struct journal_io *io);
/* It is durable when it is done; then set those three in the journal. */
void journal_save(struct journal *journal, struct journal_io *io,
		  struct journal_point tail, bool marked, u64 limit);

/*
 * Reads the journal, and hands over its entries, oldest first. After an error
 * there may be more than those, so nothing may be appended.
 */
void journal_load(struct journal *journal,
		  void (*found)(void *arg, struct journal_entry *entry),
		  void (*done)(void *arg, int err), void *arg);

#endif
