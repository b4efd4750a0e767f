/* SPDX-License-Identifier: GPL-2.0 */
/* What the files of the image layer share. */
#ifndef IMAGE_PRIVATE_H
#define IMAGE_PRIVATE_H

#include "image/record.h"
#include "image/roster.h"
#include "image/spec.h"

struct pool {
	struct list link;
	u64 id;
	char *name;
};

struct catalog {
	struct store *store;
	struct sched *sched;
	u8 store_uuid[16];
	struct list pools;
	struct roster by_spec;
	struct roster by_uuid;
	struct list changes;
	/* A commit failed, so memory and the store may disagree. */
	int failure;
	u64 scrub_due; /* all scrubs share one pace */
};

struct image {
	struct image_info info;
	struct catalog *catalog;
	/* The objects before this one are wholly within the image. */
	u64 whole_objects;
	/* Stays open after the last opener, to keep its cache. */
	struct volume *volume;
	/* One of the openers of the client that has the lock. */
	struct opener *holder;
	/* Requests by their epoch, so that a drain need not stop new ones. */
	u32 in_flight[2];
	u8 epoch;
	bool hidden; /* being created or removed */
	bool changing;
	struct task *drained;

	struct list openers;
	struct list waiters; /* tasks to run when an opener closes */
	struct list queued; /* changes that wait for the running one */

	u64 pool;
	u64 layer;
	u64 untrimmed; /* see struct image_record */
	char *spec;
};

/* catalog.c */

/* For records that come from elsewhere than a store: add each, then link. */
struct catalog *catalog_new(void);
int catalog_add_record(struct catalog *catalog, struct slice key,
		       struct slice value, struct error *error);
int catalog_link(struct catalog *catalog, struct error *error);

struct image *catalog_insert(struct catalog *catalog, const struct pool *pool,
			     const struct image_record *record);
void catalog_erase(struct image *image);

/* lookup.c */

int catalog_pool(const struct catalog *catalog, const char *name,
		 const char *namespace, const struct pool **out,
		 struct error *error);
/* Gives hidden images too. */
struct image *catalog_peek(const struct catalog *catalog,
			   const struct spec *spec);
int catalog_lookup(const struct catalog *catalog, const char *text,
		   struct image **image, struct error *error);
int no_such_image(const struct spec *spec, struct error *error);

/* image.c */

struct image_record image_record(const struct image *image);
void image_set_size(struct image *image, u64 size);
struct volume *image_volume(struct image *image);
/* Runs @task once the requests now in flight have ended. One at a time. */
void image_drain(struct image *image, struct task *task);

/* lock.c */

bool opener_leaving(struct opener *opener);
/* Who it is, for a message. */
const char *opener_text(const struct opener *opener, struct error *text);
/* Gives 0, -EBUSY, or -EAGAIN after putting @retry among the waiters. */
int lock_take(struct opener *opener, struct task *retry);
/* For an opener that has left the image's list. */
void lock_leave(struct image *image, const struct opener *opener);

/* resize.c */

void image_resume_shrink(struct image *image);

#endif
