/* SPDX-License-Identifier: GPL-2.0 */
/* Changes to the catalog. Those to one image run one at a time, in order. */
#ifndef IMAGE_CHANGE_H
#define IMAGE_CHANGE_H

#include "image/private.h"

/* The first member of an allocation, which change_finish() frees. */
struct change {
	struct error *error;

	/* Set for start(). @image is NULL if there is none of that name. */
	struct catalog *catalog;
	struct spec spec;
	const struct pool *pool;
	struct image *image;
	struct task task; /* start() may use it */
	/* Set before submitting, to have the shared turn with the image's. */
	bool shared;

	/* Private. */
	void (*start)(struct change *change);
	void (*committed)(struct change *change, int err);
	store_done_fn *done;
	void *arg;
	struct list link;
	struct list notes; /* that its commit saves */
	bool by_uuid;
	u8 uuid[16];
	int refusal;
	u32 unanswered;
	struct error own_error;
};

/*
 * @start is called in the change's turn, and must lead to change_finish(). If
 * nobody waits, @error and @done may be NULL, and a failure is logged.
 */
void *change_new(size_t size, void (*start)(struct change *change),
		 struct error *error, store_done_fn *done, void *arg);

/* These refuse a @spec with, or without, a snapshot. */
void change_submit(struct catalog *catalog, const char *spec,
		   struct change *change);
void change_submit_snap(struct catalog *catalog, const char *spec,
			struct change *change);
/* The image may be gone by the change's turn. */
void change_submit_for(struct image *image, struct change *change);
/* For a change that is to no image, and needs no turn. */
void change_submit_plain(struct catalog *catalog, struct change *change);
/*
 * For a change to what images share, such as the notes of a pool or of the
 * catalog. Those run one at a time, so that commits cannot overtake each other.
 */
void change_submit_shared(struct catalog *catalog, struct change *change);
/* Copies @text, which must be a valid name, or else the change is refused. */
void change_take_name(struct change *change, char *name, const char *text,
		      const char *what);

/* Gives -ENOENT unless the image exists. */
int change_check_image(const struct change *change);
/* Finds the snapshot that the spec names. */
int change_snapshot(const struct change *change, struct face **face);
/* Gives -ENOENT unless the image is in the trash of the spec's place. */
int change_check_trashed(const struct change *change);
/* Gives -EBUSY if an advisory lock keeps the image from being removed. */
int change_check_unlocked(const struct change *change);
/* Gives -EBUSY while a stage lies on the image, and -EROFS for a replica. */
int change_check_unstaged(const struct change *change);

/*
 * Gives false if @err is 0. With -EAGAIN, start() is called again once an
 * opener or a clone of @image has gone; other errors finish the change.
 */
bool change_held_up(struct change *change, struct image *image, int err);

void put_image(struct txn *txn, const struct image_record *record);
void put_layer(struct txn *txn, const struct layer_record *record);
void delete_image(struct change *change, struct txn *txn,
		  const struct image *image);
void delete_layer(struct txn *txn, const struct layer *layer);

/* Adds the removal of all the layers of @image, and closes its volumes. */
void image_drop_layers(struct image *image, struct txn *txn);
/* From start(): image_remove() of one that is being migrated, unless @err. */
void change_remove_image(struct change *change, int err);

/* Whether a user's key and value are within the limits. */
int note_check(const struct catalog *catalog, const char *key,
	       const char *value, struct error *error);
/*
 * Adds a note to @txn, or with a NULL @value its removal. Memory follows just
 * before the callback of change_commit(). The change must have the turn of the
 * note's image, or else the shared one.
 */
void change_set_note(struct change *change, struct txn *txn, struct shelf shelf,
		     const char *key, const char *value);
/* Removes all notes of the owner of @shelf, whatever their kind. */
void change_clear_notes(struct change *change, struct txn *txn,
			struct shelf shelf);
/* Whether a copy of the metadata of @image would fit. */
int metadata_check_room(const struct catalog *catalog,
			const struct image *image, struct error *error);
/* Adds that copy to @txn, for the change's image. */
void metadata_copy(struct change *change, struct txn *txn,
		   const struct image *from);
void change_end_notes(struct change *change, bool saved);

/* Begins a transaction that saves @record. */
struct txn *change_save(struct change *change,
			const struct image_record *record);
/* Commits @txn. If that fails, the error's text is set. */
void change_commit(struct change *change, struct txn *txn,
		   void (*committed)(struct change *change, int err));

/* Runs the change's task once the image's openers show its size and names. */
void change_announce(struct change *change);
/* The same, and then the change succeeds. */
void change_finish_announced(struct change *change);

/* Ends a turn on @image. If that is hidden by now, it is erased. */
void image_release(struct image *image);
void change_finish(struct change *change, int err);

/* Frees all changes without a word. */
void changes_abandon(struct catalog *catalog);

/* Refuses all further changes, and those that wait. */
void catalog_fail(struct catalog *catalog, int err);
int change_check_catalog(const struct change *change);

#endif
