/* SPDX-License-Identifier: GPL-2.0 */
/* The store's state for one struct io, and what its operations share. */
#ifndef STORE_REQUEST_H
#define STORE_REQUEST_H

#include "store/engine.h"
#include "store/lookup.h"

/* The most blocks that a read or write touches. */
#define REQUEST_BLOCKS (IO_MAX_BYTES / BLOCK_BYTES + 1)

struct volume {
	struct store *store;
	struct list link;
	struct view view;
	/*
	 * The whole stack while the view has only its top, else NULL. Those who
	 * read what a snapshot changed need no more, however deep it lies.
	 */
	u64 *stack;
	size_t depth;
	struct list locks; /* held and wanted, in order of arrival */
	u32 nr_exclusive;
	u32 nr_blocked;
};

struct block_lock {
	u64 first, end;
	bool exclusive;
	bool blocked;
	struct list link;
};

struct read_piece;

struct request {
	struct io *io;
	struct volume *volume;
	/* Takes the operation as far as it can go, from @state. */
	void (*advance)(struct request *request);
	int state;
	struct waiter waiter; /* with the request's error */
	struct task task;

	u64 start; /* in bytes, with the objects end to end */
	u64 block, end; /* the blocks still to do */
	struct block_lock lock;
	struct io child;
	u8 *data; /* whole blocks: the caller's buffer or @bounce */

	union {
		struct {
			u32 in_flight;
			u32 era;
		} read;
		struct {
			struct claim claim;
			u64 zeros[DIV_ROUND_UP(REQUEST_BLOCKS, 64)];
		} write;
		struct {
			u32 empty_pages; /* of the map, in a row */
			bool seeking;
			u64 found;
		} seek;
	};

	/* Memory that stays with the request from one use to the next. */
	u8 *bounce;
	size_t bounce_blocks;
	struct read_piece *pieces;
	struct block_sum *checksums;
	size_t read_room;
};

/* For a view that has only the top of its stack: adds some layers, or all. */
void volume_deepen(struct volume *volume, bool wholly);

void read_advance(struct request *request);
void write_advance(struct request *request);
void zero_advance(struct request *request);
void extent_advance(struct request *request);

/* Ends the request with its waiter's error, or else @err. */
void request_finish(struct request *request, int err);
/* The same, after making the request durable if it asked for that. */
void request_finish_write(struct request *request);

/*
 * Points @data at whole blocks. Gives whether that is not the caller's buffer.
 */
bool request_map_data(struct request *request);

/* Runs part of the work as a request of its own, and then advances this one. */
void request_call(struct request *request, enum io_op op, u64 start, u64 length,
		  void *buf);

/* As lookup_pages(), for the request's volume. */
static inline bool request_pages(struct request *request, enum plane plane,
				 u64 first, u64 end, struct page **pages)
{
	io_enter(request->io, STAGE_INDEX);
	return lookup_pages(&request->volume->store->index,
			    &request->volume->view, plane, first, end, pages,
			    &request->waiter);
}

/* The page of entry @n, among @pages from request_pages() with @first. */
static inline const struct page *page_of(struct page *const *pages, u64 first,
					 u64 n)
{
	return pages[n / PAGE_SLOTS - first / PAGE_SLOTS];
}

static inline const struct entry *entry_of(struct page *const *pages, u64 first,
					   u64 n)
{
	return &page_of(pages, first, n)->entries[n % PAGE_SLOTS];
}

/* log2 of the blocks in an object. */
static inline u32 object_shift(const struct volume *volume)
{
	return volume->view.order - BLOCK_SHIFT;
}

/* The address that makes a block read as zeros. */
static inline u64 blank_addr(const struct volume *volume)
{
	return volume->view.nr_layers > 1 ? ADDR_HOLE : ADDR_NONE;
}

/*
 * Every writer locks its blocks until it is in the index. Writers of whole
 * blocks share, as the log orders them; one that reads and merges must not.
 * Gives whether the lock is held; if not, the request advances once it is.
 */
bool lock_blocks(struct request *request, u64 first, u64 end, bool exclusive);
/* No effect if the request holds none. */
void unlock_blocks(struct request *request);

/* Frees the requests that are kept for reuse. */
void requests_destroy(struct store *store);

#endif
