/* SPDX-License-Identifier: GPL-2.0 */
/* A catalog on a simulated store, with calls that wait for their outcome. */
#ifndef TESTS_SUPPORT_IMAGE_RIG_H
#define TESTS_SUPPORT_IMAGE_RIG_H

#include "image/catalog.h"
#include "tests/sim/host.h"

struct rig {
	struct sim sim;
	struct dev *dev;
	struct sim_host host;
	struct store *store; /* the first, unless it has been removed */
	struct array *array;
	struct catalog *catalog;
	struct error error;
};

/* Starts zeroed; pass outcome_set() and its address as a callback. */
struct outcome {
	bool done;
	int err;
};

void outcome_set(void *outcome, int err);

/* What cannot go wrong without a bug ends the process. */
struct rig *rig_new(u64 seed);
void rig_free(struct rig *rig);
/* No image may be open. */
void rig_crash(struct rig *rig, enum sim_crash crash);

/* For tests of several stores, which go in rig->host.devs. */
int rig_open(struct rig *rig, const char *const *paths, size_t count);
void rig_close(struct rig *rig);

int rig_wait(struct rig *rig, const struct outcome *outcome);

/* Makes a change to the catalog, and gives its outcome. */
#define RIG_RUN(rig, function, ...)                                  \
	({                                                           \
		struct outcome run = { 0 };                          \
		function((rig)->catalog, __VA_ARGS__, &(rig)->error, \
			 outcome_set, &run);                         \
		rig_wait(rig, &run);                                 \
	})

/* Gives NULL if there is none. */
const struct image_info *rig_find(const struct rig *rig, const char *spec);

/* The default layout and features, and a new UUID. */
struct image_options rig_options(struct rig *rig, u64 size);
int rig_create(struct rig *rig, const char *spec,
	       const struct image_options *options);
int rig_resize(struct rig *rig, const char *spec, u64 size);
int rig_remove(struct rig *rig, const char *spec);

struct rig_io {
	struct image_io io;
	struct outcome outcome;
};

void rig_submit(struct opener *opener, struct rig_io *request, struct io io);
int rig_io(struct rig *rig, struct opener *opener, struct io io);

/* Reads or writes a range of the image, by way of its layout. */
int rig_transfer(struct rig *rig, const char *spec, enum io_op op, u64 offset,
		 u64 length, void *buf);

#endif
