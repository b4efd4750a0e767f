/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Changing the saved index. An edit is one durable batch that keeps the saved
 * free list equal to what the index references. Calls block, on any one thread
 * at a time.
 */
#ifndef STORE_EDIT_H
#define STORE_EDIT_H

#include "store/pledge.h"
#include "store/runs.h"

/* The most pages to fetch at once. */
#define EDIT_GROUP 128

struct edit {
	struct kv *kv;
	struct kv_batch *batch;
	struct runs flipped;
	struct runs *freed; /* gets the blocks that lose their reference */
	struct pledge_list *pledges; /* for edits to layers that live on */
	struct page fetched[EDIT_GROUP];
};

struct edit *edit_begin(struct kv *kv, struct runs *freed);
/* Commits, unless @err. Frees @edit either way. */
int edit_end(struct edit *edit, int err);

/* Fills edit->fetched with the pages at @keys; missing ones are empty. */
int edit_fetch(struct edit *edit, const struct page_key *keys, size_t count);

/* The index gains, or loses, the blocks of those entries that are in @mask. */
void edit_reference(struct edit *edit, const struct page *page, u64 mask);
void edit_release(struct edit *edit, const struct page *page, u64 mask);

/* Writes @page whole, or deletes it if it is empty. */
void edit_put(struct edit *edit, struct page *page);
void edit_delete(struct edit *edit, const struct page *page);
/* Lays @change over the saved page. */
void edit_merge(struct edit *edit, const struct page *change);

#endif
