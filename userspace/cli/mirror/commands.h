/* SPDX-License-Identifier: GPL-2.0 */
/* The commands that start with `mirror`, and what they share. */
#ifndef CLI_MIRROR_COMMANDS_H
#define CLI_MIRROR_COMMANDS_H

#include "base/json.h"
#include "base/progress.h"
#include "cli/command.h"
#include "mirror/history.h"

extern const struct command mirror_image_commands[];
extern const struct command mirror_pool_commands[];

#define FORCE_PROMOTION_FLAG \
	FLAG("force", 0, NULL, "even if the other site is primary, or lost")

/* Those for all mirrored images of a pool. */
int mirror_pool_status(const struct args *args, struct error *error);
int mirror_pool_promote(const struct args *args, struct error *error);
int mirror_pool_demote(const struct args *args, struct error *error);

/* For a local image or one in Ceph. */
int mirror_image_change(const struct args *args, const char *spec,
			enum mirror_verb verb, struct error *error);

/*
 * The statuses of the images of pool[/namespace], or with NULL of all. To put.
 */
int mirror_list(const char *place, json_object **images, struct error *error);

/* Turns the seconds in a status into dates. */
void mirror_word_status(json_object *status);
void mirror_print_status(json_object *status);
/* As rbd prints them. */
void set_date(json_object *object, const char *key, u64 seconds);

#endif
