/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Tasks: long work that nobody waits for, as in `ceph rbd task`. Each is a note
 * on the catalog until it has ended, and is tried again while it fails for a
 * reason that may pass. Only the I/O thread may call. A refusal may call @done
 * at once.
 */
#ifndef MIGRATION_TASK_H
#define MIGRATION_TASK_H

#include "base/json.h"
#include "image/catalog.h"

#define TASKS_MAX 10000

struct tasks;

/* Takes up those that the catalog has. Call after migrations_start(). */
struct tasks *tasks_start(struct catalog *catalog);
/* After catalog_stop(), run events until this gives true and frees @tasks. */
bool tasks_stop(struct tasks *tasks);

/*
 * @name is "flatten", "remove", "trash remove", or "migrate" and a step's
 * name. On success @result has the task's keys; asking twice gives one task.
 */
void task_add(struct tasks *tasks, const char *name, const char *spec,
	      json_object *result, struct error *error, store_done_fn *done,
	      void *arg);

/* Appends up to @limit of those after the sequence number @after to @list. */
void tasks_list(const struct tasks *tasks, u64 after, size_t limit,
		json_object *list);
int task_describe(const struct tasks *tasks, const char *id,
		  json_object *result, struct error *error);

/* Ends once its work has stopped. */
void task_drop(struct tasks *tasks, const char *id, struct error *error,
	       store_done_fn *done, void *arg);

#endif
