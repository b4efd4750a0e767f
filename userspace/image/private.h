/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the files of the image layer share.
 *
 * Layers form trees, and each belongs to one image. The rules, cited by number:
 *
 * 1. Only a change to an image (image/change.h) writes its records or those of
 *    its layers, and memory follows once the commit is durable.
 * 2. A clone is in its parent's tree from before its first commit until after
 *    its last, so nothing that a saved record names is ever reaped.
 * 3. Beyond its size, every head and snapshot reads as zeros, but for a head
 *    with a trim mark. That one cannot grow or be frozen.
 * 4. A layer without a face never gains a child.
 */
#ifndef IMAGE_PRIVATE_H
#define IMAGE_PRIVATE_H

#include "image/detour.h"
#include "image/family.h"
#include "image/notebook.h"
#include "image/record.h"
#include "image/roster.h"
#include "image/spec.h"
#include "image/thick.h"
#include "image/times.h"
#include "image/traffic.h"
#include "image/upkeep.h"
#include "image/watch.h"

/* An image's snapshots share so many bytes of its UUID. */
#define UUID_STEM 8

struct pool {
	struct list link;
	u64 id;
	char *name;
	bool pending; /* not yet committed */
};

/* A name that a change is about to give, or for a group, is using. */
struct name_claim {
	struct list link;
	struct spec spec;
	bool group;
};

/* Idle volumes are closed while all together have more layers: 4 MiB worth. */
#define KEPT_LAYERS (1 << 18)

struct volumes {
	struct list faces; /* those that have one, oldest first */
	u64 layers;
	struct task trim;
};

#define SNAPSHOT_CHAINS 4096

struct catalog {
	struct array *array;
	struct array_tenant tenant;
	struct sched *sched;
	u8 store_uuid[16];
	struct list pools;
	const struct spec *closing; /* the place that is being removed */
	struct list claims;
	struct list claim_waiters; /* tasks to run when a group is let go */
	struct timekeeper times;
	struct roster by_spec;
	struct roster by_uuid;
	u32 nr_snapshots;
	struct list snapshot_names[SNAPSHOT_CHAINS]; /* by image and name */
	u64 generation; /* the latest that an image was given */
	struct list unowned; /* layers that have been read but not linked */
	struct notebook notes;
	struct volumes volumes;
	struct watch watch;
	struct upkeep upkeep;
	struct list changes;
	struct list proxies;
	struct list caches;
	struct list migrations;
	struct change *sharer; /* has the turn of change_submit_shared() */
	struct list sharers; /* wait for it */
	/* A commit failed, so memory and the store may disagree. */
	int failure;
	bool serving;
	bool stopping;
	u32 proxy_work; /* searches that wait for something */
	bool limits_lifted;
	u32 flatten_steps; /* in flight */
	u64 scrub_due; /* all scrubs share one pace */

	u32 reaping; /* images that have a change queued for it */
	struct list mergeable;
	struct layer
		*merging; /* the lower layer, until it is out of the tree */
	struct task merge_task;
};

struct layer {
	u64 node; /* its name in records */
	u64 id; /* its name in the store */
	struct image *image;
	struct face *face; /* NULL if it is seen only through its children */
	struct layer *parent;
	struct list children;
	struct list sibling;
	struct list member; /* of its image */
	struct list chore; /* while it waits to be dropped or merged */
	bool merged; /* with its only child: one of the two is empty */
	bool empty;

	/* From its record, until it is linked. */
	u64 parent_node;
	u8 owner[16];
};

/* What can be opened: an image's head, or a snapshot. */
struct face {
	struct image_info info;
	struct image *image;
	struct layer *layer;
	/* A head's stays open after the last opener, to keep its cache. */
	struct array_volume *volume;
	struct list stacked; /* while it has that */
	size_t depth;
	/* The objects before this one are wholly within the image. */
	u64 whole_objects;
	struct detour *detour; /* only a head may have one */
	bool paused;
	/* Requests by their epoch, so that a drain need not stop new ones. */
	u8 epoch;
	u32 in_flight[2];
	struct task *drained;
	struct list openers;

	/* Only for a snapshot. */
	struct list link;
	struct list named;
	struct task closed;
	char *snap;
	bool view;
	bool held; /* its removal is not yet durable */
};

struct image {
	struct face head;
	struct catalog *catalog;
	/* One of the openers of the client that has the lock. */
	struct opener *holder;
	bool hidden; /* being created or removed */
	bool changing;
	bool reaping;
	bool configured; /* it has been opened, and so follows its options */
	u8 csum_type; /* once configured */
	struct traffic traffic;
	struct read_trail trail;

	struct list parked; /* requests that wait for the pause to end */
	struct list waiters; /* tasks to run when an opener or a clone goes */
	struct list queued; /* changes that wait for the running one */
	struct list layers;
	struct list snapshots; /* oldest first, with views and removed ones */
	struct face *last_found; /* of those, or NULL */
	struct list chores; /* layers to take out of the tree */

	struct image_times times;
	struct thick thick;
	char *spec; /* in the trash, the one with its id */
	char *namespace, *name;
	u64 pool;
	u64 data_pool; /* or 0 */
	struct face *parent;
	u64 generation; /* see image_generation() */
	/* See struct image_record. */
	u64 untrimmed;
	int trim_err; /* why that was last left undone */
	u64 last_snap;
	u64 filling;

	struct flatten *flatten;
	int flatten_err;
	bool flatten_ending; /* its last change is queued or running */

	struct proxy *proxy; /* see image/proxy.h */
	struct migration *migration; /* see migration/migration.h */
	bool pinned; /* by that: only writes may change what the head holds */
	bool demoting; /* it is becoming a replica: see image/replica.h */
	bool writes_held; /* they are parked, as by a pause */

	bool is_stage;
	bool doomed; /* a stage that has been dropped */
	char *future_name; /* a stage has this, or a target */
	struct image *target;
	struct image *stage; /* whose target this is */
};

static inline struct face *face_of(const struct image_info *info)
{
	return container_of(info, struct face, info);
}

/* catalog.c */

struct catalog *catalog_new(void);
struct pool *pool_new(struct catalog *catalog, u64 id, const char *name);
void pool_free(struct pool *pool);
/* Its head's layer has no parent yet, and it has no spec. */
struct image *image_new(struct catalog *catalog,
			const struct image_record *record);
void image_place(struct image *image, const struct pool *pool,
		 const char *namespace, const char *name);
/* Makes and lists an image whose head lies on @parent, which may be NULL. */
struct image *catalog_insert(struct catalog *catalog, const struct pool *pool,
			     const struct image_record *record,
			     struct layer *parent);
void catalog_erase(struct image *image);
struct image_record image_record(const struct image *image);
void image_wake_waiters(struct image *image);

/* load.c */

/* For records that come from elsewhere than a store: add each, then link. */
int catalog_add_record(struct catalog *catalog, struct slice key,
		       struct slice value, struct error *error);
int catalog_link(struct catalog *catalog, struct error *error);

/* lookup.c */

int catalog_pool(const struct catalog *catalog, const char *name,
		 const char *namespace, const struct pool **out,
		 struct error *error);
const struct pool *pool_by_id(const struct catalog *catalog, u64 id);
/*
 * @id is as image_shelf() has it. It gives hidden images too, as does the next.
 */
struct image *image_by_id(const struct catalog *catalog, u64 id);
struct image *catalog_peek(const struct catalog *catalog,
			   const struct spec *spec);
int catalog_lookup(const struct catalog *catalog, const char *text,
		   struct face **face, struct error *error);
int no_such_image(const struct spec *spec, struct error *error);
int find_snapshot(const struct image *image, const char *name,
		  struct face **out, struct error *error);

/* config.c */

/* Applies its options, now and from now on. */
void image_configure(struct image *image);
/* For when they may have changed. */
void image_follow_config(struct image *image);

/* place.c */

bool pool_has_namespace(const struct catalog *catalog, const struct pool *pool,
			const char *namespace);
/* It lasts until its link is deleted. */
void claim_take(struct catalog *catalog, struct name_claim *claim);
bool is_claimed(const struct catalog *catalog, const struct spec *spec,
		bool group);

/* rename.c */

/* Makes memory follow a new name or place, which must be free. */
void image_relocate(struct image *image, const struct pool *pool,
		    const char *namespace, const char *name);

/* family.c */

/* For when one of its layers has lost its contents or its place. */
void image_reshaped(struct image *image);

/* tree.c */

/* It has no image yet. */
struct layer *layer_new(u64 id);
void layer_adopt(struct layer *layer, struct image *image);
void layer_set_parent(struct layer *layer, struct layer *parent);
/* Frees it with its snapshot. Its children are left without a parent. */
void layer_free(struct layer *layer);
struct layer_record layer_record(const struct layer *layer);
/* The next in a walk of @top and all that lies on it. */
struct layer *layer_next(const struct layer *layer, const struct layer *top);
/* Its only child, if it has just one and that is of its image; else NULL. */
struct layer *layer_successor(const struct layer *layer);
/* The layer of @image on which all its others lie. */
struct layer *oldest_layer(const struct image *image);

/* Makes @layer the snapshot that @record describes. */
struct face *snapshot_new(struct layer *layer,
			  const struct layer_record *record);
/* Lists a snapshot in its layer's image. */
void snapshot_adopt(struct face *face);
/* Undoes that. */
void snapshot_disown(struct face *face);
/* The snapshot or view of that name which is not removed, or NULL. */
struct face *snapshot_named(const struct image *image, const char *name);
void snapshot_set_name(struct face *face, const char *name);
void snapshot_free(struct face *face);
void face_set_size(struct face *face, u64 size);
/* Gives the snapshots their image's name and features. */
void image_refresh_snapshots(struct image *image);

/* placement.c */

/* Whether a new image, or a clone of @parent, has stores to go to. */
int placement_check(const struct catalog *catalog, u64 pool, u64 data_pool,
		    const struct face *parent, struct error *error);
/* Chooses the stores for the new tree that @record begins. */
void placement_choose(struct catalog *catalog,
		      const struct image_record *record);
/* For an image whose layers have all been replaced. It has no volume. */
void image_set_placement(struct image *image, u64 placement);
void placements_resume(struct catalog *catalog);

/* reap.c */

/* For a layer that may have lost its last use, or all children but one. */
void layer_review(struct layer *layer);
/* For a layer that is about to be freed. */
void reap_forget(struct layer *layer);

/* volumes.c */

void volumes_init(struct volumes *volumes);
/* For when one may have become idle. */
void volumes_review(struct catalog *catalog);
struct array_volume *face_volume(struct face *face);
void face_close_volume(struct face *face);
/* Brings up to date the volumes that have @top. */
void layer_restack(struct layer *top);
/* The same at less cost, if all that changed is a new layer on the head. */
void head_push_layer(struct face *head);

/* image.c */

/* Runs @task once the requests now in flight have ended. One at a time. */
void face_drain(struct face *face, struct task *task);
/* Holds back new requests to the head, and drains. */
void image_pause(struct image *image, struct task *task);
void image_resume(struct image *image);
/* For the daemon's own reads: unchecked, and in the layout of the layers. */
void image_read_stored(struct opener *opener, struct image_io *io);
void image_io_end(struct image_io *io, int err);

/* detour.c */

/* To its detour or its volume, in the layout of its layers. */
void face_submit(struct face *face, struct io *io);

/* translate.c */

void translate_submit(struct image_io *io);

/* lock.c */

bool opener_leaving(struct opener *opener);
/* Who it is, for a message. */
const char *opener_text(const struct opener *opener, struct error *text);
/* Gives -EBUSY if a client has @face open and has not gone. */
int face_check_unused(const struct face *face, struct error *error);
/* Gives 0, -EBUSY, or -EAGAIN after putting @retry among the waiters. */
int lock_take(struct opener *opener, struct task *retry);
/* For an opener that has left the head's list. */
void lock_leave(struct image *image, const struct opener *opener);

/* marks.c */

/*
 * How many blocks from @block on are alike in a stretch of a scan, up to
 * @limit. Sets @marked to whether they are present or, without @present,
 * changed.
 */
u64 scan_run(const struct layer_scan *scan, bool present, u64 block, u64 limit,
	     bool *marked);
/* How many blocks of its layers @face can use. */
u64 stored_blocks(const struct face *face);

/* Work that goes on after a restart. */

void image_resume_shrink(struct image *image);
void image_resume_flatten(struct image *image);
/* Sets going again a flatten that a refused change has stopped, if any. */
void flatten_continue(struct image *image);
/* No step may be in flight. */
void flatten_free(struct image *image);
void image_discard_stage(struct image *image);

#endif
