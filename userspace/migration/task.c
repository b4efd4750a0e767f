// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/text.h"
#include "image/note.h"
#include "image/private.h"
#include "image/proxy.h"
#include "migration/action.h"
#include "migration/task.h"

#define MAX_RUNNING 4
#define MAX_RETRY_SHIFT 5

enum entry_state {
	ENTRY_SAVING,
	ENTRY_READY,
	ENTRY_RUNNING,
	ENTRY_RESTING, /* until its next try */
	ENTRY_ERASING,
};

struct tasks {
	struct catalog *catalog;
	struct list entries; /* by their sequence numbers */
	u32 count;
	u64 sequence;
	struct task schedule;
	struct entry *running[2 * MAX_RUNNING]; /* half is for the urgent */
};

struct entry {
	struct tasks *tasks;
	struct list link;
	enum entry_state state;
	json_object *saved;
	char key[24];
	struct attempt attempt;
	u32 failures;
	struct timer retry;
	time_t retry_time;
	char *retry_message;

	/* Who waits for it to be saved, or to be dropped. */
	json_object *result;
	struct error *error;
	store_done_fn *done;
	void *arg;
};

static void reschedule(struct tasks *tasks)
{
	sched_defer(tasks->catalog->sched, &tasks->schedule);
}

static void entry_free(struct entry *entry)
{
	entry->tasks->count--;
	list_del(&entry->link);
	timer_cancel(&entry->retry);
	json_object_put(entry->saved);
	free(entry->retry_message);
	free(entry);
}

static void answer(struct entry *entry, int err)
{
	store_done_fn *done = entry->done;

	entry->done = NULL;
	if (done && err)
		*entry->error = entry->attempt.error;
	if (done)
		done(entry->arg, err);
}

static void rest(struct entry *entry)
{
	const u32 seconds = 1U << MIN(entry->failures, MAX_RETRY_SHIFT);

	entry->failures++;
	entry->state = ENTRY_RESTING;
	entry->retry_time = time(NULL) + seconds;
	free(entry->retry_message);
	entry->retry_message = xstrdup(entry->attempt.error.text);
	sched_timer(entry->tasks->catalog->sched, &entry->retry, seconds * SEC);
}

static void rested(struct timer *timer)
{
	struct entry *entry = container_of(timer, struct entry, retry);

	entry->state = ENTRY_READY;
	reschedule(entry->tasks);
}

static void erased(void *arg, int err)
{
	struct entry *entry = arg;

	answer(entry, err);
	if (err)
		rest(entry);
	else
		entry_free(entry);
}

static void erase(struct entry *entry)
{
	timer_cancel(&entry->retry);
	entry->state = ENTRY_ERASING;
	catalog_set_note(entry->tasks->catalog, catalog_shelf(NOTE_TASK),
			 entry->key, NULL, &entry->attempt.error, erased,
			 entry);
}

static struct entry **slot_of(struct tasks *tasks, const struct entry *entry,
			      size_t slots)
{
	for (size_t i = 0; i < slots; i++) {
		if (tasks->running[i] == entry)
			return &tasks->running[i];
	}
	return NULL;
}

static void attempted(struct attempt *attempt, int err)
{
	struct entry *entry = container_of(attempt, struct entry, attempt);
	struct tasks *tasks = entry->tasks;
	const bool hopeless = err == -ENOENT || err == -EINVAL;

	*slot_of(tasks, entry, ARRAY_SIZE(tasks->running)) = NULL;
	reschedule(tasks);
	if (hopeless)
		report(REPORT_WARNING, "the task '%s' is dropped: %s",
		       json_get_string(entry->saved, "message"),
		       attempt->error.text);
	if (!err || hopeless || entry->done)
		erase(entry);
	else
		rest(entry);
}

static bool has_turn(const struct tasks *tasks, const struct entry *entry)
{
	for (size_t i = 0; i < ARRAY_SIZE(tasks->running); i++) {
		if (tasks->running[i] &&
		    tasks->running[i]->attempt.image == entry->attempt.image)
			return false;
	}
	return true;
}

static void schedule(struct task *task)
{
	struct tasks *tasks = container_of(task, struct tasks, schedule);
	struct entry *entry, **slot;

	list_for_each_entry(entry, &tasks->entries, link) {
		struct attempt *attempt = &entry->attempt;
		const bool urgent = action_is_urgent(attempt->action);

		if (entry->state != ENTRY_READY || tasks->catalog->stopping)
			continue;
		slot = slot_of(tasks, NULL, (size_t)MAX_RUNNING << urgent);
		if (!slot || (!urgent && !has_turn(tasks, entry)))
			continue;
		*slot = entry;
		entry->state = ENTRY_RUNNING;
		*attempt = (struct attempt){ .action = attempt->action,
					     .catalog = tasks->catalog,
					     .image = attempt->image,
					     .done = attempted };
		attempt_start(attempt);
	}
}

/* Takes over @saved. */
static struct entry *entry_new(struct tasks *tasks, json_object *saved)
{
	json_object *refs = json_get(saved, "refs");
	struct entry *entry = xzalloc(sizeof(*entry));

	entry->tasks = tasks;
	entry->saved = saved;
	tasks->sequence = json_get_u64(saved, "sequence");
	snprintf(entry->key, sizeof(entry->key), "%020llu", tasks->sequence);
	entry->attempt.action = action_find(json_get_string(refs, "action"));
	entry->attempt.image =
		strtoull(json_get_string(refs, "image_id"), NULL, 16);
	entry->retry.fire = rested;
	list_add_tail(&tasks->entries, &entry->link);
	tasks->count++;
	return entry;
}

struct tasks *tasks_start(struct catalog *catalog)
{
	struct tasks *tasks = xzalloc(sizeof(*tasks));
	const struct note *note;

	tasks->catalog = catalog;
	tasks->schedule.run = schedule;
	list_init(&tasks->entries);
	for_each_note(note, catalog, catalog_shelf(NOTE_TASK))
		entry_new(tasks, json_tokener_parse(note->value))->state =
			ENTRY_READY;
	reschedule(tasks);
	return tasks;
}

bool tasks_stop(struct tasks *tasks)
{
	struct entry *entry, *next;

	list_for_each_entry_safe(entry, next, &tasks->entries, link) {
		if (entry->state == ENTRY_READY ||
		    entry->state == ENTRY_RESTING)
			entry_free(entry);
	}
	if (tasks->count)
		return false;
	task_cancel(&tasks->schedule);
	free(tasks);
	return true;
}

static void describe(const struct entry *entry, json_object *object)
{
	char text[32];
	struct tm parts;

	json_object_object_foreach(entry->saved, key, value)
		json_set(object, key, json_object_get(value));
	if (entry->state == ENTRY_RUNNING) {
		const double share = attempt_percent(&entry->attempt) / 100.0;

		snprintf(text, sizeof(text), "%.2f", share);
		json_set_bool(object, "in_progress", true);
		json_set(object, "progress",
			 json_object_new_double_s(share, text));
	}
	if (!entry->failures)
		return;
	strftime(text, sizeof(text), "%FT%T",
		 localtime_r(&entry->retry_time, &parts));
	json_set_u64(object, "retry_attempts", entry->failures);
	json_set_string(object, "retry_time", text);
	json_set_string(object, "retry_message", entry->retry_message);
}

static void saved(void *arg, int err)
{
	struct entry *entry = arg;

	entry->state = ENTRY_READY;
	describe(entry, entry->result);
	answer(entry, err);
	reschedule(entry->tasks);
	if (err)
		entry_free(entry);
}

static json_object *make_record(const struct tasks *tasks, const char *action,
				const struct image_info *info,
				const char *message)
{
	json_object *record = json_object_new_object();
	json_object *refs = json_object_new_object();
	char *by_id = info_id_spec(info);

	json_set_u64(record, "sequence", tasks->sequence + 1);
	json_set_string(record, "id", stage_name().text);
	json_set_string(record, "message", message);
	json_set_string(refs, "action", action);
	json_set_string(refs, "pool_name", info->pool);
	json_set_string(refs, "pool_namespace", info->namespace);
	json_set_string(refs, "image_name", info->trashed ? NULL : info->name);
	json_set_string(refs, "image_id", strrchr(by_id, '/') + 1);
	json_set(record, "refs", refs);
	free(by_id);
	return record;
}

static const struct entry *find_twin(const struct tasks *tasks,
				     const struct action *action,
				     const struct image_info *info)
{
	const u64 image = image_shelf(info->uuid, NOTE_TASK).owner;
	const struct entry *entry;

	list_for_each_entry(entry, &tasks->entries, link) {
		if (entry->attempt.action == action &&
		    entry->attempt.image == image && !entry->done &&
		    entry->state != ENTRY_ERASING)
			break;
	}
	return entry;
}

static int check_room(const struct tasks *tasks, struct error *error)
{
	if (tasks->count < TASKS_MAX)
		return 0;
	return fail(error, -EDQUOT,
		    "there are %d tasks already: wait for some, or cancel them",
		    TASKS_MAX);
}

void task_add(struct tasks *tasks, const char *name, const char *spec,
	      json_object *result, struct error *error, store_done_fn *done,
	      void *arg)
{
	const struct action *action = action_find(name);
	const struct image_info *info = NULL;
	const struct entry *twin;
	struct entry *entry;
	char *message = NULL;
	int err;

	if (!action) {
		done(arg, fail(error, -EINVAL, "no task is called '%s'", name));
		return;
	}
	err = action_target(action, tasks->catalog, spec, &info, error);
	twin = err ? NULL : find_twin(tasks, action, info);
	if (twin)
		describe(twin, result);
	else
		err = err			       ?:
			      check_room(tasks, error) ?:
			      action_check(action, info, &message, error);
	if (err || twin) {
		done(arg, err);
		return;
	}
	entry = entry_new(tasks, make_record(tasks, name, info, message));
	free(message);
	entry->result = result;
	entry->error = error;
	entry->done = done;
	entry->arg = arg;
	catalog_set_note(tasks->catalog, catalog_shelf(NOTE_TASK), entry->key,
			 json_object_to_json_string(entry->saved),
			 &entry->attempt.error, saved, entry);
}

void tasks_list(const struct tasks *tasks, u64 after, size_t limit,
		json_object *list)
{
	const struct entry *entry;

	list_for_each_entry(entry, &tasks->entries, link) {
		json_object *row;

		if (json_object_array_length(list) == limit)
			break;
		if (entry->state == ENTRY_SAVING ||
		    json_get_u64(entry->saved, "sequence") <= after)
			continue;
		row = json_object_new_object();
		describe(entry, row);
		json_object_array_add(list, row);
	}
}

static struct entry *find(const struct tasks *tasks, const char *id,
			  struct error *error)
{
	struct entry *entry;

	list_for_each_entry(entry, &tasks->entries, link) {
		if (!strcasecmp(json_get_string(entry->saved, "id"), id))
			return entry;
	}
	fail(error, -ENOENT,
	     "there is no task '%s': it may have ended; see 'urbd task list'",
	     id);
	return NULL;
}

int task_describe(const struct tasks *tasks, const char *id,
		  json_object *result, struct error *error)
{
	const struct entry *entry = find(tasks, id, error);

	if (entry)
		describe(entry, result);
	return entry ? 0 : -ENOENT;
}

void task_drop(struct tasks *tasks, const char *id, struct error *error,
	       store_done_fn *done, void *arg)
{
	struct entry *entry = find(tasks, id, error);

	if (!entry || entry->done) {
		done(arg, entry ? fail(error, -EBUSY,
				       "the task is being cancelled already") :
				  -ENOENT);
		return;
	}
	entry->error = error;
	entry->done = done;
	entry->arg = arg;
	if (entry->state == ENTRY_RUNNING)
		attempt_cancel(&entry->attempt);
	else if (entry->state != ENTRY_ERASING)
		erase(entry);
}
